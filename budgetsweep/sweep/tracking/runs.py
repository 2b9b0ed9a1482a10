"""What a sweep looks like in MLflow: a parent run, and a child run per fit.

Every write can be repeated: runs are found by their tags before any is created.
"""

import json
import math
import re
import time
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from budgetsweep.analysis.fit_scores import MEASURES
from budgetsweep.analysis.study import Study
from budgetsweep.hashing import digest
from budgetsweep.sweep.storage.store import Store
from budgetsweep.sweep.tracking.mirror import Target
from budgetsweep.training.fits import Recipe

_SWEEP, _KEY, _DIGEST = "budgetsweep.sweep", "budgetsweep.key", "budgetsweep.digest"
_KIND = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on LLM traces
_PARENT = "mlflow.parentRunId"
_PARAMETERS = ("dataset", "model", "strategy", "seed", "policy", "k", "items", *vars(Recipe()))
_METRICS = (*MEASURES, "labels", "cost", "tie_rate", "temperature", "fit_seconds")
_CURVES = ("accuracy", "accuracy_at_k", "kl_nats", "kl_nats_calibrated", "v_information_bits")
_ORDERED = ("new_items", "new_labels", "extra_labels", "cost", "left")
_TABLES = ("summary.json", "results.csv", "transitions.csv", "report.html")


class Runs:
    def __init__(self, target: Target, store: Store) -> None:
        self._client, self._store = MlflowClient(target.uri), store
        if experiment := self._client.get_experiment_by_name(target.experiment):
            self.experiment = experiment.experiment_id
        else:
            place = target.artifacts and target.artifacts.as_uri()
            self.experiment = self._client.create_experiment(target.experiment, place, _KIND)
        found = self._client.search_runs(
            [self.experiment], f"tags.`{_SWEEP}` = '{store.manifest['id']}'"
        )
        self._parent: str | None = found[0].info.run_id if found else None
        self.fingerprint = found[0].data.tags.get(_DIGEST) if found else None
        self._concluded = False

    @property
    def parent(self) -> str:
        if not self._parent:
            tags, name = (
                {_SWEEP: self._store.manifest["id"]},
                self._store.manifest["config"]["name"],
            )
            self._parent = self._client.create_run(
                self.experiment, tags=tags, run_name=name
            ).info.run_id
        return self._parent

    def begin(self) -> None:
        # Tags and not parameters: a sweep may be widened, and parameters cannot change.
        config = pd.json_normalize(self._config).iloc[0]
        tags = [RunTag(_safe(f"config.{key}"), str(value)[:5000]) for key, value in config.items()]
        self._client.log_batch(self.parent, tags=[*tags, RunTag(_DIGEST, "")])
        self._client.update_run(self.parent, "RUNNING")

    def log_fit(self, row: dict[str, Any], epochs: list[dict[str, float]]) -> None:
        metrics = [(name, row[name], 0) for name in _METRICS if name in row]
        metrics += [(name, v, step) for step, e in enumerate(epochs, 1) for name, v in e.items()]
        metrics = [
            (name, float(value), step) for name, value, step in metrics if math.isfinite(value)
        ]
        state = digest(metrics)
        run, logged, described = self._children.get(row["key"], (None, None, False))
        if logged == state:
            return
        synthetic = self._store.manifest["data"][row["dataset"]]["synthetic"]
        tags = {name: str(row[name]).lower() for name in ("collapsed", "diverged")}
        tags |= {"synthetic": str(synthetic).lower(), _DIGEST: state}
        if not run:
            budget = f"k={row['k']}" if row["k"] else row["policy"]
            run = self._client.create_run(
                self.experiment,
                start_time=_now() - int(1000 * row["fit_seconds"]),
                tags=tags | {_PARENT: self.parent, _KEY: row["key"]},
                run_name=f"{budget} {row['strategy']} seed {row['seed']}",
            ).info.run_id
            tags = {}  # a second write of them would cost a sixth of the run's time
        parameters = [Param(name, str(row[name])) for name in _PARAMETERS if row[name] is not None]
        self._log(
            run, metrics, [] if described else parameters, [RunTag(*tag) for tag in tags.items()]
        )
        self._client.set_terminated(run)
        self._children[row["key"]] = (run, state, True)

    def conclude(self, studies: list[Study], summary: dict[str, Any], fingerprint: str) -> None:
        for study in studies:
            scope = [study.data.name, study.model] if len(studies) > 1 else []
            several = study.uniform.series.nunique() > 1
            for (strategy, recipe), rows in study.uniform.groupby(["strategy", "series"]):
                for measure, curve in rows.groupby("k")[list(_CURVES)].mean().items():
                    self._curve(
                        [measure, *scope, strategy, *[recipe] * several], curve.dropna().to_dict()
                    )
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
        with TemporaryDirectory() as scratch:
            Path(scratch, "figures").mkdir()
            Path(scratch, "config.json").write_text(json.dumps(self._config, indent=2))
            pictures = [f"figures/{name}" for name in summary["figures"] if name.endswith(".png")]
            for name in (*_TABLES, *pictures):
                Path(scratch, name).write_bytes(self._store.read(name) or b"")
            self._client.log_artifacts(self.parent, scratch)
        answers = [
            " ".join((f"{order['dataset']}, {order['model']}.", order["sentence"], *order["notes"]))
            for order in summary["orders"]
        ] or [
            f"{study['title']}. {answer['question']}: {answer['sentence']}"
            for study in summary["studies"]
            for answer in study["answers"]
        ]
        note = re.sub(r"([\\`*_\[\]<>$|])", r"\\\1", "\n\n".join(answers))[:4900]
        self._client.set_terminated(self.parent, "FINISHED" if summary["complete"] else "FAILED")
        self._client.log_batch(
            self.parent, tags=[RunTag("mlflow.note.content", note), RunTag(_DIGEST, fingerprint)]
        )
        self._concluded = True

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
            query = f"tags.`{_PARENT}` = '{self.parent}'"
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
            old = {m.step: m.value for m in self._client.get_metric_history(self.parent, name)}
            if all(math.isclose(points.get(step, math.inf), value) for step, value in old.items()):
                return self._log(
                    self.parent, [(name, v, s) for s, v in points.items() if s not in old]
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
