"""Fits are scored and explained rightly, on invented logits whose answers are known."""

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.budgets.purchases import Buyer, Purchase
from budgetsweep.data.splits import Split
from budgetsweep.scoring.explanations import decompose_gain
from budgetsweep.scoring.findings import list_caveats
from budgetsweep.scoring.fit_scores import ScoringInput, score_fit
from budgetsweep.scoring.maps import compute_maps
from budgetsweep.scoring.study import Study

DEMO = bs.load("demo")


def test_one_fit_by_hand():
    # Rows: two for training, one dev, two test.
    bought = np.array([[1, 0], [1, 0], [6, 4], [1, 0], [1, 0]])
    reference = np.array([[4, 0], [4, 0], [0, 9], [3, 1], [1, 3]])
    purchase = Purchase(bought, np.array([1, 1, 2, 3, 3]), np.zeros(5, int), np.zeros(5, bool))
    held = np.log([[[0.9, 0.1]] * 3])
    inputs = ScoringInput(reference, reference.argmax(axis=1), purchase, "majority", held)
    values = score_fit(inputs).values
    assert (values["accuracy"], values["accuracy_at_k"]) == (0.5, 1)
    # Ten bought labels at .6 and the model's ten at .9 turn odds of 9 into 3.
    assert values["temperature"] == pytest.approx(2, abs=1e-5)
    assert values["kl_nats_calibrated"] == pytest.approx(0.5 * np.log(3) / 2, abs=1e-5)
    assert values["v_information_bits_at_k"] == pytest.approx(np.log2(0.9 / 0.75), abs=1e-6)
    assert values["v_information_bits"] == pytest.approx(np.log2(1.2 * 0.4) / 2, abs=1e-6)
    assert values["macro_f1"] == pytest.approx(1 / 3)
    assert values["collapsed"]
    bill = {"items": 3, "labels": 12, "machine_items": 0, "tie_rate": 0, "ran_out_rate": 0}
    assert purchase.label_statistics == bill


def make_study(wobble):
    """A model that never changes on held-out items. `wobble[k]` scales its training dynamics."""
    buyer = Buyer(Split(DEMO))
    fixed_logits = np.log(DEMO.counts + 0.5)
    noise = np.random.default_rng(0).normal(size=(3, 600, 3))
    rows, scores, purchases = [], [], []
    for seed in range(3):
        for k, size in wobble.items():
            bought = buyer.buy(bs.Uniform(k), seed)
            held = fixed_logits[None, bought.held_rows]
            train = size * noise[:, bought.train_rows]
            inputs = ScoringInput(
                DEMO.counts, DEMO.counts.argmax(axis=1), bought, "majority", held, train
            )
            scores.append(score_fit(inputs))
            purchases.append(bought)
            point = {"policy": f"k={k}", "k": k, "seed": seed, "subset": "all", "chosen": True}
            point |= bought.label_statistics | {"cost": bought.label_statistics["labels"]}
            rows.append(point | {"strategy": "majority", "recipe": "r"} | scores[-1].values)
    return Study(DEMO, "model", pd.DataFrame(rows), scores, purchases, {}, pd.DataFrame())


def test_an_unchanged_model_owes_its_whole_gain_to_cleaner_test_labels():
    [gain] = decompose_gain(make_study({1: 1, 20: 1})).itertuples()
    assert gain.gain > 0.1
    assert (gain.cleaner_labels, gain.better_model) == pytest.approx((gain.gain, 0))


def test_the_ambiguity_border_is_set_at_the_smallest_k_and_held():
    maps = compute_maps(make_study({1: 1, 20: 0}), 67, 0.5)
    at_one = np.concatenate([maps.regions[row] for row in (0, 2, 4)])
    assert (at_one == 1).mean() == pytest.approx(0.33, abs=0.002)
    moves = maps.transitions
    real, noise = (moves[moves.comparison == kind] for kind in ("budget", "noise"))
    assert real[real.to_region == "ambiguous"]["items"].sum() == 0
    assert real[real.from_region == "ambiguous"]["items"].sum() == (at_one == 1).sum()
    assert real.groupby("seed").share_of_moves.sum().tolist() == pytest.approx([1, 1, 1])
    # Neighbouring seeds share seven of their eight training folds.
    assert set(noise.groupby(["k", "seed"])["items"].sum()) == {420}


def test_an_arm_that_diverged_once_is_left_out_and_the_others_keep_their_seeds():
    study = make_study({1: 1, 3: 1, 20: 1})
    study.table.loc[1, ["accuracy", "diverged"]] = np.nan, True
    assert set(study.compared_rows.k) == {1, 20}
    assert set(study.compared_rows.seed) == {0, 1, 2}


@pytest.mark.parametrize(("bits", "warned"), [(-0.1, True), (0.1, False)])
def test_advice_warns_when_the_fits_on_fewer_items_overfit(bits, warned):
    study = make_study({1: 1, 3: 1})
    study.table[["epochs", "superseded"]] = 3, False
    study.table.loc[study.table.k == 1, ["subset", "v_information_bits"]] = "100", bits
    study.prior.update(enumerate(study.scores[::2]))
    assert any("fewer items overfit" in note for note in list_caveats(study, True)) == warned


def test_an_arms_depth_is_exact_though_folds_differ_in_size():
    study = make_study({3: 1})
    study.table.loc[0, ["items", "labels", "cost"]] = 541, 3 * 541, 3 * 541
    [arm], _ = study.arms
    assert (arm.items, arm.labels, arm.cost) == pytest.approx((540, 1620, 1620))
