"""The dispatcher's rules, called directly."""

import asyncio

import numpy as np

from budgetsweep.execution.ray import dispatcher as module
from budgetsweep.execution.ray.messages import QueuedFit
from budgetsweep.training.fits import Fit, Recipe


def fit(key, workload="w"):
    return QueuedFit(
        key, workload, Fit(Recipe(), 0, np.arange(1), np.ones((1, 2)), np.arange(1), 1)
    )


def scenario(function):
    def test(monkeypatch):
        async def run():
            dispatcher = module.Dispatcher()
            await dispatcher.add_workload("w", [None], [])
            await asyncio.wait_for(function(dispatcher, monkeypatch), 20)

        asyncio.run(run())

    return test


@scenario
async def test_a_fit_that_always_fails_is_tried_three_times_and_named(dispatcher, _):
    await dispatcher.submit([fit("bad"), fit("good")])
    for _ in range(3):
        assert (await dispatcher.take("a/1", None)).key == "bad"
        await dispatcher.fail("a/1", "ValueError: no")
    assert (await dispatcher.take("a/1", None)).key == "good"
    [event] = await dispatcher.events(0)
    assert (event.kind, event.key, event.value) == ("failed", "bad", "ValueError: no")


@scenario
async def test_a_silent_workers_fit_goes_to_another_and_is_reported_once(dispatcher, monkeypatch):
    await dispatcher.submit([fit("only")])
    await dispatcher.take("a/1", None)
    monkeypatch.setattr(module, "SILENCE_SECONDS", 0)
    await dispatcher.events(0)
    monkeypatch.undo()
    assert (await dispatcher.take("b/1", None)).key == "only"
    await dispatcher.finish("a/1", b"late")
    await dispatcher.finish("b/1", b"result")
    assert [event.value for event in await dispatcher.events(0)] == [b"result"]


@scenario
async def test_a_fit_that_keeps_killing_its_worker_gets_more_room_and_then_fails(dispatcher, _):
    await dispatcher.submit([fit("heavy"), fit("next")])
    sizes = [(await dispatcher.take(f"a/{life}", None)).work.micro_batch for life in range(6)]
    assert sizes == [None, None, None, 16, 8, 4]
    assert (await dispatcher.take("a/last", None)).key == "next"
    assert [event.kind for event in await dispatcher.events(0)][-2:] == ["notice", "failed"]


@scenario
async def test_fits_wait_for_frozen_states_unless_there_can_be_none(dispatcher, _):
    await dispatcher.add_workload("x", [None], [QueuedFit("x/0", "x", np.arange(4))])
    await dispatcher.submit([fit("needs states", "x"), fit("free")])
    assert [(await dispatcher.take(name, "x")).key for name in ("a/1", "b/1")] == ["x/0", "free"]
    await dispatcher.finish("a/1", None)
    assert (await dispatcher.take("a/1", "x")).key == "needs states"
    assert [event.kind for event in await dispatcher.events(0)] == ["notice"]
