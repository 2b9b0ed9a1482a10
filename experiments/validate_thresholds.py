"""Count the tags that an exported model gives to new tweets of ToLD-Br, beside people's.

python experiments/validate_thresholds.py FOLDER

The campaign and the model are kept in the folder, and a model that is there is used again.
"""

import os
import sys
from pathlib import Path

import pandas as pd

import budgetsweep as bs

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PILOT_ITEMS, NEW_ITEMS = 1_000, 2_000


def main(folder: Path) -> None:
    """Export a model from a random pilot into `folder`, and print a row for each tag."""
    file = Path(os.environ["BUDGETSWEEP_DATA"], "large/told_br.jsonl.gz")
    tweets = pd.read_json(file, lines=True).sample(PILOT_ITEMS + NEW_ITEMS, random_state=0)
    pilot, new = tweets[:PILOT_ITEMS], tweets[PILOT_ITEMS:]
    if not (folder / "model/config.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        pilot.to_json(folder / "pilot.jsonl", orient="records", lines=True)
        bs.advise(folder / "pilot.jsonl", 500, model=ENCODER, output=folder / "job")
        bs.Campaign(folder / "job").export(folder / "model")
    predictions = bs.predict(folder / "model", new[["id", "text"]])
    print("| Tag | Tweets that have it | Given it | Rightly |\n|---|---|---|---|")
    for column in predictions.filter(like="p_"):
        tag = column.removeprefix("p_")
        ticks = [sum(tag in answer for answer in answers) for answers in new.annotations]
        has_tag = pd.Series(ticks) >= 2
        is_given = predictions.label.str.contains(tag)
        print(f"| {tag} | {has_tag.sum()} | {is_given.sum()} | {(has_tag & is_given).sum()} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
