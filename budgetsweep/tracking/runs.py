"""What a sweep looks like in MLflow: a parent run, and a child run per fit.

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
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from budgetsweep.hashing import digest
from budgetsweep.learners.fits import Recipe
from budgetsweep.scoring.fit_scores import MEASURES, ORDINAL_MEASURES
from budgetsweep.scoring.seeds import curve_over_k
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.tracking.database import (
    FitRun,
    insert_runs,
    is_elsewhere,
    move_experiment,
    move_run,
)
from budgetsweep.tracking.target import PermanentTrackingError, TrackingTarget

_SWEEP, _KEY, _DIGEST = "budgetsweep.sweep", "budgetsweep.key", "budgetsweep.digest"
_KIND = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on LLM traces
_PARENT = "mlflow.parentRunId"
_PARAMETERS = ("dataset", "model", "strategy", "seed", "policy", "k", "items", *vars(Recipe()))
_METRICS = (
    *MEASURES,
    *ORDINAL_MEASURES,
    "labels",
    "cost",
    "tie_rate",
    "temperature",
    "fit_seconds",
)
_CURVES = ("accuracy", "accuracy_at_k", "kl_nats", "kl_nats_calibrated", "v_information_bits")
_VIEW, _SHOWN = "mlflow.sharedViewState.", ("accuracy", "kl_nats_calibrated", "cost")
_ORDERED = ("new_items", "new_labels", "extra_labels", "cost", "left")
_TABLES = ("summary.json", "results.csv", "transitions.csv")
ScoredFit = tuple[dict[str, Any], list[dict[str, float]]]
"""A row of results.csv, and the losses per epoch."""


class SweepRuns:
    def __init__(self, target: TrackingTarget, store: Store) -> None:
        self._client, self._store, self._target = MlflowClient(target.uri), store, target
        if experiment := self._client.get_experiment_by_name(target.experiment):
            if experiment.lifecycle_stage != "active":
                raise PermanentTrackingError(
                    f'The experiment "{target.experiment}" was deleted. Restore it with `mlflow '
                    f"experiments restore -x {experiment.experiment_id}`, or name another in "
                    "tracking.experiment"
                )
            self.experiment, old = experiment.experiment_id, experiment.artifact_location
            if (
                target.is_embedded
                and target.artifact_folder
                and is_elsewhere(old, target.artifact_folder)
            ):
                move_experiment(target.uri, self.experiment, old, target.artifact_folder)
        else:
            place = target.artifact_folder and target.artifact_folder.as_uri()
            self.experiment = self._client.create_experiment(target.experiment, place, _KIND)
        found = self._client.search_runs(
            [self.experiment], f"tags.`{_SWEEP}` = '{store.manifest['id']}'"
        )
        self._parent: str | None = found[0].info.run_id if found else None
        self.fingerprint = found[0].data.tags.get(_DIGEST) if found else None
        self._concluded = False
        if found:
            self._bring_home(found[0].info)

    @property
    def parent_run_id(self) -> str:
        if not self._parent:
            tags, name = (
                {_SWEEP: self._store.manifest["id"]},
                self._store.manifest["config"]["name"],
            )
            run = self._client.create_run(self.experiment, tags=tags, run_name=name).info
            self._bring_home(run)
            self._parent = run.run_id
        return self._parent

    def _bring_home(self, run: Any) -> None:
        """A database that outputs share may place this sweep's files in another of them."""
        if (folder := self._target.artifact_folder) and is_elsewhere(run.artifact_uri, folder):
            move_run(self._target.uri, run.run_id, folder)

    def begin(self) -> None:
        # Tags and not parameters: a sweep may be widened, and parameters cannot change.
        config = pd.json_normalize(self._config).iloc[0]
        tags = [RunTag(_safe(f"config.{key}"), str(value)[:5000]) for key, value in config.items()]
        self._client.log_batch(self.parent_run_id, tags=[*tags, RunTag(_DIGEST, "")])
        self._client.update_run(self.parent_run_id, "RUNNING")
        self._save_view()

    def log_fits(self, fits: Sequence[ScoredFit]) -> None:
        runs, target = {row["key"]: self._run_of(row, epochs) for row, epochs in fits}, self._target
        new = {key: run for key, run in runs.items() if key not in self._children}
        if new and target.is_embedded and target.artifact_folder:
            ids = insert_runs(
                target.uri, self.experiment, target.artifact_folder, [*new.values()], _now()
            )
            for (key, run), number in zip(new.items(), ids, strict=True):
                self._children[key] = (number, run.tags[_DIGEST], True)
        for key, run in runs.items():
            self._log_fit(key, run)

    def _run_of(self, row: dict[str, Any], epochs: list[dict[str, float]]) -> FitRun:
        metrics = [(name, row[name], 0) for name in _METRICS if name in row]
        metrics += [(name, v, step) for step, e in enumerate(epochs, 1) for name, v in e.items()]
        metrics = [(name, float(v), step) for name, v, step in metrics if math.isfinite(v)]
        data = self._store.manifest["data"][row["dataset"].removesuffix(f": {row.get('tag')}")]
        tags = {name: str(row[name]).lower() for name in ("collapsed", "diverged")}
        tags |= {"synthetic": str(data["synthetic"]).lower(), _DIGEST: digest(metrics)}
        return FitRun(
            self._name(row),
            _now() - int(1000 * row["fit_seconds"]),
            tags | {_PARENT: self.parent_run_id, _KEY: row["key"]},
            {name: str(row[name]) for name in _PARAMETERS if row[name] is not None},
            metrics,
        )

    def _log_fit(self, key: str, run: FitRun) -> None:
        number, logged, described = self._children.get(key, (None, None, False))
        if logged == run.tags[_DIGEST]:
            return
        # A new run gets its tags when it is made, and a second write would cost a sixth more.
        tags = [RunTag(*tag) for tag in run.tags.items() if number]
        if not number:
            made = self._client.create_run(self.experiment, run.start_time, run.tags, run.name)
            number = made.info.run_id
        parameters = [Param(*own) for own in run.parameters.items() if not described]
        self._log(number, run.metrics, parameters, tags)
        self._client.set_terminated(number)
        self._children[key] = (number, run.tags[_DIGEST], True)

    @property
    def page(self) -> str:
        """The path in MLflow's UI at which the sweep's fits are listed with their scores."""
        query = "workflowType=machine_learning"
        tags = self._client.get_experiment(self.experiment).tags
        if _VIEW + (view := self._store.manifest["id"]) in tags:
            query += f"&viewStateShareKey={view}"
        return f"/#/experiments/{self.experiment}/runs?{query}"

    def _save_view(self) -> None:
        """Left to itself, the UI folds the fits away and shows no score. Sorting unfolds them."""
        columns = [f"metrics.`{name}`" for name in _SHOWN] + ["params.`k`", "params.`items`"]
        view = {"selectedColumns": columns, "orderByKey": "metrics.`cost`", "orderByAsc": False}
        name = _VIEW + self._store.manifest["id"]
        self._client.set_experiment_tag(self.experiment, name, json.dumps(view))

    def _name(self, row: dict[str, Any]) -> str:
        """With every axis that the sweep has, so that no two fits share one."""
        manifest = self._store.manifest
        training = manifest["config"]["training"].values()
        recipes = manifest["config"]["overrides"] or any(
            isinstance(axis, list) and len(axis) > 1 for axis in training
        )
        parts = [
            *[row["dataset"]] * (len(manifest["data"]) > 1 or isinstance(row.get("tag"), str)),
            *[row["model"]] * (len(manifest["models"]) > 1),
            f"k={row['k']}" if row["k"] else row["policy"],
            *[f"on {row['subset']} items"] * (row["subset"] != "all"),
            f"{row['strategy']} seed {row['seed']}",
            *[f"({row['recipe']})"] * bool(recipes),
        ]
        return " ".join(parts)[-250:]

    def conclude(
        self, studies: list[Study], summary: Summary, fingerprint: str, report: bytes
    ) -> None:
        for study in studies:
            scope = [study.data.name, study.model] if len(studies) > 1 else []
            several = study.uniform_rows.series.nunique() > 1
            for (strategy, recipe), rows in study.uniform_rows.groupby(["strategy", "series"]):
                for measure in _CURVES:
                    curve, name = (
                        curve_over_k(rows, measure),
                        [*scope, strategy, *[recipe] * several],
                    )
                    for bound, side in (("", 0), (" low", -1), (" high", 1)):
                        values = curve["mean"] + (side * curve.margin if side else 0)
                        self._curve([measure + bound, *name], values.dropna().to_dict())
        for search in summary.get("search", {}).get("studies", ()):
            trials = [(n, t) for n, t in enumerate(search["trials"], 1) if t["dev"] is not None]
            scope = ["search", search["dataset"], search["model"]]
            self._curve(
                [*scope, f"dev {search['metric']}"], {n: trial["dev"] for n, trial in trials}
            )
            self._curve([*scope, "cost"], {n: trial["cost"] for n, trial in trials})
            if holdout := search["holdout"]:
                self._curve([*scope, f"holdout {search['metric']}"], {0: holdout["estimate"]})
        for entry in summary["orders"]:
            scope = [entry["dataset"], entry["model"]] if len(studies) > 1 else []
            if order := entry["order"]:
                values = {name: order[name] for name in _ORDERED}
                values |= {f"gain {bound}": value for bound, value in order["gain"].items()}
                for name, value in values.items():
                    self._curve(["order", *scope, f"{entry['budget']:g}", name], {0: value})
        with TemporaryDirectory() as private:
            scratch = Path(private, "files")  # its permissions are copied with it
            Path(scratch, "figures").mkdir(parents=True)
            Path(scratch, "config.json").write_text(json.dumps(self._config, indent=2))
            Path(scratch, "report.html").write_bytes(report)
            pictures = [f"figures/{name}" for name in summary["figures"] if name.endswith(".png")]
            for file in (*_TABLES, *pictures):
                Path(scratch, file).write_bytes(self._store.read(file) or b"")
            self._log_files(scratch)
        answers = [
            " ".join((f"{order['dataset']}, {order['model']}.", order["sentence"], *order["notes"]))
            for order in summary["orders"]
        ] or [
            f"{study['title']}. {answer['question']}: {answer['sentence']}"
            for study in summary["studies"]
            for answer in study["answers"]
        ]
        note = re.sub(r"([\\`*_\[\]<>$|])", r"\\\1", "\n\n".join(answers))[:4900]
        self.end(summary["complete"], note, fingerprint)

    def end(self, complete: bool, note: str = "", fingerprint: str = "") -> None:
        self._client.set_terminated(self.parent_run_id, "FINISHED" if complete else "FAILED")
        self._client.log_batch(
            self.parent_run_id,
            tags=[RunTag("mlflow.note.content", note), RunTag(_DIGEST, fingerprint)],
        )
        self._concluded = True

    def _log_files(self, folder: Path) -> None:
        place = self._client.get_run(self.parent_run_id).info.artifact_uri
        if place.startswith("file:"):
            # A process's clients remember a run's first place, even after it has been moved.
            shutil.copytree(folder, url2pathname(urlparse(place).path), dirs_exist_ok=True)
        else:
            self._client.log_artifacts(self.parent_run_id, str(folder))

    def abandon(self) -> None:
        if self._parent and not self._concluded:
            self._client.set_terminated(self._parent, "KILLED")

    @property
    def _config(self) -> dict[str, Any]:
        """Datasets by name alone: a reading option can list annotators' columns or files."""
        config = self._store.manifest["config"]
        bases = [{key: base[key] for key in base if key != "data"} for base in config["base"]]
        return config | {"data": list(self._store.manifest["data"]), "base": bases}

    @cached_property
    def _children(self) -> dict[str, tuple[str, str | None, bool]]:
        """Key → its run, its metrics' digest if it is whole, and whether it has parameters."""
        children, token = {}, None
        while True:
            query = f"tags.`{_PARENT}` = '{self.parent_run_id}'"
            page = self._client.search_runs([self.experiment], query, page_token=token)
            for run in page:
                state = run.data.tags.get(_DIGEST) if run.info.status == "FINISHED" else None
                children[run.data.tags.get(_KEY)] = (run.info.run_id, state, bool(run.data.params))
            if not (token := page.token):
                return children

    def _curve(self, parts: list[str], points: dict[int, float]) -> None:
        """MLflow only appends, so a curve whose old points changed is logged as a new version."""
        for version in count(1):
            name = _safe("/".join(part.replace("/", "-") for part in parts))[:240]
            name += f" v{version}" * (version > 1)
            old = {
                m.step: m.value for m in self._client.get_metric_history(self.parent_run_id, name)
            }
            if all(math.isclose(points.get(step, math.inf), value) for step, value in old.items()):
                return self._log(
                    self.parent_run_id, [(name, v, s) for s, v in points.items() if s not in old]
                )

    def _log(
        self, run: str, metrics: list[tuple[str, float, int]], parameters: Any = (), tags: Any = ()
    ) -> None:
        entries = [Metric(name, value, _now(), int(step)) for name, value, step in metrics]
        self._client.log_batch(run, entries, parameters, tags)


def _safe(name: str) -> str:
    return re.sub(r"\.{2,}|(?<=/)\.|[^\w\-. /]", "_", name.replace(",", ""))


def _now() -> int:
    return int(time.time() * 1000)
