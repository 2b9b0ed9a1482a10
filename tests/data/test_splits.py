from dataclasses import replace

import numpy as np
import pytest

import budgetsweep as bs
from budgetsweep.data import splits
from budgetsweep.data.splits import Role, Split, subsample_roles

DEMO = bs.load("demo")


def test_ten_seeds_test_every_item_once_with_the_next_fold_as_dev():
    roles = np.array([Split(DEMO).roles(seed) for seed in range(11)])
    assert ((roles[:10] == Role.TEST).sum(axis=0) == 1).all()
    assert ((roles[:10] == Role.DEV) == (roles[1:] == Role.TEST)).all()
    assert np.bincount(roles[0]).tolist() == [0, 480, 60, 60]


def test_folds_do_not_depend_on_row_order():
    order = np.random.default_rng(0).permutation(len(DEMO))
    assert (Split(DEMO.take(order)).folds == Split(DEMO).folds[order]).all()


def test_identical_texts_and_groups_chain_into_one_fold():
    texts = [f"text {row}" for row in range(len(DEMO))]
    groups = [""] * len(DEMO)
    for row in range(0, 300, 3):
        texts[row + 1] = f" TEXT  {row}"
        groups[row + 1] = groups[row + 2] = str(row)
    folds = Split(replace(DEMO, texts={"text": tuple(texts)}, groups=tuple(groups))).folds
    assert (np.ptp(folds[:300].reshape(-1, 3), axis=1) == 0).all()
    assert np.bincount(folds).tolist() == [60] * 10


def test_the_holdout_stays_outside_the_rotation():
    held = np.array([Split(DEMO, holdout=0.2).roles(seed) == Role.HOLDOUT for seed in range(10)])
    assert held[0].sum() == 120
    assert (held == held[0]).all()


def test_item_subsets_are_nested_and_keep_the_test_items():
    roles = Split(DEMO).roles(0)
    small, large = (subsample_roles(DEMO, roles, items, seed=0) for items in (90, 270))
    assert np.bincount(small).tolist() == [450, 80, 10, 60]
    assert (small[small > 0] == large[small > 0]).all()


def test_too_few_items_are_refused():
    with pytest.raises(bs.InputError, match="too few to split"):
        Split(DEMO.take(range(9))).roles(0)


def test_a_given_split_is_kept_and_its_leaks_are_left_out(monkeypatch):
    warnings = []
    monkeypatch.setattr(splits.log, "warning", lambda text, *values: warnings.append(text % values))
    data = replace(DEMO.take(range(4)), texts={"text": ("a", "b", "A", "c")})
    roles = Split(replace(data, splits=("train", "dev", "test", "test"))).roles(seed=5)
    assert roles.tolist() == [0, 2, 3, 3]
    assert "1 items share their text" in warnings[0]
