"""This module builds the tables that a paper needs, as in Kadasi and Singh (2023)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from budgetsweep.learners.fits import Recipe
from budgetsweep.scoring.explanations import lowest_pvi
from budgetsweep.scoring.fit_scores import MEASURES, ORDINAL_MEASURES
from budgetsweep.scoring.seeds import mean_over_seeds
from budgetsweep.scoring.study import ARM_COLUMNS, Study

_SERIES = ["dataset", "model", "recipe", "strategy"]
_SPREAD = "Mean ± standard deviation over seeds."
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After a row's end they are options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True, eq=False)
class PaperTable:
    """A paper table has its numbers for a CSV file, and the same laid out for print.

    Attributes:
        name: The name of its files.
        caption: What it shows.
        values: The numbers, with a column for each kind.
        cells: The table as it is printed.
    """

    name: str
    caption: str
    values: pd.DataFrame
    cells: pd.DataFrame

    def to_latex(self) -> str:
        """Return a `tabular` with the rules of booktabs, in which all text is escaped."""

        def line(cells: Sequence[object]) -> str:
            """Join one row's cells, each on one line."""
            return (
                " & ".join(" ".join(str(cell).split()).translate(_LATEX) for cell in cells) + r" \\"
            )

        is_long = self.cells.map(lambda cell: len(str(cell)) > 60).any()
        columns = "".join("p{5cm}" if long else "l" for long in is_long)
        return "\n".join(
            [
                "% " + " ".join(self.caption.replace("±", "+/-").split()),
                r"% It needs \usepackage{booktabs}.",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                line(list(self.cells)),
                r"\midrule",
                *map(line, self.cells.itertuples(index=False)),
                r"\bottomrule",
                "\\end{tabular}\n",
            ]
        )


def build_paper_tables(studies: Sequence[Study], config: Mapping[str, Any]) -> Iterator[PaperTable]:
    """Build each of the paper's tables that a sweep can give, and one of scores for each measure.

    Args:
        studies: The scored fits of each dataset and model.
        config: The config as the output stores it, which has the settings of any base stage.

    Yields:
        The tables. There are none if no fit is usable.
    """
    studies = [study for study in studies if len(study.compared_rows)]
    if not studies:
        return
    yield _datasets_table(studies)
    yield _hyperparameters_table(studies, config)
    yield _lowest_pvi_table(studies)
    measures = [*MEASURES, *ORDINAL_MEASURES, *studies[0].custom_metrics]
    arms = pd.concat([_summarise_arms(study, measures) for study in studies], ignore_index=True)
    if (curves := arms[arms.k.notna() & (arms.subset == "all")]).size:
        yield _accuracy_range_table(curves)
    for measure in measures:
        if arms[measure].notna().any():
            yield _scores_table(arms[arms[measure].notna()], measure)


def _summarise_arms(study: Study, measures: list[str]) -> pd.DataFrame:
    """Give each arm of a study a row, with each measure's mean and, as "… std", its spread."""
    rows = study.compared_rows
    by_arm = rows.groupby(ARM_COLUMNS, sort=False)
    arms = by_arm.agg(k=("k", "first"), cost=("cost", "mean"), seeds=("seed", "size"))
    arms = arms.join(
        [mean_over_seeds(rows, ARM_COLUMNS, measures), by_arm[measures].std().add_suffix(" std")]
    )
    arms = arms.reset_index().rename(columns={"series": "recipe"})
    return arms.assign(dataset=study.data.title, model=study.model).sort_values(
        "cost", kind="stable"
    )


def _with_spread(means: pd.Series, deviations: pd.Series) -> list[str]:
    """Write cells such as "0.812 ± 0.014". With one seed there is only the mean."""
    return [
        f"{mean:.3f}" if pd.isna(deviation) else f"{mean:.3f} ± {deviation:.3f}"
        for mean, deviation in zip(means, deviations, strict=True)
    ]


def _for_print(
    name: str, caption: str, values: pd.DataFrame, cells: pd.DataFrame, labels: list[str]
) -> PaperTable:
    """Make a table, moving each of the `labels` that is the same in all rows into its caption."""
    constant = [label for label in labels if cells[label].nunique() == 1]
    caption += "".join(f" {label.capitalize()}: {cells[label].iloc[0]}." for label in constant)
    return PaperTable(name, caption, values, cells.drop(columns=constant))


def _scores_table(arms: pd.DataFrame, measure: str) -> PaperTable:
    """Tabulate one measure, in print with a row for each budget and a column for each strategy."""
    values = arms[[*_SERIES, "policy", "k", "subset", "cost", "seeds"]]
    values = values.assign(mean=arms[measure], std=arms[f"{measure} std"])
    budget = ("k = " + values.k.astype("str")).fillna(values.policy)
    budget += (" on " + values.subset + " items").where(values.subset != "all", "")
    cells = values.assign(budget=budget, cell=_with_spread(values["mean"], values["std"]))
    cells = cells.pivot_table(
        "cell", [*_SERIES[:3], "budget"], "strategy", "first", "--", sort=False
    )
    cells = cells.reset_index(allow_duplicates=True)
    return _for_print(f"scores-{measure}", f"{measure}. {_SPREAD}", values, cells, _SERIES[:3])


def _accuracy_range_table(curves: pd.DataFrame) -> PaperTable:
    """Tabulate each curve's lowest and highest accuracy over k, which is the paper's Table 2."""
    records = []
    for names, curve in curves.groupby(_SERIES, sort=False):
        for measure in ("accuracy_at_k", "accuracy"):
            record = dict(zip(_SERIES, names, strict=True)) | {"measure": measure}
            for end, row in (
                ("lowest", curve[measure].idxmin()),
                ("highest", curve[measure].idxmax()),
            ):
                mean, deviation, k = (
                    curve.at[row, name] for name in (measure, f"{measure} std", "k")
                )
                record |= {f"{end}_mean": mean, f"{end}_std": deviation, f"{end}_k": int(k)}
            records.append(record)
    values = pd.DataFrame(records)
    cells = values[[*_SERIES, "measure"]]
    for end in ("lowest", "highest"):
        scores = _with_spread(values[f"{end}_mean"], values[f"{end}_std"])
        cells[f"{end} (k)"] = scores + (" (" + values[f"{end}_k"].astype("str") + ")")
    caption = f"The lowest and highest accuracy over k. {_SPREAD}"
    return _for_print("accuracy-range", caption, values, cells, _SERIES[:3])


def _datasets_table(studies: Sequence[Study]) -> PaperTable:
    """Tabulate the size of each dataset, which is the paper's Table 1."""
    datasets = {data.title: data for data in (one.multi_label_data or one.data for one in studies)}
    values = pd.DataFrame(
        {
            "dataset": title,
            "items": len(data),
            "labels": data.counts.sum(),
            "classes": len(data.outcomes),
            "labels_per_item_mean": data.counts.sum(axis=1).mean(),
            "labels_per_item_std": data.counts.sum(axis=1).std(ddof=1),
        }
        for title, data in datasets.items()
    )
    cells = values.iloc[:, :4]
    cells["labels per item"] = [f"{mean:.1f} ± {std:.1f}" for mean, std in values.to_numpy()[:, 4:]]
    return PaperTable("datasets", "The datasets.", values, cells)


def _hyperparameters_table(studies: Sequence[Study], config: Mapping[str, Any]) -> PaperTable:
    """Tabulate the recipes of the base stages and the fits, which are the paper's Tables 3 to 5."""
    max_length = config.get("training", {}).get("max_length")
    records = []
    for study in studies:
        data = study.multi_label_data or study.data
        stages = [
            ("base", Recipe(**{name: base[name] for name in vars(Recipe()) if name in base}))
            for base in config.get("base", ())
            if data.name in (base["datasets"] or [data.name])
        ]
        stages += [("fit", study.recipes[name]) for name in study.compared_rows.recipe.unique()]
        for stage, recipe in stages:
            record = {"dataset": data.title, "model": study.model, "stage": stage} | vars(recipe)
            if isinstance(max_length, int):
                record["max_length"] = recipe.max_length or max_length
            records.append(record)
    values = pd.DataFrame(records, dtype=object).drop_duplicates().dropna(axis=1, how="all")
    cells = values.fillna("--").map(lambda cell: f"{cell:g}" if isinstance(cell, float) else cell)
    cells = cells.rename(columns=lambda name: name.replace("_", " "))
    caption = "The hyperparameters."
    if any(isinstance(model, dict) and not model.get("path") for model in config.get("models", ())):
        caption += " A learner with a fit of its own is given these, and may ignore them."
    return _for_print("hyperparameters", caption, values, cells, ["dataset", "stage"])


def _lowest_pvi_table(studies: Sequence[Study]) -> PaperTable:
    """Tabulate each study's ten test items with the lowest PVI, which is the paper's Table 6."""
    records = []
    for study in studies:
        data = study.data
        for item in lowest_pvi(study).itertuples():
            counts = zip(data.classes, data.counts[item.row], strict=True)
            records.append(
                {"dataset": data.title, "model": study.model, "item": data.ids[item.row]}
                | {"strategy": item.strategy, "policy": item.policy}
                | {"text": " / ".join(column[item.row] for column in data.texts.values())}
                | {"labels": ", ".join(f"{name}: {count}" for name, count in counts if count)}
                | {"predicted": data.classes[item.predicted], "pvi_bits": item.pvi_bits}
            )
    values = pd.DataFrame(records)
    cells = values.drop(columns=["item", "policy", "pvi_bits"])
    cells["PVI (bits)"] = values.pvi_bits.map("{:.2f}".format)
    caption = "The test items with the lowest PVI, at the most expensive budget."
    return _for_print("lowest-pvi", caption, values, cells, ["dataset", "model", "strategy"])
