"""These tests call the mailbox directly, without Ray, to check its rules."""

import asyncio

import numpy as np
import pytest

from budgetsweep.execution.ray.mailbox import FitError, Mailbox
from budgetsweep.execution.ray.messages import QueuedFit, StateShard
from budgetsweep.learners.fits import Fit


async def request_fit(mailbox, key, model="m"):
    """Ask for a fit as a trial does, and return the task that waits for its scores."""
    if key not in mailbox._unfinished_fits:
        fit = Fit(np.arange(1), np.ones((1, 2)), np.arange(1))
        await mailbox.submit([], [QueuedFit(key, model, fit, np.ones(1, bool), np.ones((1, 2)))])
    call = asyncio.create_task(mailbox.fit(key))
    await asyncio.sleep(0)
    return call


async def new_events(mailbox):
    """Return the kind and the value of each new event, but for those that say "started"."""
    events = await mailbox.pop_events(0)
    return [(event.kind, event.value) for event in events if event.kind != "started"]


def with_mailbox(function):
    """Turn a coroutine into a test that is given a new mailbox with one model, "m"."""

    def test():
        async def run():
            mailbox = Mailbox()
            await mailbox.add_model("m", [None], {}, [])
            await asyncio.wait_for(function(mailbox), 20)

        asyncio.run(run())

    return test


@with_mailbox
async def test_an_error_goes_to_the_trial_and_is_named_once_tune_gives_up(mailbox):
    call = await request_fit(mailbox, "bad")
    await mailbox.take_jobs("a")
    await mailbox.finish_jobs("a", ["ValueError: no"])
    with pytest.raises(FitError, match="ValueError: no"):
        await call
    assert await new_events(mailbox) == []
    await mailbox.trial_ended(["bad"])
    assert await new_events(mailbox) == [("failed", "ValueError: no")]


async def fail_fit(mailbox, key, cause):
    """Have a worker fail a fit with this cause, and return what its trial then gets."""
    call = await request_fit(mailbox, key)
    await mailbox.take_jobs("a")
    await mailbox.finish_jobs("a", [cause])
    return await call


@with_mailbox
async def test_an_error_that_repeats_exactly_ends_the_trial(mailbox):
    for cause in ("OSError: busy", "ValueError: no"):
        with pytest.raises(FitError, match=cause):
            await fail_fit(mailbox, "bad", cause)
    assert await fail_fit(mailbox, "bad", "ValueError: no") == [{}]
    await mailbox.trial_ended(["bad"])
    assert await new_events(mailbox) == [("failed", "ValueError: no")]


@with_mailbox
async def test_a_fault_of_the_gpu_is_tried_again_even_if_it_repeats(mailbox):
    for cause in 3 * ["RuntimeError: CUDA error: ECC"] + 3 * ["RuntimeError: CUDA out of memory"]:
        with pytest.raises(FitError):
            await fail_fit(mailbox, "unlucky", cause)


@with_mailbox
async def test_a_trial_that_is_tried_again_does_not_train_again(mailbox):
    (await request_fit(mailbox, "only")).cancel()
    await mailbox.take_jobs("a")
    await mailbox.finish_jobs("a", [(b"logits", {"accuracy": 1.0})])
    assert await mailbox.fit("only") == [{"accuracy": 1.0}]
    await mailbox.trial_ended(["only"])
    assert await new_events(mailbox) == [("done", b"logits")]


@with_mailbox
async def test_a_fit_that_keeps_killing_its_worker_gets_more_room(mailbox):
    sizes = []
    for worker in "abcde":
        call = await request_fit(mailbox, "heavy")
        sizes.append((await mailbox.take_jobs(worker))[0].fit.micro_batch)
        await mailbox.worker_ended(worker, "killed")
        with pytest.raises(FitError, match="kept dying"):
            await call
    assert sizes == [None, None, None, 16, 8]
    assert await mailbox.take_jobs("a") == []


@with_mailbox
async def test_fits_wait_for_frozen_states_unless_there_can_be_none(mailbox):
    await mailbox.add_model("x", [None], {0: None}, [StateShard("shard", "x", 0, np.arange(4))])
    calls = [await request_fit(mailbox, "needs states", "x"), await request_fit(mailbox, "free")]
    assert [(await mailbox.take_jobs(worker))[0].key for worker in "ab"] == ["shard", "free"]
    await mailbox.worker_ended("a", "killed")
    assert (await mailbox.take_jobs("c"))[0].key == "shard"
    await mailbox.finish_jobs("c", [(None, {})])
    assert (await mailbox.take_jobs("c"))[0].key == "needs states"
    assert [kind for kind, _ in await new_events(mailbox)] == ["notice"] and not calls[0].done()


@with_mailbox
async def test_losing_half_of_the_workers_with_two_fits_left_is_no_failure(mailbox):
    await mailbox.set_wanted_workers(16)
    calls = [await request_fit(mailbox, key) for key in ("one", "two")]
    waiting = [asyncio.create_task(mailbox.take_jobs(f"w{n}")) for n in range(16)]
    await asyncio.sleep(0)
    await mailbox.set_wanted_workers(2)
    for n in range(8, 16):
        await mailbox.worker_ended(f"w{n}", "its node died")
    for n in range(2):
        await waiting[n]
        await mailbox.finish_jobs(f"w{n}", [(b"logits", {})])
    await asyncio.gather(*calls)
    assert [kind for kind, _ in await new_events(mailbox)] == ["done", "done"]


@with_mailbox
async def test_workers_that_never_start_end_the_sweep(mailbox):
    await mailbox.set_wanted_workers(1)
    for n in range(5):
        await mailbox.worker_ended(f"w{n}", "no torch")
    assert await new_events(mailbox) == [("fatal", "Ray Train workers keep failing: no torch")]


@with_mailbox
async def test_short_fits_of_one_kind_share_a_message_and_fail_alone(mailbox):
    await mailbox.add_model("x", [None], {}, [])
    calls = [await request_fit(mailbox, key, "x" if key == "e" else "m") for key in "abcde"]
    assert len(await mailbox.take_jobs("w", 9)) == 1  # nothing is known of their length yet
    assert [job.key for job in await mailbox.finish_and_take_jobs("w", [(b"", {})], 9)] == list(
        "bcd"
    )
    await mailbox.finish_jobs("w", [(b"", {}), "no", (b"", {})])
    outcomes = await asyncio.gather(*calls[:4], return_exceptions=True)
    assert [isinstance(outcome, FitError) for outcome in outcomes] == [False, False, True, False]
