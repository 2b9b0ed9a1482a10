"""This module draws a stored sweep's figures again, for a user who wants to change them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from budgetsweep.errors import InputError
from budgetsweep.report import curves, maps
from budgetsweep.report.chapter import draw_chapter
from budgetsweep.report.drawing import Picture
from budgetsweep.scoring.fit_scores import MEASURES
from budgetsweep.scoring.maps import compute_maps
from budgetsweep.scoring.study import Study
from budgetsweep.store.records import Summary
from budgetsweep.store.store import Store
from budgetsweep.sweep.concluding import analyse
from budgetsweep.sweep.studies import load_studies


class SweepPlots:
    """Making a sweep's plots scores its stored fits again, once for all figures.

    Args:
        store: The output.
        summary: Its summary.
    """

    def __init__(self, store: Store, summary: Summary) -> None:
        self._scorer, self._studies = load_studies(store, summary)

    @cached_property
    def report_figures(self) -> dict[str, Figure]:
        """The report's figures by name, with the dataset and the model if there are several."""
        studies, costs = self._studies, self._scorer.plan.settings.costs
        figures = {}
        for study, conclusions in zip(studies, analyse(self._scorer, studies), strict=True):
            prefix = f"{study.data.name}/{study.model}/" if len(studies) > 1 else ""
            for picture in draw_chapter(study, conclusions, costs).pictures:
                figures[prefix + picture.name] = _figure_of(picture)
        return figures | {one.name: _figure_of(one) for one in curves.draw_model_overlays(studies)}

    def curves(self, measure: str, dataset: str | None, which: dict[str, Any]) -> Figure:
        """Draw a measure against k, with a curve for each model, strategy and recipe.

        Args:
            measure: A column of test scores.
            dataset: The dataset's name, if there are several.
            which: The `model`, `strategy` and `recipe` to keep, each one value, a list or None.

        Returns:
            The figure.

        Raises:
            InputError: If a name is unknown, or there is no curve.
        """
        studies = _choose(self._studies, "dataset", dataset)
        measures = dict.fromkeys([*MEASURES, *studies[0].metrics, *studies[0].custom_metrics])
        if measure not in measures:
            raise InputError(f"Choose metric= from {', '.join(map(repr, measures))}.")
        rows = curves.curve_rows(studies)
        if rows.empty:
            raise InputError("A curve needs finished fits at a fixed k on all items: see sweep.k.")
        for name, wanted in which.items():
            column = rows.series if name == "recipe" else rows[name]
            values = [wanted] if isinstance(wanted, str) else wanted or column.unique()
            if not set(values) <= set(column):
                raise InputError(f"Choose {name}= from {', '.join(map(repr, column.unique()))}.")
            rows = rows[column.isin(values)]
        return _figure_of(curves.draw_overlay(studies[0], rows, [measure]))

    def data_maps(
        self, dataset: str | None, model: str | None, k: Sequence[int], which: dict[str, Any]
    ) -> Figure:
        """Draw the data maps of one way of training under one seed.

        Args:
            dataset: The dataset's name, if there are several.
            model: The model's name, if there are several.
            k: The numbers of labels per item to show, or none for the report's three budgets.
            which: The `strategy`, `recipe` and `seed`, with None for the report's.

        Returns:
            The figure.

        Raises:
            InputError: If a name is unknown or needed, or there is no such map.
        """
        [study] = _choose(_choose(self._studies, "dataset", dataset), "model", model)
        analysis = self._scorer.plan.settings.analysis
        data_maps = compute_maps(study, analysis.ambiguous_percentile, analysis.easy_confidence)
        mapped = study.table.loc[sorted(data_maps.regions)]
        if mapped.empty or study.compared_rows.empty:
            raise InputError("This model has no data maps. They need training.epochs of 2 or more.")
        which = {name: value for name, value in which.items() if value is not None}
        for name, value in [*which.items(), *(("k", one) for one in k)]:
            choices = mapped[name].dropna().unique().tolist()
            if value not in choices:
                raise InputError(f"Choose {name}= from {', '.join(map(repr, choices))}.")
        fits = maps.select_map_fits(study, data_maps, k, **which)
        if fits.empty:
            raise InputError("No fit has all of those values. `result.cartography` lists the maps.")
        return _figure_of(maps.draw_data_maps(study, data_maps, fits))


def _choose(studies: list[Study], kind: str, name: str | None) -> list[Study]:
    """Keep the studies of one "dataset" or "model", whose name is needed if there are several."""
    names = [study.data.name if kind == "dataset" else study.model for study in studies]
    if name not in names and (name is not None or len(set(names)) > 1):
        raise InputError(f"Choose {kind}= from {', '.join(map(repr, dict.fromkeys(names)))}.")
    return [study for study, own in zip(studies, names, strict=True) if name in (None, own)]


def _figure_of(picture: Picture) -> Figure:
    """Return the figure of a picture that has been drawn and not rendered."""
    assert picture.figure
    return picture.figure
