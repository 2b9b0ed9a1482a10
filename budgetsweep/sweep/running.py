"""`run`: plan, train what the store lacks, analyse and report."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from budgetsweep.config.reading import anchored, read_config
from budgetsweep.config.schema import Config
from budgetsweep.console import show_progress_messages
from budgetsweep.data.splits import Split
from budgetsweep.errors import SweepError
from budgetsweep.progress import Progress
from budgetsweep.redaction import redact
from budgetsweep.sweep.cluster.connection import in_job
from budgetsweep.sweep.execution import Execution
from budgetsweep.sweep.folds import kept_splits, record_folds
from budgetsweep.sweep.jobs.job import RECORD, Job
from budgetsweep.sweep.logbook import LOG, logbook
from budgetsweep.sweep.manifest import write_manifest
from budgetsweep.sweep.planner import Planner
from budgetsweep.sweep.publishing import count_fits, is_published, publish
from budgetsweep.sweep.result import Result
from budgetsweep.sweep.scoring import Scoring
from budgetsweep.sweep.storage.lock import exclusive
from budgetsweep.sweep.storage.ownership import refuse_foreign_files
from budgetsweep.sweep.storage.store import Store
from budgetsweep.sweep.subjects import find_subjects, load_datasets
from budgetsweep.sweep.tracking.mirror import Mirror, Target

log = logging.getLogger(__name__)


def run(config: Config | str | Path) -> Result:
    """Run or resume a sweep, given as a `Config` or the path of a YAML file.

    Fits that keep failing do not raise: the others finish, and `result.complete` is false.
    """
    show_progress_messages()
    config = anchored(config, Path.cwd()) if isinstance(config, Config) else read_config(config)
    if config.cluster.submits_job:
        from budgetsweep.sweep.jobs.submission import run_as_job

        return run_as_job(config)
    return run_here(config)


def run_here(config: Config, splits: Mapping[str, Split] | None = None) -> Result:
    """Drive a sweep from this process. `splits` replace datasets' own, with rows sorted by id."""
    store, planner = prepare(config, splits)
    with ExitStack() as stack:
        Run(store, planner, stack).complete()
    if not store.folder:
        with suppress(OSError):
            store.write(LOG, (store.local / LOG).read_bytes())
    return Result(store.location)


def prepare(config: Config, splits: Mapping[str, Split] | None = None) -> tuple[Store, Planner]:
    """Everything that can be checked without writing or connecting."""
    datasets = load_datasets(config)
    store = Store(config.destination)
    refuse_foreign_files(store)
    Target.of(config.tracking, config.name, store)
    subjects = find_subjects(config, datasets, store.manifest)
    return store, Planner(config, subjects, splits or kept_splits(store, datasets, config.holdout))


class Run:
    """One run of a sweep, which holds its output until `stack` closes."""

    def __init__(self, store: Store, planner: Planner, stack: ExitStack) -> None:
        self.store, self.planner, self.plan, self._stack = store, planner, planner.plan, stack
        self._lease_lost = stack.enter_context(exclusive(store))
        stack.enter_context(logbook(store))
        if not in_job() and (job := Job.of(store)):
            job.settle()
            store.delete(RECORD)  # status and logs are about this run from now on
        config = planner.config
        self._execution = Execution(config, store, stack)
        self._mirror = Mirror(Target.of(config.tracking, config.name, store), store)
        self.scoring = Scoring(self.plan, store, self._mirror.add)
        self._identity = ""
        self._trained: set[str] = set()
        self._failures: dict[str, dict[str, str]] = {}

    def complete(self) -> None:
        planner, plan, store = self.planner, self.plan, self.store
        planner.use_precision(self._execution.precision())
        if planner.config.search:
            from budgetsweep.sweep.search import search

            search(self)
        else:
            planner.add_grid()
            fingerprint = plan.fingerprint(stored := store.stored())
            done = plan.all_keys <= stored.keys() and "plan.npz" in store.sizes()
            if done and is_published(store, fingerprint) and self._mirror.is_current(fingerprint):
                return self._nothing_to_do()
            with Progress(plan.settings.name, len(plan.keys), "fits") as progress:
                self.train(progress)
        self._execution.release(len(planner.subjects))
        publish(self.scoring, self._mirror, plan.fingerprint(store.stored()))
        self._mirror.wait()

    def train(self, progress: Progress) -> None:
        """Bring the store up to the plan as it stands."""
        planner, scoring, execution = self.planner, self.scoring, self._execution
        unknown = planner.work.keys() - scoring.done - self._failures.keys()
        scoring.notice(self.store.intact(unknown))
        unknown -= scoring.done
        missing = {key: work for key, work in planner.work.items() if key in unknown}
        if missing:
            # A search's later trials may need any of its recipes.
            ahead = [*missing.values(), *(planner.samples() if self.plan.searching else ())]
            execution.check(ahead)
        self.record()
        self._mirror.start(self._stack)
        if missing:
            execution.train_bases(ahead)
        keys = self.plan.keys
        done = len(keys & scoring.done)
        progress.begin(done)
        for events in execution.train(missing, self.plan.searching) if missing else ():
            if self._lease_lost.is_set():
                raise SweepError(f"Another run took over {self.store.location} while it was away.")
            for event in events:
                if event.kind == "done":
                    log.debug("Stored %s", event.key)
                    self._trained.add(event.key)
                    done += event.key in keys
                else:
                    self._fail(event.key, event.value)
            scoring.submit = execution.analyse
            scoring.notice(event.key for event in events if event.kind == "done")
            scoring.advance()
            progress.reach(done)

    def record(self) -> None:
        write_manifest(self.store, self.planner, self._execution.cut)
        if not self._identity:  # a search comes here after every batch
            record_folds(self.store, self.planner.splits, self.planner.config.holdout)
        self.plan.save(self.store)
        self._identity = self.plan.identity()
        self._write_state()

    def _state(self) -> dict[str, Any]:
        return {
            "reused": len(self.plan.keys & self.scoring.done - self._trained),
            "failures": self._failures,
            "plan": self._identity,
        }

    def _write_state(self) -> None:
        self.store.write_json("run.json", self._state())

    def _fail(self, key: str, cause: str) -> None:
        fit, cause = self.planner.work[key].description, redact(cause)[:1000]
        log.warning("Gave up on %s: %s", fit, cause)
        self._failures[key] = {"key": key, "fit": fit, "cause": cause}
        self._write_state()

    def _nothing_to_do(self) -> None:
        log.info("All %s fits are done, and the report is up to date.", f"{len(self.plan.keys):,}")
        self.scoring.done |= self.plan.all_keys
        self.record()
        summary = self.store.read_json("summary.json")
        fits = count_fits(self.plan, self.scoring.done, self._state())
        self.store.write_json("summary.json", summary | {"fits": fits})
