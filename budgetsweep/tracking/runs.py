"""This module writes a sweep to MLflow, as a parent run with a child run for each point.

Every write can be repeated: runs are found by their tags before any is created.
"""

import json
import math
import re
import shutil
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from budgetsweep.hashing import digest
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.tracking.contents import (
    Curve,
    fit_metrics,
    fit_parameters,
    fit_run_name,
    point_identity,
    sweep_curves,
    sweep_note,
)
from budgetsweep.tracking.database import (
    FitRun,
    insert_runs,
    is_in_another_output,
    redirect_experiment,
    redirect_run,
)
from budgetsweep.tracking.files import write_result_files
from budgetsweep.tracking.target import PermanentTrackingError, TrackingTarget
from budgetsweep.tracking.watchdog import ATTEMPT_TAG

_SWEEP_TAG = "budgetsweep.sweep"
_KEY_TAG = "budgetsweep.key"
_POINT_TAG = "budgetsweep.point"
_DIGEST_TAG = "budgetsweep.digest"
"""On a fit's run, a hash of its metrics. On the parent run, the results' fingerprint."""
_PARENT_TAG = "mlflow.parentRunId"
_VIEW_TAG_PREFIX = "mlflow.sharedViewState."
# Without this, the UI opens on LLM traces.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_METRICS_IN_VIEW = ("accuracy", "kl_nats_calibrated", "cost")
_MAX_TAG_LENGTH = 5000
_MAX_METRIC_NAME_LENGTH = 240

ScoredFit = tuple[dict[str, Any], list[dict[str, float]]]
"""A row of results.csv, and the losses per epoch."""


class _ChildRun(NamedTuple):
    """A child run records what MLflow already has of one fit.

    Attributes:
        run_id: The id of the fit's run.
        metrics_digest: A hash of its metrics, or None if the run was not written to its end.
        has_parameters: Whether its parameters have been logged.
    """

    run_id: str
    metrics_digest: str | None
    has_parameters: bool


class SweepRuns:
    """A sweep's runs in MLflow are read and written here. Each call blocks until it is answered.

    Making one finds or creates the experiment, and looks for the sweep's parent run.

    Args:
        target: Where the sweep is tracked.
        store: The sweep's output, whose manifest has its id and config.

    Attributes:
        experiment_id: The id of the sweep's experiment.
        fingerprint: What `log_results` had last recorded when this object was made. It is empty
            or None if MLflow had no finished results.

    Raises:
        PermanentTrackingError: If the experiment has been deleted.
    """

    def __init__(self, target: TrackingTarget, store: Store) -> None:
        self._client = MlflowClient(target.uri)
        self._store = store
        self._target = target
        self.experiment_id = self._find_or_create_experiment()
        self.fingerprint: str | None = None
        self._parent_run_id: str | None = None
        query = f"tags.`{_SWEEP_TAG}` = '{store.manifest['id']}'"
        if parents := self._client.search_runs([self.experiment_id], query):
            self._parent_run_id = parents[0].info.run_id
            self.fingerprint = parents[0].data.tags.get(_DIGEST_TAG)
            self._redirect_to_this_output(parents[0].info)

    @property
    def parent_run_id(self) -> str:
        """The id of the sweep's parent run, which is created on first use if there is none."""
        if not self._parent_run_id:
            manifest = self._store.manifest
            run = self._client.create_run(
                self.experiment_id,
                tags=self._shared_tags | {_SWEEP_TAG: manifest["id"]},
                run_name=manifest["config"]["name"],
            )
            self._redirect_to_this_output(run.info)
            self._parent_run_id = run.info.run_id
        return self._parent_run_id

    @property
    def page_path(self) -> str:
        """The path in MLflow's UI at which the runs of the sweep's experiment are listed.

        It is the part of the address after the host and port. If the sweep has saved a view with
        its main scores, the path selects that. Each use asks MLflow.
        """
        query = "workflowType=machine_learning"
        sweep_id = self._store.manifest["id"]
        if _VIEW_TAG_PREFIX + sweep_id in self._client.get_experiment(self.experiment_id).tags:
            query += f"&viewStateShareKey={sweep_id}"
        return f"/#/experiments/{self.experiment_id}/runs?{query}"

    def begin(self, attempt: str) -> None:
        """Mark the sweep's parent run as running, and give it the config and the datasets.

        The run is created if there is none. The hash of its earlier results is cleared, so that
        they no longer count as current. A view that lists the fits is saved in the experiment too.

        Args:
            attempt: A token of this process, for its watchdog.
        """
        # These are tags and not parameters: a sweep may be widened, and parameters cannot change.
        config = pd.json_normalize(self._shown_config).iloc[0]
        tags = [
            RunTag(_sanitise_name(f"config.{key}"), str(value)[:_MAX_TAG_LENGTH])
            for key, value in config.items()
        ]
        own_tags = self._shared_tags | {_DIGEST_TAG: "", ATTEMPT_TAG: attempt}
        tags += [RunTag(name, value) for name, value in own_tags.items()]
        self._client.log_batch(self.parent_run_id, tags=tags)
        self._client.log_inputs(self.parent_run_id, list(self._datasets.values()))
        self._client.update_run(self.parent_run_id, "RUNNING")
        self._save_view()

    def log_fits(self, fits: Sequence[ScoredFit]) -> None:
        """Give each fit a child run, or update the one that it has if its scores have changed.

        Args:
            fits: Each fit's row of results.csv, and its losses per epoch.
        """
        target = self._target
        runs = {
            point_identity(row["key"], row): self._describe_fit(row, epochs) for row, epochs in fits
        }
        new_runs = {key: run for key, run in runs.items() if key not in self._child_runs}
        if new_runs and target.is_embedded and target.artifact_folder:
            run_ids = insert_runs(
                target.uri,
                self.experiment_id,
                target.artifact_folder,
                list(new_runs.values()),
                _now_ms(),
            )
            for (key, run), run_id in zip(new_runs.items(), run_ids, strict=True):
                self._child_runs[key] = _ChildRun(run_id, run.tags[_DIGEST_TAG], True)
        for key, run in runs.items():
            self._log_fit_with_client(key, run)

    def log_results(
        self, studies: list[Study], summary: Summary, fingerprint: str, report: bytes
    ) -> None:
        """Give the parent run the sweep's curves, files and answers, and end it.

        Args:
            studies: The scores of each pair of a dataset and a model.
            summary: The contents of summary.json.
            fingerprint: A hash of what these results were made from.
            report: The report's HTML.
        """
        for curve in sweep_curves(studies, summary):
            self._log_curve(curve)
        self._upload_result_files(summary, report)
        self.end(summary["complete"], sweep_note(summary), fingerprint)

    def end(self, complete: bool, note: str = "", fingerprint: str = "") -> None:
        """End the sweep's parent run, and replace its description and its results' hash.

        Args:
            complete: Whether to mark it as finished, and not as failed.
            note: Its description, in Markdown.
            fingerprint: A hash of what its results were made from, or "" if it has none.
        """
        self._client.set_terminated(self.parent_run_id, "FINISHED" if complete else "FAILED")
        self._client.log_batch(
            self.parent_run_id,
            tags=[RunTag("mlflow.note.content", note), RunTag(_DIGEST_TAG, fingerprint)],
        )

    def mark_killed_if_running(self) -> None:
        """Mark the parent run as killed, if there is one and it has not been ended."""
        run_id = self._parent_run_id
        if run_id and self._client.get_run(run_id).info.status == "RUNNING":
            self._client.set_terminated(run_id, "KILLED")

    def log_model(self, folder: Path) -> str:
        """Log an exported model as an output of the parent run.

        Args:
            folder: The model's folder.

        Returns:
            The model's address in MLflow.
        """
        from budgetsweep.tracking.models import add_logged_model

        return add_logged_model(self._client, self.experiment_id, folder, self._parent_run_id)

    @cached_property
    def _own_tags(self) -> dict[str, str]:
        """The config's `tracking.tags`. A job's also has the user and the commit of its client."""
        tags = self._store.manifest["config"]["tracking"].get("tags", {})
        return {_sanitise_name(name): value[:_MAX_TAG_LENGTH] for name, value in tags.items()}

    @property
    def _shared_tags(self) -> dict[str, str]:
        """The tags that all of the sweep's new runs get: the user, the commit and the config's."""
        return self._store.manifest.get("origin", {}) | self._own_tags

    @cached_property
    def _datasets(self) -> dict[str, DatasetInput]:
        """Each dataset's name, hash and size as MLflow lists them, by name, without its path."""
        return {
            name: DatasetInput(
                Dataset(
                    name,
                    entry["hash"],
                    "code",
                    '{"tags": {}}',
                    profile=json.dumps({"num_rows": entry["items"]}),
                )
            )
            for name, entry in self._store.manifest["data"].items()
        }

    def _find_or_create_experiment(self) -> str:
        """Return the id of the target's experiment, which is created if there is none.

        If the output has been moved with its database, the experiment is pointed at the new place.

        Raises:
            PermanentTrackingError: If the experiment has been deleted in MLflow.
        """
        target = self._target
        folder = target.artifact_folder
        experiment = self._client.get_experiment_by_name(target.experiment)
        if not experiment:
            location = folder.as_uri() if folder else None
            return self._client.create_experiment(target.experiment, location, _EXPERIMENT_TAGS)
        if experiment.lifecycle_stage != "active":
            raise PermanentTrackingError(
                f'The experiment "{target.experiment}" was deleted. Restore it with `mlflow '
                f"experiments restore -x {experiment.experiment_id}`, or name another in "
                "tracking.experiment"
            )
        stored_uri = experiment.artifact_location
        if target.is_embedded and folder and is_in_another_output(stored_uri, folder):
            redirect_experiment(target.uri, experiment.experiment_id, stored_uri, folder)
        return experiment.experiment_id

    def _redirect_to_this_output(self, run_info: Any) -> None:
        """Point a run at this output's folder for its files, if it points into another output.

        That happens where several outputs share a database. The run's row there is updated, and no
        file is moved. Nothing is done if a tracking server keeps the files.

        Args:
            run_info: MLflow's `RunInfo`, with the run's id and the address of its files.
        """
        folder = self._target.artifact_folder
        if folder and is_in_another_output(run_info.artifact_uri, folder):
            redirect_run(self._target.uri, run_info.run_id, folder)

    def _describe_fit(self, row: dict[str, Any], epochs: list[dict[str, float]]) -> FitRun:
        """Turn a fit's row of results.csv and its losses per epoch into a run to be written.

        The fit's run is not written here, but the parent run, whose id it needs, is created if
        there is none.

        Returns:
            Its name, parameters, metrics and tags, which include a hash of the metrics. Its start
            is the present less the fit's training time.
        """
        manifest = self._store.manifest
        custom = [metric["name"] for metric in manifest["config"]["analysis"].get("metrics", ())]
        metrics = fit_metrics(row, epochs, custom)
        dataset_name = row["dataset"].removesuffix(f": {row.get('tag')}")
        dataset = manifest["data"][dataset_name]
        # A run that is there keeps the user and the commit that it was first written with.
        own_tags = [item for item in self._own_tags.items() if not item[0].startswith("mlflow.")]
        is_new = point_identity(row["key"], row) not in self._child_runs
        return FitRun(
            name=fit_run_name(row, manifest),
            start_time_ms=_now_ms() - int(1000 * row["fit_seconds"]),
            tags=(self._shared_tags if is_new else dict(own_tags))
            | {
                "collapsed": str(row["collapsed"]).lower(),
                "diverged": str(row["diverged"]).lower(),
                "synthetic": str(dataset["synthetic"]).lower(),
                _DIGEST_TAG: digest(metrics, *own_tags),
                _PARENT_TAG: self.parent_run_id,
                _KEY_TAG: row["key"],
                _POINT_TAG: point_identity(row["key"], row),
            },
            dataset=(dataset_name, dataset["hash"]),
            parameters=fit_parameters(row),
            metrics=metrics,
        )

    def _log_fit_with_client(self, key: str, run: FitRun) -> None:
        """Create or update one fit's run through MLflow's client, and mark it as finished.

        Nothing is written if the fit has a finished run with the same metrics. A run that has its
        parameters keeps them, since MLflow cannot change those.

        Args:
            key: The point's identity, by which its existing run is found.
            run: The name, tags, parameters and metrics to write.
        """
        existing = self._child_runs.get(key)
        if existing and existing.metrics_digest == run.tags[_DIGEST_TAG]:
            return
        if existing:
            run_id = existing.run_id
            tags = [RunTag(name, value) for name, value in run.tags.items()]
        else:
            # A new run gets its tags when it is made, and a second write would cost a sixth more.
            created = self._client.create_run(
                self.experiment_id, run.start_time_ms, run.tags, run.name
            )
            run_id = created.info.run_id
            self._client.log_inputs(run_id, [self._datasets[run.dataset[0]]])
            tags = []
        if existing and existing.has_parameters:
            parameters = []
        else:
            parameters = [Param(name, value) for name, value in run.parameters.items()]
        self._log_batch(run_id, run.metrics, parameters, tags)
        self._client.set_terminated(run_id)
        self._child_runs[key] = _ChildRun(run_id, run.tags[_DIGEST_TAG], True)

    def _save_view(self) -> None:
        """Store a view of the experiment that lists the fits with their main scores.

        Left to itself, the UI folds the fits away and shows no score. Sorting unfolds them.
        """
        columns = [f"metrics.`{name}`" for name in _METRICS_IN_VIEW]
        columns += ["params.`k`", "params.`items`"]
        view = {"selectedColumns": columns, "orderByKey": "metrics.`cost`", "orderByAsc": False}
        name = _VIEW_TAG_PREFIX + self._store.manifest["id"]
        self._client.set_experiment_tag(self.experiment_id, name, json.dumps(view))

    def _upload_result_files(self, summary: Summary, report: bytes) -> None:
        """Attach the config, the report, the tables and the PNG figures to the parent run."""
        with TemporaryDirectory() as scratch:
            # A folder's permissions are copied with it, and a temporary one is private.
            folder = Path(scratch, "files")
            write_result_files(self._store, summary, folder, self._target.accepts_texts)
            Path(folder, "config.json").write_text(json.dumps(self._shown_config, indent=2))
            Path(folder, "report.html").write_bytes(report)
            self._upload_folder(folder)

    def _upload_folder(self, folder: Path) -> None:
        """Copy a folder's contents into the parent run's artifacts, replacing earlier ones."""
        uri = self._client.get_run(self.parent_run_id).info.artifact_uri
        if uri.startswith("file:"):
            # A process's clients remember a run's first place, even after it has been moved.
            shutil.copytree(folder, url2pathname(urlparse(uri).path), dirs_exist_ok=True)
        else:
            self._client.log_artifacts(self.parent_run_id, str(folder))

    @property
    def _shown_config(self) -> dict[str, Any]:
        """A copy of the stored config for MLflow to show, with no data paths or reading options.

        `data` has the datasets' names alone, and the entries of `base` have no `data`. A dataset's
        reading options can list annotators' columns or files.
        """
        config = self._store.manifest["config"]
        bases = [{key: base[key] for key in base if key != "data"} for base in config["base"]]
        return config | {"data": list(self._store.manifest["data"]), "base": bases}

    @cached_property
    def _child_runs(self) -> dict[str, _ChildRun]:
        """The run id and state of each fit that MLflow has under the parent run, by its point.

        They are read from MLflow on first use, and then kept up to date as fits are written.
        """
        children = {}
        query = f"tags.`{_PARENT_TAG}` = '{self.parent_run_id}'"
        page_token = None
        while True:
            page = self._client.search_runs([self.experiment_id], query, page_token=page_token)
            for run in page:
                is_finished = run.info.status == "FINISHED"
                tags = run.data.tags
                # Runs from before that tag existed are known by their parameters.
                identity = tags.get(_POINT_TAG) or point_identity(
                    tags.get(_KEY_TAG), run.data.params
                )
                children[identity] = _ChildRun(
                    run.info.run_id,
                    metrics_digest=run.data.tags.get(_DIGEST_TAG) if is_finished else None,
                    has_parameters=bool(run.data.params),
                )
            page_token = page.token
            if not page_token:
                return children

    def _log_curve(self, curve: Curve) -> None:
        """Log one metric's values to the parent run, at the steps that MLflow does not have yet.

        MLflow only appends. So if a logged value has changed or is no longer in the curve, the
        curve goes under the first of "NAME v2", "NAME v3" and so on that has no such conflict.

        Args:
            curve: The parts of the metric's name, and its values by step.
        """
        path = "/".join(part.replace("/", "-") for part in curve.name_parts)
        first_name = _sanitise_name(path)[:_MAX_METRIC_NAME_LENGTH]
        values = curve.values_by_step
        for version in count(1):
            name = first_name if version == 1 else f"{first_name} v{version}"
            history = self._client.get_metric_history(self.parent_run_id, name)
            logged = {metric.step: metric.value for metric in history}
            if all(math.isclose(values.get(step, math.inf), old) for step, old in logged.items()):
                new = [(name, value, step) for step, value in values.items() if step not in logged]
                self._log_batch(self.parent_run_id, new)
                return

    def _log_batch(
        self,
        run_id: str,
        metrics: list[tuple[str, float, int]],
        parameters: Sequence[Param] = (),
        tags: Sequence[RunTag] = (),
    ) -> None:
        """Add metrics, given as (name, value, step), and parameters and tags to a run."""
        entries = [Metric(name, value, _now_ms(), int(step)) for name, value, step in metrics]
        self._client.log_batch(run_id, entries, parameters, tags)


def _sanitise_name(name: str) -> str:
    """Return a name that is valid for an MLflow tag or metric.

    Commas are removed. An underscore replaces each run of several dots, a dot after a slash, and
    each character but letters, digits, spaces and `_-./`.
    """
    return re.sub(r"\.{2,}|(?<=/)\.|[^\w\-. /]", "_", name.replace(",", ""))


def _now_ms() -> int:
    """Return the time in milliseconds since 1970."""
    return int(time.time() * 1000)
