"""This module scores fits on the user's own metrics, and keeps those scores in the output.

The functions run in the driver and are stored nowhere. So that a report can be built again without
them, each test item's score is.
"""

import io
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from budgetsweep.hashing import digest
from budgetsweep.scoring.custom import Metric
from budgetsweep.scoring.metric_types import mean_of_known
from budgetsweep.store.store import Store

SCORES_FILE = "custom_scores.npz"


class CustomScores:
    """Custom scores come from the metrics' functions, or without those from the output.

    Args:
        metrics: The user's metrics.
        store: The output.
    """

    def __init__(self, metrics: Sequence[Metric], store: Store) -> None:
        self.metrics = metrics
        self._store = store
        self._computed: dict[str, np.ndarray] = {}

    def add_to(
        self, per_item: dict[str, np.ndarray], reference: np.ndarray, identity: Sequence[object]
    ) -> dict[str, float]:
        """Give one model's results on its test items a column for each metric.

        Args:
            per_item: Those results, which are changed in place. They are empty if it diverged.
            reference: All of people's labels, all items × classes.
            identity: Values that tell this model's predictions from all others in the output.

        Returns:
            The mean on each metric. It is NaN where there is neither a function nor a stored score.
        """
        if not per_item:
            return {metric.name: np.nan for metric in self.metrics}
        for metric in self.metrics:
            key = digest(metric.name, identity)
            if metric.function:
                counts = reference[per_item["row"]]
                scores = self._computed[key] = metric.item_scores(counts, per_item["log_probs"])
            else:
                scores = self._stored.get(key, np.full(len(per_item["row"]), np.nan))
            per_item[metric.name] = scores
        return {metric.name: mean_of_known(per_item[metric.name]) for metric in self.metrics}

    def save(self) -> None:
        """Replace the output's scores by those that the functions have given, if there are any."""
        if self._computed:
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **self._computed)
            self._store.write(SCORES_FILE, buffer.getvalue())

    def discard_stored(self) -> None:
        """Delete the output's scores before a run, whose data or functions may differ."""
        if self.metrics:
            self._store.delete(SCORES_FILE)

    @cached_property
    def _stored(self) -> dict[str, np.ndarray]:
        """The scores that the last finished run stored."""
        content = self._store.read(SCORES_FILE)
        return dict(np.load(io.BytesIO(content))) if content else {}
