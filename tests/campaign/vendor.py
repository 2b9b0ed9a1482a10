"""Synthetic texts in the tiny model's words, and a simulated vendor who labels them."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from budgetsweep.campaign.storage import read_log
from budgetsweep.cli import main

CLASSES = ("bike", "broom", "pen")
VERBS = ("cycling", "cleaning", "writing")
PEOPLE = ("baker", "nurse", "pilot", "sailor", "farmer", "doctor", "dancer", "painter")
PLACES = ("park", "kitchen", "garden", "station", "library", "market", "harbour", "museum")


def cli(*words, status=0):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert status in (None, done.exit_code), done.output
    return done


def items(count):
    """People pick one of a text's verbs. Every tenth text starts as a formula would."""
    rng, texts = np.random.default_rng(0), {}
    while len(texts) < count:
        verbs = rng.choice(VERBS, 4, p=rng.dirichlet([0.3] * 3))
        words = [rng.choice(PEOPLE), *verbs, *rng.choice(PLACES, 2)]
        texts[" ".join(words)] = None
    marked = [f"@{text}" if n % 10 == 0 else text for n, text in enumerate(texts)]
    return pd.DataFrame({"id": [f"t{n}" for n in range(count)], "text": marked})


def label_probabilities(text):
    return 0.02 + 0.94 * np.array([text.lower().count(verb) for verb in VERBS]) / 4


def pilot(table, path="pilot.csv", **columns):
    rng = np.random.default_rng(1)
    counts = np.array([rng.multinomial(3, label_probabilities(text)) for text in table.text])
    named = {f"n_{name}": column for name, column in zip(CLASSES, counts.T, strict=True)}
    table.rename(columns={"text": "tweet"}).assign(**named, **columns).to_csv(path, index=False)
    return path


def named_pilot(table, path="pilot.csv"):
    """A row per label, from three annotators."""
    votes = table.merge(pd.DataFrame({"annotator": list("abc")}), how="cross")
    rng = np.random.default_rng(0)
    labels = [rng.choice(CLASSES, p=label_probabilities(text)) for text in votes.text]
    votes.assign(label=labels).to_csv(path, index=False)
    return path


def simulated_vendor(wanted, path):
    """Fills in a list from `next` as it stands, and returns the labels that it bills."""
    table, rng = pd.read_csv(wanted), np.random.default_rng(len(Path(wanted).read_bytes()))
    table = table.loc[table.index.repeat(table.labels_to_buy), ["id", table.columns[1]]]
    table.columns = ["id", "text"]
    table["label"] = [rng.choice(CLASSES, p=label_probabilities(text)) for text in table.text]
    table.to_csv(path, index=False)
    return len(table)


def answers(wanted, seed=0):
    """A row per label that a list asks for, each of an item's by another person."""
    rows, rng = wanted.loc[wanted.index.repeat(wanted.labels_to_buy)], np.random.default_rng(seed)
    turn = rows.groupby("id").cumcount() + rows.labels_so_far
    labels = [rng.choice(CLASSES, p=label_probabilities(text)) for text in rows.tweet]
    return rows.assign(label=labels, who="w" + turn.astype(str)).reset_index(drop=True)


def ordered(folder="job"):
    """A row for each item of each round that a campaign has placed."""
    rounds = read_log(Path(folder)).active_rounds
    rows = [vars(item) | {"round": placed.number} for placed in rounds for item in placed.items]
    return pd.DataFrame(rows, columns=["id", "round", "reason", "labels_before", "labels", "price"])


def migrate_line(message):
    """The words of the command that an error tells the user to run."""
    [line] = [
        line for line in message.splitlines() if line.strip().startswith("budgetsweep migrate")
    ]
    return shlex.split(line)[1:]
