"""One run of a sweep: plan, train what the store lacks, analyse and report."""

import logging
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from budgetsweep.config.reading import anchored, read_config
from budgetsweep.config.schema import Config
from budgetsweep.console import show_progress_messages
from budgetsweep.errors import SweepError
from budgetsweep.execution.ray.connection import in_job
from budgetsweep.execution.ray.jobs.job import RECORD, Job
from budgetsweep.execution.session import Session
from budgetsweep.progress import Progress
from budgetsweep.redaction import redact
from budgetsweep.scoring.wording import counted
from budgetsweep.store.folds import record_folds
from budgetsweep.store.lock import exclusive
from budgetsweep.store.logbook import LOG, logbook
from budgetsweep.store.ownership import RESULT_FILES
from budgetsweep.store.records import Failure, RunState
from budgetsweep.store.store import Store
from budgetsweep.sweep.concluding import conclude, count_fits
from budgetsweep.sweep.manifest import write_manifest
from budgetsweep.sweep.planner import Planner, prepare
from budgetsweep.sweep.race import Race
from budgetsweep.sweep.result import Result
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.tracking.mirror import Mirror
from budgetsweep.tracking.target import Target

log = logging.getLogger(__name__)

_STATUS_SECONDS = 3


def run(config: Config | str | Path, *, publish: bool = True) -> Result:
    """Run or resume a sweep, from this process or as a Ray job, as `cluster.address` says.

    Args:
        config: A `Config`, or the path of a YAML file.
        publish: If false, a run in this process leaves the report and MLflow to `report`.

    Returns:
        The results. Fits that keep failing do not raise: the others finish, and `complete` is
        false.
    """
    show_progress_messages()
    config = anchored(config, Path.cwd()) if isinstance(config, Config) else read_config(config)
    if config.cluster.submits_job:
        from budgetsweep.sweep.submission import run_as_job

        return run_as_job(config)
    return run_here(config, publish)


def run_here(config: Config, publish: bool = True, inline: bool = False) -> Result:
    """Drive a sweep from this process. See `run` for `publish`, and `Session` for `inline`."""
    store, planner = prepare(config)
    with ExitStack() as stack:
        Run(store, planner, stack, publish, inline).complete()
    if not store.folder:
        with suppress(OSError):
            store.write(LOG, (store.local / LOG).read_bytes())
    return Result(store.location)


class Run:
    """One run of a sweep, which holds its output until `stack` closes."""

    def __init__(
        self, store: Store, planner: Planner, stack: ExitStack, publish: bool, inline: bool
    ) -> None:
        self.store, self.planner, self.plan, self._stack = store, planner, planner.plan, stack
        self._lease_lost = stack.enter_context(exclusive(store))
        stack.enter_context(logbook(store))
        if not in_job() and (job := Job.of(store)):
            job.settle()
            store.delete(RECORD)  # status and logs are about this run from now on
        config = planner.config
        self._session = Session(config, store, stack, inline)
        self._mirror = Mirror(Target.of(config.tracking, config.name, store), store)
        self._publishes = publish
        self.scoring = Scoring(self.plan, store, self._mirror.add if publish else None)
        self._identity = ""
        self._trained: set[str] = set()
        self._failures: dict[str, Failure] = {}

    def complete(self) -> None:
        planner, plan, store = self.planner, self.plan, self.store
        planner.use_precision(self._session.precision())
        if planner.config.search:
            from budgetsweep.sweep.search import search

            search(planner, self.scoring, self.train)
            self.record()
        else:
            race = Race(planner, store)
            while not race.plan(self._failures):
                with Progress("Racing", len(plan.keys), "fits") as progress:
                    self.train(progress)
            fingerprint = plan.fingerprint(stored := store.stored())
            done = plan.all_keys <= stored.keys() and "plan.npz" in store.sizes()
            if done and not self._trained and self._is_published(fingerprint):
                return self._nothing_to_do()
            with Progress(plan.settings.name, len(plan.keys), "fits") as progress:
                self.train(progress)
        self._session.release(len(planner.subjects))
        results = conclude(self.scoring)
        if self._publishes:
            from budgetsweep.sweep.publishing import publish  # slow to import

            publish(self.scoring, results, self._mirror, plan.fingerprint(store.stored()))
            self._mirror.wait()

    def train(self, progress: Progress) -> None:
        """Bring the store up to the plan as it stands."""
        planner, scoring, session = self.planner, self.scoring, self._session
        unknown = planner.work.keys() - scoring.done - self._failures.keys()
        scoring.mark_stored(self.store.intact(unknown))
        unknown -= scoring.done
        missing = {key: work for key, work in planner.work.items() if key in unknown}
        if missing:
            # A search's later trials may need any of its recipes.
            ahead = [*missing.values(), *(planner.samples() if self.plan.searching else ())]
            session.check(ahead)
        self.record()
        if self._publishes:
            self._mirror.start(self._stack)
        keys = self.plan.keys
        done = len(keys & scoring.done)
        if (
            missing
            and (reused := len(keys & scoring.done - self._trained))
            and not self.plan.searching
        ):
            log.info("Reusing %s of an earlier run.", counted(reused, "fit"))
        progress.stage = "starting workers"
        progress.begin(done)
        running: dict[str, str] = {}
        told = 0.0
        for events in session.fit(missing, self.plan.searching):
            if self._lease_lost.is_set():
                raise SweepError(f"Another run took over {self.store.location} while it was away.")
            for event in events:
                if event.kind == "states":
                    progress.stage = f"frozen layers {event.value:.0%} done"
                    continue
                if event.kind == "started":
                    running[event.key] = missing[event.key].name
                    others = f" and {len(running) - 1} more" * (len(running) > 1)
                    progress.stage = f"running {running[event.key]}{others}"
                    continue
                running.pop(event.key, None)
                if event.kind == "done":
                    log.debug("Stored %s", event.key)
                    self._trained.add(event.key)
                    done += event.key in keys
                else:
                    self._fail(event.key, event.value)
            scoring.submit = session.analyse
            scoring.mark_stored(event.key for event in events if event.kind == "done")
            scoring.advance()
            progress.reach(done)
            if time.monotonic() - told > _STATUS_SECONDS:
                told = time.monotonic()
                left = progress.seconds_left
                self._write_state({"running": [*running.values()], "seconds_left": left})
        if missing:
            self._write_state()

    def record(self) -> None:
        planner, checked = self.planner, self._session.checked
        cut = {
            (subject.data.name, learner.name): learner.cut_items
            for (subject, visible, _), learner in planner.learners.items()
            if visible is None and learner in checked
        }
        write_manifest(self.store, planner.config, planner.subjects, planner.precision, cut)
        if not self._identity:  # a search comes here after every batch
            record_folds(self.store, self.planner.splits, self.planner.config.holdout)
        self.plan.save(self.store)
        self._identity = self.plan.identity()
        self._write_state()

    def _state(self) -> RunState:
        return {
            "reused": len(self.plan.keys & self.scoring.done - self._trained),
            "failures": self._failures,
            "plan": self._identity,
        }

    def _write_state(self, now: RunState | None = None) -> None:
        self.store.write_json("run.json", self._state() | (now or {}))

    def _fail(self, key: str, cause: str) -> None:
        fit, cause = self.planner.work[key].description, redact(cause)[:1000]
        log.warning("Gave up on %s: %s", fit, cause)
        self._failures[key] = {"key": key, "fit": fit, "cause": cause}
        self._write_state()

    def _is_published(self, fingerprint: str) -> bool:
        summary = self.store.read_json("summary.json") or {}
        return (
            summary.get("fingerprint") == fingerprint
            and set(RESULT_FILES) <= self.store.sizes().keys()
            and set(summary["figures"]) <= self.store.sizes("figures").keys()
            and (not self._publishes or self._mirror.is_current(fingerprint))
        )

    def _nothing_to_do(self) -> None:
        log.info("All %s fits are done, and the report is up to date.", f"{len(self.plan.keys):,}")
        self.scoring.done |= self.plan.all_keys
        self.record()
        summary = self.store.read_json("summary.json")
        fits = count_fits(self.plan, self.scoring.done, self._state())
        self.store.write_json("summary.json", summary | {"fits": fits})
