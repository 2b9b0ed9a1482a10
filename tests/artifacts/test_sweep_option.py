"""These tests check the part of a sweep's report on artifacts, from made-up logits."""

import numpy as np
import pytest

import budgetsweep as bs
from budgetsweep.learners.fits import ALGORITHM_VERSION, FitLogits
from budgetsweep.report.chapter import draw_chapter, partial_input_blocks
from budgetsweep.scoring.partial_input import examine_partial_input
from budgetsweep.sweep.concluding import conclude
from budgetsweep.sweep.planner import prepare_sweep
from budgetsweep.sweep.scoring import PointScorer
from tests import tiny
from tests.artifacts.simulated import PLANTED_WORD


@pytest.fixture(scope="module")
def finished_sweep(tmp_path_factory):
    """Conclude a sweep whose stored fits know every answer, also from the partial input."""
    folder = tmp_path_factory.mktemp("artifacts")
    sweep = {"k": [1, 3], "seeds": 2, "strategies": "majority"}
    model = {"path": str(tiny.save_model(folder / "tiny")), "head": "new"}
    config = bs.Config(
        output=folder / "out", data="demo", models=model, sweep=sweep, artifacts=True
    )
    store, planner = prepare_sweep(config)
    planner.add_grid()
    logits = np.log(planner.plan.datasets["demo"].counts + 0.5, dtype=np.float32)
    for key, planned_fit in planner.fits.items():
        fit = planned_fit.make_fit(None)
        facts = {"fit_seconds": 0, "algorithm": ALGORITHM_VERSION}
        store.write_fit(
            key,
            FitLogits(logits[None, fit.train_rows], logits[None, fit.held_rows], facts).to_bytes(),
        )
    scoring = PointScorer(planner.plan, store, lambda *_: None)
    scoring.mark_stored(planner.fits)
    results = conclude(scoring)
    return results.studies[0], planner.plan.settings, results.conclusions[0]


def test_the_chapter_gets_the_figure_the_cues_and_a_warning(finished_sweep):
    study, settings, conclusions = finished_sweep
    chapter = draw_chapter(study, conclusions, settings.costs)
    assert any(name.endswith("partial-input.png") for name in chapter.figure_files())
    [cues] = [block for block in chapter.blocks if block.title == "Cue words in hypothesis"]
    assert dict(cues.rows)["contradiction"].startswith(PLANTED_WORD)
    majority = np.mean([scores.values["accuracy"] for scores in study.prior.values()])
    [warning] = [text for text in chapter.conclusions.warnings if "sees only hypothesis" in text]
    assert f"{100 * (1 - majority):.1f} points" in warning


def test_a_gap_under_the_threshold_is_not_warned_of(finished_sweep):
    study, settings, _ = finished_sweep
    findings = examine_partial_input(study, settings.artifacts.visible_fields(study.data), 90)
    assert len(partial_input_blocks(study, findings)) == 2 and not findings.warnings
