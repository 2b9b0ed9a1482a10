"""Annotators are scored against each other, and careless ones are flagged."""

import json
from dataclasses import replace

import krippendorff
import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.data.agreement import krippendorff_alpha
from budgetsweep.scoring.metrics import rps
from experiments.validate_annotators import caught
from tests import sweeps
from tests.campaign.vendor import cli


def crowd(seed=0, items=300, people=12):
    """Simulated raters on a scale of 1 to 5, then a guesser, a stuck one and a harsh one."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(3, 1, items)
    ratings = (truth + rng.normal(0, 0.7, (people + 3, items))).round().clip(1, 5)
    ratings[-3:] = rng.integers(1, 6, items), np.full(items, 2), (ratings[-1] - 1).clip(1, 5)
    names = [*(f"w{n}" for n in range(people)), "Gus", "Stu", "Hal"]
    rows = [
        (f"a baker walks past house {item}", names[who], int(ratings[who, item]))
        for item in range(items)
        for who in rng.choice(len(names), 4, replace=False)
    ]
    return pd.DataFrame(rows, columns=["text", "worker", "label"])


def test_careless_people_are_flagged_and_a_harsh_one_is_not():
    people = {person.id: person for person in bs.annotators(bs.load(crowd()))}
    assert {name: p.reason for name, p in people.items() if p.flagged} == {
        "Gus": "no better than guessing",
        "Stu": "always one answer",
    }
    assert people["Stu"].low is None  # one answer says nothing of how well they could agree
    assert people["Hal"].low > 0 and people["Hal"].lean["1"] > 0.1 > -people["Hal"].lean["1"]
    nominal = {p.id: p.agreement for p in bs.annotators(bs.load(crowd(), ordinal=False))}
    assert people["w0"].agreement > nominal["w0"] + 0.1


def test_with_two_people_it_is_cohens_kappa():
    from sklearn.metrics import cohen_kappa_score

    rng = np.random.default_rng(0)
    first = rng.choice(list("abc"), 2_000, p=[0.6, 0.3, 0.1])
    second = np.where(rng.random(2_000) < 0.6, first, rng.choice(list("abc"), 2_000))
    data = bs.load(pd.DataFrame({"rater1": first, "rater2": second}))
    kappa = cohen_kappa_score(first, second)
    assert [p.agreement for p in bs.annotators(data)] == pytest.approx([kappa] * 2, abs=1e-3)


def test_intervals_hold_the_long_run_agreement():
    truth = {p.id: p.agreement for p in bs.annotators(bs.load(crowd(99, 20_000)))}
    people = [p for seed in range(20) for p in bs.annotators(bs.load(crowd(seed))) if p.low]
    assert np.mean([p.low <= truth[p.id] <= p.high for p in people]) > 0.9


@pytest.mark.parametrize(("file", "bins"), [("politeness", [12, 16]), ("md_agreement", [])])
def test_random_answerers_among_real_people_are_found(real_data, file, bins):
    data = bs.load(real_data / f"large/{file}.jsonl.gz", bins=bins)
    caught_share, wrongly_flagged_share = np.mean([caught(data, seed) for seed in range(5)], axis=0)
    assert caught_share >= 0.8 and wrongly_flagged_share <= 0.05


def test_ordinal_alpha_is_the_krippendorff_packages(real_data):
    counts = bs.load(real_data / "layouts/popquorn_long.csv").counts
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement="ordinal")
    assert krippendorff_alpha(counts, ordinal=True) == pytest.approx(expected)
    assert expected == pytest.approx(0.286, abs=5e-4)


def test_ids_are_in_this_commands_output_alone(tmp_path, tiny_model):
    path = tmp_path / "pilot.csv"
    crowd().to_csv(path, index=False)

    def output_of(*words):
        return cli(words[0], path, *words[1:], status=None).output

    assert json.loads(output_of("annotators", "--json"))["annotators"][0]["id"] in ("Gus", "Stu")
    assert "always one answer" in output_of("annotators")
    assert "2 of 15" in output_of("inspect") and "; ordinal 0." in output_of("inspect")
    assert "Gus" not in output_of("inspect") + output_of("inspect", "--exclude", "gus")
    assert "entry 2" in output_of("inspect", "--exclude", "Gus,Guss")
    data = {"path": str(path), "exclude": ["Gus", "flagged"]}
    sweep = {"k": [1, 3], "seeds": 2, "strategies": "distribution"}
    result = sweeps.finished(
        sweeps.config(tiny_model, tmp_path / "out", data=data, sweep=sweep), publish=True
    )
    for name in ("manifest.json", "mlflow.db", "run.log", "report.html", "summary.json"):
        content = (tmp_path / "out" / name).read_bytes()
        assert b"'Gus" not in content and b'"Gus' not in content
    stored = json.loads((tmp_path / "out/manifest.json").read_text())["config"]["data"][0]
    expected = bs.load(crowd().query("worker not in ('Gus', 'Stu')"))
    assert bs.load(stored.pop("path"), **stored).counts.sum() == expected.counts.sum()
    assert result.fits.rps_calibrated.between(0, 0.3).all()
    assert result.recommend("rps_calibrated").metric == "rps_calibrated"


def test_a_deliverys_annotators_are_judged_beside_a_pilot_of_counts(tmp_path):
    table = crowd()
    pilot = pd.crosstab(table.text, table.label).add_prefix("n_")
    pilot.to_csv(tmp_path / "pilot.csv")
    crowd().query("worker == 'Gus' or worker == 'w1' or worker == 'w2'").to_csv(
        tmp_path / "d.csv", index=False
    )
    data = bs.load([tmp_path / "pilot.csv", tmp_path / "d.csv"])
    assert not data.names_all_annotators
    assert {person.id for person in bs.annotators(data)} == {"Gus", "w1", "w2"}
    assert bs.load(data, exclude=["Gus", "w1", "w2"]).counts.sum() == len(table)
    with pytest.raises(bs.InputError, match="does not say who"):
        bs.annotators(bs.load(tmp_path / "pilot.csv"))


def test_a_near_miss_costs_less_and_orders_can_use_it(tiny_model):
    log_probs = np.log(np.eye(5)[[0, 1, 4]] + 1e-12)
    assert rps(np.eye(5)[[0, 0, 0]], log_probs) == pytest.approx([0, 1 / 4, 1])
    demo = bs.load("demo")
    with pytest.raises(bs.InputError, match="--ordinal"):
        bs.advise(demo, 500, metric="rps", model=tiny_model)
    advice = bs.advise(
        replace(demo, ordinal=True), 500, metric="rps", model=tiny_model, tolerance=0
    )
    assert 0 < advice.order.expected.estimate < advice.now.estimate < 0.2
