"""A sweep stores its fits' start as released versions did, and resolves `training.start`."""

import json

import pytest

from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.initialization import (
    CheckpointInit,
    Initialization,
    ProbeInit,
    resolve_start,
)
from tests import tiny


@pytest.mark.parametrize(
    ("init", "released"),
    [
        (CheckpointInit(), "null"),
        (ProbeInit(None), '{"layer": null, "ends": null}'),
        (ProbeInit(5, (300, 200)), '{"layer": 5, "ends": [300, 200]}'),
    ],
)
def test_a_start_is_stored_as_released_manifests_have_it(init, released):
    assert json.dumps(init.to_json()) == released
    assert Initialization.from_json(json.loads(released)) == init


@pytest.mark.parametrize(
    ("start", "head_setting", "expected", "outputs"),
    [
        (None, None, CheckpointInit(), (1, 2, 0)),
        (None, "new", ProbeInit(2), (0, 1, 2)),
        ("probe", None, ProbeInit(2), (0, 1, 2)),
        ("checkpoint", "new", CheckpointInit(), (0, 1, 2)),
    ],
)
def test_the_probe_is_the_default_unless_there_is_a_trained_head(
    tiny_model, start, head_setting, expected, outputs
):
    init, head = resolve_start(
        start,
        tiny.task_data("pair"),
        find_checkpoint(str(tiny_model)),
        head_setting=head_setting,
        base_head=None,
        choose_probe=lambda: ProbeInit(2),
    )
    assert (init, head.outputs) == (expected, outputs)
