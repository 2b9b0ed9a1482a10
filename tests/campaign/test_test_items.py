"""No command trains on a test item or its copy, or buys training labels for one."""

import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import budgetsweep as bs
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.probe import LinearModel
from budgetsweep.learners.tfidf import TfIdf
from tests import sweeps
from tests.campaign import vendor

ITEMS = vendor.items(700)


def plain(texts):
    return {"".join(text.lower().lstrip("'").split()) for text in texts}


@pytest.fixture
def trained(monkeypatch):
    """Grows by the texts that anything is trained on."""
    seen, correct, save = set(), MachineLabelCorrection.__init__, FineTune.save

    def note(data, rows):
        seen.update(plain(np.array(list(data.texts.values())[-1])[rows]))

    def spy(real):
        def fit(self, fits):
            for one in fits:
                note(self.data, one.train_rows)
                yield from real(self, [one])

        return fit

    for kind in (LinearModel, TfIdf, FineTune):
        monkeypatch.setattr(kind, "fit", spy(kind.fit))
    monkeypatch.setattr(
        MachineLabelCorrection, "__init__", lambda s, d, r, *c: note(d, r) or correct(s, d, r, *c)
    )
    monkeypatch.setattr(
        FineTune, "save", lambda s, f, *rest: note(s.data, f.train_rows) or save(s, f, *rest)
    )
    return seen


def copies(table, rng, prefix):
    sample = table.sample(frac=0.15, random_state=rng)
    return sample.assign(id=prefix + sample.id, text=sample.text.str.upper().str.replace(" ", "  "))


@pytest.mark.slow
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sets(st.sampled_from(["column", "order"]), min_size=1), st.booleans(), st.integers(0, 99))
@example({"column", "order"}, True, 0)
@example({"column"}, False, 1)
def test_no_command_touches_them(tiny_model, trained, marked_by, with_machine, seed):
    rng, items = np.random.default_rng(seed), ITEMS.copy()
    items["part"] = rng.choice(["train", "dev", "test"], len(items), p=[0.7, 0.1, 0.2])
    items["llm"] = [
        vendor.CLASSES[vendor.label_probabilities(text).argmax()] for text in items.text
    ]
    reading = {"split": "part"} if "column" in marked_by else {}
    reading |= {"machine": "llm"} if with_machine else {}
    tested = plain(items.text[items.part == "test"]) if "split" in reading else set()
    asked = {"model": tiny_model, "pool": "pool.csv", **reading}

    def buy(**options):
        before = len(vendor.ordered())
        table = bs.next_round("job", output=f"round{before}.csv", **options).table
        is_test = (vendor.ordered().reason[before:] == "test").to_numpy()
        tested.update(plain(table.tweet[is_test]))
        assert (~is_test).any() and not plain(table.tweet[~is_test]) & tested
        vendor.simulated_vendor(f"round{before}.csv", f"delivery{before}.csv")
        bs.Campaign("job").receive(f"delivery{before}.csv", accept=True)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        trained.clear()
        vendor.pilot(
            pd.concat([items[:300], copies(items[:300], rng, "again").assign(part="train")])
        )
        pd.concat([items, copies(items, rng, "copy").assign(part="")]).to_csv(
            "pool.csv", index=False
        )
        detect = 0.1 if "order" in marked_by else None
        people = {key: value for key, value in asked.items() if key != "machine"}
        bs.advise(
            "pilot.csv",
            900,
            output="job",
            detect=detect,
            tolerance=0,
            max_labels_per_item=4,
            **people,
        )
        buy(budget=None, choose=True, **asked)
        buy(budget=50, random=True, **asked)
        buy(budget=500, policy=bs.UntilLead(4, 9))
        bs.advise("job", 500, detect=0.2, **asked)
        bs.dataset("job")
        sweep = {"k": 1, "seeds": 2, "strategies": "distribution", "items": [60, "all"]}
        sweep["policies"] = [{"by_probe": {"labels_per_item": 1.2}}]
        keys = {"sweep": sweep, "costs": {"budgets": 100}, "analysis": {"probe": str(tiny_model)}}
        model = {"path": str(tiny_model), "head": "new"}
        config = sweeps.config(tiny_model, "out", data="job", models=model, **keys)
        sweeps.finished(config).export("model", pool="pool.csv" if with_machine else None)
        bs.artifacts.gap("job", field="tweet", model="tfidf", repeats=3)
    assert len(tested) > 30 and len(trained) > 200 and not trained & tested


def test_advise_and_next_keep_a_users_own_split(tiny_model, trained):
    items = ITEMS[:300].assign(part=np.resize(["train"] * 4 + ["test"], 300))
    vendor.pilot(items)
    tested = plain(items.text[items.part == "test"])
    advice = bs.advise(
        "pilot.csv",
        5_000,
        available_items=300,
        max_labels_per_item=4,
        tolerance=0,
        split="part",
        model=tiny_model,
        output="job",
    )
    table = bs.next_round("job", 5_000).table
    assert advice.order.extra_labels == len(table) == 240
    assert len(trained) == 240 and not (trained | plain(table.tweet)) & tested
