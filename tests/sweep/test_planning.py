"""What a config expands to, and what a fit's key depends on. Nothing here trains."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import budgetsweep as bs
from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe
from budgetsweep.store.store import fit_key
from budgetsweep.sweep import dry_run
from tests import sweeps, tiny
from tests.campaign.vendor import cli

DEMO = bs.load("demo")


@pytest.fixture
def plan(tiny_model, tmp_path):
    def make(model=tiny_model, precision="float32", **changes):
        return sweeps.planned(sweeps.config(model, tmp_path / "out", **changes), precision)

    return make


def test_keys_ignore_names_and_row_order(plan):
    shuffled = replace(DEMO.take(np.random.default_rng(0).permutation(600)), name="renamed")
    assert plan(data=shuffled).plan.keys == plan().plan.keys


def test_anything_that_changes_a_result_changes_every_key(plan, tmp_path):
    edited = DEMO.texts | {"premise": ("Edited.", *DEMO.texts["premise"][1:])}
    training = {"layers": 1, "learning_rate": 3e-3, "epochs": 2}
    changed = [
        plan(),
        plan(data=replace(DEMO, texts=edited)),
        plan(data=DEMO.with_counts(DEMO.counts[::-1])),
        plan(model=tiny.save_model(tmp_path / "other", dropout=0.2)),
        plan(precision="bfloat16"),
        plan(sweep={"k": [1, 3], "seeds": [10, 11, 12]}),
        plan(sweep={"k": [1, 3], "seeds": 3, "nested": False}),
        plan(sweep={"k": [1, 3], "seeds": 3, "items": 100}),
        *(
            plan(training=training | {name: value})
            for name, value in {
                "layers": 2,
                "learning_rate": 1e-3,
                "epochs": 3,
                "batch_size": 16,
                "weight_decay": 0.1,
                "warmup_ratio": 0.1,
                "label_smoothing": 0.1,
                "max_length": 16,
            }.items()
        ),
    ]
    assert len({key for planner in changed for key in planner.plan.keys}) == 9 * len(changed)


def test_a_policy_is_known_by_what_it_buys_and_not_by_its_name(plan):
    def keys(count):
        class Mine(bs.Policy):
            def request(self, view):
                return np.maximum(count - view.bought, 0)

        return plan(sweep={"policies": [Mine()], "seeds": 3}).plan.keys

    assert not keys(2) & keys(3)
    assert keys(3) == plan(sweep={"k": 3, "seeds": 3}).plan.keys


def test_lists_are_axes_and_overrides_narrow_them(plan, tiny_model):
    planner = plan(
        models=[{"path": str(tiny_model), "name": name} for name in "ab"],
        training={"learning_rate": [1e-3, 1e-4], "epochs": [2, 3]},
        overrides=[{"models": "b", "datasets": "demo", "training": {"epochs": 5}}],
    )
    recipes = {(p.model, p.recipe.learning_rate, p.recipe.epochs) for p in planner.plan.points}
    assert recipes == {(m, r, e) for m, e in [("a", 2), ("a", 3), ("b", 5)] for r in (1e-3, 1e-4)}


def test_entries_for_a_built_in_dataset_that_is_not_swept_change_nothing(plan):
    unused = {"datasets": "chaosnli-alpha"}
    planner = plan(
        overrides=unused | {"training": {"epochs": 5}}, base=unused | {"data": "never-read.csv"}
    )
    assert planner.plan.keys == plan().plan.keys


def test_a_total_buys_fewer_items_at_greater_depth_and_is_never_overspent(plan):
    sweep = {"k": [1, 4], "seeds": 3, "policies": [{"until_lead": {"lead": 2, "cap": 5}}]}
    planner = plan(sweep=sweep, costs={"label_cost": 0.5, "item_cost": 1, "budgets": 300})
    bought = {p.name: (p, items) for p, items in planner.allotments["demo"] if items != "all"}
    assert bought["Uniform(k=1)"][1] == 200
    assert bought["Uniform(k=4)"][1] == 100
    assert 285 < planner.mean_cost("demo", bought["UntilLead(lead=2, cap=5)"]) <= 300


def test_base_rows_that_are_in_the_sweep_are_removed_and_counted(plan):
    base = DEMO.take(range(250, 600))
    shouted = {field: tuple(text.upper() for text in texts) for field, texts in base.texts.items()}
    base = replace(base, texts=shouted, classes=base.classes[::-1]).with_counts(
        base.counts[:, ::-1]
    )
    rows = plan(data=DEMO.take(range(300)), base={"data": base}).dataset_models[0].base.rows
    assert rows.removed_rows == 50
    assert np.array_equal(rows.data.counts, DEMO.counts[300:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sweep": {"k": [21]}}, "no item has more than 20"),
        ({"sweep": {"k": 1, "items": 600}}, "Use 2 to 540"),
        ({"training": {"layers": 4}}, "has 3 layers"),
        ({"data": ["demo", "demo"]}, 'Two entries under data are called "demo"'),
        ({"overrides": {"models": "tini", "training": {}}}, 'Did you mean "tiny"'),
        ({"base": {"data": "demo", "datasets": "demmo"}}, 'Did you mean "demo"'),
        ({"base": {"data": "demo"}}, "all of its rows are in the sweep's data"),
        ({"tracking": {"uri": "./mlruns"}}, "is a folder"),
        ({"artifacts": {"field": "hypo"}}, "Use one of premise, hypothesis"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(plan, tmp_path, changes, message):
    with pytest.raises(bs.InputError, match=message):
        plan(**changes)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_counts_what_is_done_and_writes_nothing(tiny_model, tmp_path):
    config_file = sweeps.config_file(tmp_path, tiny_model)
    lines = cli("run", config_file, "--dry-run").stdout.splitlines()
    assert lines[:2] == ["Fits: 9 for 12 points, and 1 for baselines", "Already done: 0"]
    assert [line.split(":")[0] for line in lines[2:]] == ["Time", "Disk"]
    assert not (tmp_path / "out").exists()
    sweeps.train_here(sweeps.config(tiny_model, tmp_path / "out"), lambda fit: fit.seed == 1)
    assert "Already done: 3" in cli("run", config_file, "--dry-run").stdout


def test_a_model_that_cannot_load_is_refused_before_the_cluster_is_asked(tmp_path):
    (tiny.save_model(tmp_path / "model") / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(bs.InputError, match="cannot be loaded"):
        bs.run(sweeps.config(tmp_path / "model", tmp_path / "out"))
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_a_dry_run_counts_the_time_of_steps_that_compute_little(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(dry_run, "_measure_cpu_speed", lambda: (0.0, 1.0))
    config_file = sweeps.config_file(tmp_path, tiny_model, training={"layers": 0, "epochs": 100})
    # 9 fits of 100 epochs of 15 steps, each three times a bare head's second.
    assert "about 11 h with 1 worker" in cli("run", config_file, "--dry-run").stdout


def test_a_new_hyperparameter_at_its_default_orphans_no_fit():
    @dataclass(frozen=True)
    class Later(Recipe):
        momentum: float = 0.1

    first_seven = dict(list(vars(Recipe()).items())[:7])
    released = digest("setup", first_seven, 0, "targets")
    assert fit_key("setup", Later(), 0, "targets") == released
    assert fit_key("setup", Later(momentum=0.2), 0, "targets") != released


def test_an_inline_session_trains_what_a_plain_loop_does(tiny_model, tmp_path):
    config = sweeps.config(tiny_model, tmp_path / "inline", sweep={"k": 2, "seeds": 1})
    sweeps.finished(config)
    sweeps.assert_matches_a_plain_loop(config, tmp_path / "plain")
