"""The mailbox's rules, called directly."""

import asyncio

import numpy as np
import pytest

from budgetsweep.execution.ray.mailbox import FitError, Mailbox
from budgetsweep.execution.ray.messages import QueuedFit, StateShard
from budgetsweep.learners.fits import Fit


async def asked(mailbox, key, model="m"):
    """As a trial asks for a fit."""
    if key not in mailbox._fits:
        fit = Fit(np.arange(1), np.ones((1, 2)), np.arange(1))
        await mailbox.submit([], [QueuedFit(key, model, fit, np.ones(1, bool), np.ones((1, 2)))])
    call = asyncio.create_task(mailbox.fit(key))
    await asyncio.sleep(0)
    return call


async def heard(mailbox):
    return [(e.kind, e.value) for e in await mailbox.pop_events(0) if e.kind != "started"]


def scenario(function):
    def test():
        async def run():
            mailbox = Mailbox()
            await mailbox.add_model("m", [None], {}, [])
            await asyncio.wait_for(function(mailbox), 20)

        asyncio.run(run())

    return test


@scenario
async def test_an_error_goes_to_the_trial_and_is_named_once_tune_gives_up(mailbox):
    call = await asked(mailbox, "bad")
    await mailbox.take("a")
    await mailbox.finish("a", ["ValueError: no"])
    with pytest.raises(FitError, match="ValueError: no"):
        await call
    assert await heard(mailbox) == []
    await mailbox.trial_ended(["bad"])
    assert await heard(mailbox) == [("failed", "ValueError: no")]


async def failing(mailbox, key, cause):
    call = await asked(mailbox, key)
    await mailbox.take("a")
    await mailbox.finish("a", [cause])
    return await call


@scenario
async def test_an_error_that_repeats_exactly_ends_the_trial(mailbox):
    for cause in ("OSError: busy", "ValueError: no"):
        with pytest.raises(FitError, match=cause):
            await failing(mailbox, "bad", cause)
    assert await failing(mailbox, "bad", "ValueError: no") == [{}]
    await mailbox.trial_ended(["bad"])
    assert await heard(mailbox) == [("failed", "ValueError: no")]


@scenario
async def test_a_fault_of_the_card_is_tried_again_even_if_it_repeats(mailbox):
    for cause in 3 * ["RuntimeError: CUDA error: ECC"] + 3 * ["RuntimeError: CUDA out of memory"]:
        with pytest.raises(FitError):
            await failing(mailbox, "unlucky", cause)


@scenario
async def test_a_trial_that_is_tried_again_does_not_train_again(mailbox):
    (await asked(mailbox, "only")).cancel()
    await mailbox.take("a")
    await mailbox.finish("a", [(b"logits", {"accuracy": 1.0})])
    assert await mailbox.fit("only") == [{"accuracy": 1.0}]
    await mailbox.trial_ended(["only"])
    assert await heard(mailbox) == [("done", b"logits")]


@scenario
async def test_a_fit_that_keeps_killing_its_worker_gets_more_room(mailbox):
    sizes = []
    for worker in "abcde":
        call = await asked(mailbox, "heavy")
        sizes.append((await mailbox.take(worker))[0].fit.micro_batch)
        await mailbox.worker_ended(worker, "killed")
        with pytest.raises(FitError, match="kept dying"):
            await call
    assert sizes == [None, None, None, 16, 8]
    assert await mailbox.take("a") == []


@scenario
async def test_fits_wait_for_frozen_states_unless_there_can_be_none(mailbox):
    await mailbox.add_model("x", [None], {0: None}, [StateShard("shard", "x", 0, np.arange(4))])
    calls = [await asked(mailbox, "needs states", "x"), await asked(mailbox, "free")]
    assert [(await mailbox.take(worker))[0].key for worker in "ab"] == ["shard", "free"]
    await mailbox.worker_ended("a", "killed")
    assert (await mailbox.take("c"))[0].key == "shard"
    await mailbox.finish("c", [(None, {})])
    assert (await mailbox.take("c"))[0].key == "needs states"
    assert [kind for kind, _ in await heard(mailbox)] == ["notice"] and not calls[0].done()


@scenario
async def test_losing_half_of_the_workers_with_two_fits_left_is_no_failure(mailbox):
    await mailbox.want_workers(16)
    calls = [await asked(mailbox, key) for key in ("one", "two")]
    waiting = [asyncio.create_task(mailbox.take(f"w{n}")) for n in range(16)]
    await asyncio.sleep(0)
    await mailbox.want_workers(2)
    for n in range(8, 16):
        await mailbox.worker_ended(f"w{n}", "its node died")
    for n in range(2):
        await waiting[n]
        await mailbox.finish(f"w{n}", [(b"logits", {})])
    await asyncio.gather(*calls)
    assert [kind for kind, _ in await heard(mailbox)] == ["done", "done"]


@scenario
async def test_workers_that_never_start_end_the_sweep(mailbox):
    await mailbox.want_workers(1)
    for n in range(5):
        await mailbox.worker_ended(f"w{n}", "no torch")
    assert await heard(mailbox) == [("fatal", "Ray Train workers keep failing: no torch")]


@scenario
async def test_short_fits_of_one_kind_share_a_message_and_fail_alone(mailbox):
    await mailbox.add_model("x", [None], {}, [])
    calls = [await asked(mailbox, key, "x" if key == "e" else "m") for key in "abcde"]
    assert len(await mailbox.take("w", 9)) == 1  # nothing is known of their length yet
    assert [job.key for job in await mailbox.finish_and_take("w", [(b"", {})], 9)] == list("bcd")
    await mailbox.finish("w", [(b"", {}), "no", (b"", {})])
    ended = await asyncio.gather(*calls[:4], return_exceptions=True)
    assert [isinstance(own, FitError) for own in ended] == [False, False, True, False]
