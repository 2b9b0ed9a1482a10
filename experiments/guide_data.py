"""The files of docs/guide.md, and stand-ins for its vendor and its language model.

python -m experiments.guide_data texts                   # texts.csv, new.csv and how.txt
python -m experiments.guide_data serve                   # prints an address for --url
python -m experiments.guide_data deliver LIST DELIVERY
python -m experiments.guide_data score PREDICTIONS       # against people's majority

The tweets are MD-Agreement's (Leonardelli et al., 2021). The vendor hands out the dataset's real
labels. The server replays a language model's recorded labels with their confidences, and counts
four bytes as a token.
"""

import json
import math
import os
import sys
import threading
from pathlib import Path
from typing import Any

import pandas as pd

from tests.campaign.chat import chat_server, completion

NEW_ITEMS = 1_000
INSTRUCTIONS = "Is this tweet offensive to anyone, or fine?\n"


def write_texts(items: pd.DataFrame) -> None:
    items[:-NEW_ITEMS][["id", "text"]].to_csv("texts.csv", index=False)
    items[-NEW_ITEMS:][["id", "text"]].to_csv("new.csv", index=False)
    Path("how.txt").write_text(INSTRUCTIONS)


def serve(items: pd.DataFrame) -> None:
    by_words = {" ".join(row["text"].split()): row for row in items.to_dict("records")}

    def reply(text: str, request: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        row = by_words[" ".join(text.split())]
        answer = json.dumps({"label": row["llm"]})
        tokens = [{"token": answer, "logprob": math.log(row["llm_confidence"])}]
        usage = len(json.dumps(request["messages"])) // 4, len(answer) // 4
        return completion(answer, usage=usage, logprobs={"content": tokens})

    with chat_server() as chat:
        chat.reply = reply
        print(chat.url, flush=True)
        threading.Event().wait()


def deliver(items: pd.DataFrame, wanted: str, delivery: str) -> None:
    labels = items.explode(["annotations", "annotators"]).sample(frac=1, random_state=0)
    labels = labels.rename(columns={"annotations": "label", "annotators": "annotator"})
    labels["turn"] = labels.groupby("id").cumcount().to_numpy()
    rows = labels.merge(pd.read_csv(wanted, dtype={"id": str}).drop(columns="text"), on="id")
    rows = rows[(rows.turn - rows.labels_so_far).between(0, rows.labels_to_buy, "left")]
    rows[["id", "text", "annotator", "label"]].to_csv(delivery, index=False)


def score(items: pd.DataFrame, predictions: str) -> None:
    rows = pd.read_csv(predictions, dtype={"id": str}).merge(items[["id", "annotations"]], on="id")
    is_right = pd.Series(
        [2 * row.annotations.count(row.label) > len(row.annotations) for row in rows.itertuples()]
    )
    print(f"{is_right.mean():.3f} on all {len(rows):,} rows")


if __name__ == "__main__":
    action, *files = sys.argv[1:]
    path = Path(os.environ["BUDGETSWEEP_DATA"], "large/md_agreement_llm.jsonl.gz")
    items = pd.read_json(path, lines=True, dtype=False).drop_duplicates("text")
    actions = {"texts": write_texts, "serve": serve, "deliver": deliver, "score": score}
    actions[action](items.sample(frac=1, random_state=0), *files)
