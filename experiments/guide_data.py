"""The files of docs/guide.md, cut from MD-Agreement (Leonardelli et al., 2021).

python -m experiments.guide_data                           # the pilot, the pool and new tweets
python -m experiments.guide_data round1.csv delivery1.csv  # a simulated vendor
python -m experiments.guide_data predictions.csv           # their accuracy

The vendor hands out the dataset's real labels, which the pilot did not get.
"""

import os
import sys
from pathlib import Path

import pandas as pd

PILOT_ITEMS, PILOT_DEPTH, NEW_ITEMS = 800, 3, 2_000


def real_labels() -> pd.DataFrame:
    """A row per label, in a random order. `turn` counts an item's labels from 0."""
    path = Path(os.environ["BUDGETSWEEP_DATA"], "large/md_agreement.jsonl.gz")
    items = pd.read_json(path, lines=True, dtype=False).drop_duplicates("text")
    table = items.explode(["annotations", "annotators"]).sample(frac=1, random_state=0)
    label = table.annotations.astype(int).map({0: "fine", 1: "offensive"})
    table = (
        table[["id", "text"]].assign(annotator=table.annotators, label=label).reset_index(drop=True)
    )
    return table.assign(turn=table.groupby("id").cumcount())


def write_pilot(labels: pd.DataFrame, items: int = PILOT_ITEMS) -> None:
    pool = labels.drop_duplicates("id")[["id", "text"]]
    pool[:-NEW_ITEMS].to_csv("pool.csv", index=False)
    pool[-NEW_ITEMS:].to_csv("new.csv", index=False)
    pilot = labels[labels.id.isin(pool.id[:items]) & (labels.turn < PILOT_DEPTH)]
    pilot.drop(columns="turn").to_csv("pilot.csv", index=False)


def deliver(labels: pd.DataFrame, wanted: str, delivery: str) -> None:
    asked = pd.read_csv(wanted, dtype={"id": str}).drop(columns="text")
    rows = labels.astype({"id": str}).merge(asked, on="id")
    rows = rows[(rows.turn - rows.labels_so_far).between(0, rows.labels_to_buy, "left")]
    rows[["id", "text", "annotator", "label"]].to_csv(delivery, index=False)


def score(labels: pd.DataFrame, predictions: str) -> None:
    """Against the majority of as many labels as the pilot has."""
    said = pd.read_csv(predictions, dtype={"id": str}).set_index("id").label
    votes = labels[labels.turn < PILOT_DEPTH].astype({"id": str}).query("id in @said.index")
    print(((votes.label == votes.id.map(said)).groupby(votes.id).mean() > 0.5).mean())


if __name__ == "__main__":
    (write_pilot, score, deliver)[len(sys.argv) - 1](real_labels(), *sys.argv[1:])
