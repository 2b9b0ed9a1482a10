"""`dataset` gives every item of a campaign its best label, and estimates the classes' shares."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.campaign.answering import answer_table, corrected_machine_table
from budgetsweep.campaign.folder import require_campaign
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.campaign.machines import count_missing_machine_labels
from budgetsweep.campaign.model import campaign_probe
from budgetsweep.campaign.opening import offer_pool
from budgetsweep.campaign.storage import read_log
from budgetsweep.console import show_progress_messages
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Split
from budgetsweep.data.texts import near_copy_keys
from budgetsweep.errors import InputError
from budgetsweep.estimates import Estimate
from budgetsweep.learners.correction import MachineLabelCorrection
from budgetsweep.learners.sample_weights import predict_out_of_sample
from budgetsweep.models.predicting import text_column_names
from budgetsweep.orders.machine_evidence import (
    MIN_ITEMS_WITH_BOTH_LABELS,
    count_items_with_both,
    sample_machine_only_rows,
)
from budgetsweep.orders.phrases import WARNING_PREFIX
from budgetsweep.scoring.metrics import label_shares
from budgetsweep.scoring.shares import estimate_shares
from budgetsweep.scoring.wording import PrintableAnswer, format_count, join_with_and

_FEWEST_RANDOM_ITEMS = 50
_FULL_COVERAGE = 0.95
"""A machine sharpens the shares only if it has labelled this share of the items. The ones that it
was given may otherwise be unlike the rest."""
_SOURCE_PHRASES = {"people": "people", "machine": "the corrected machine", "model": "a model"}


@dataclass(frozen=True, eq=False)
class LabelledSet(PrintableAnswer):
    """The outcome of `dataset`. Print it for the sentence.

    Attributes:
        table: A row per item, with `id`, the texts, `label`, a column `p_<class>` for each class,
            `source` and `human_labels`.
        shares: For each class or tag, its share of the labels that people would give to all items.
        sources: The number of rows whose `source` is "people", "machine" and "model".
        sentence: Where the labels come from.
        notes: What the shares rest on.
    """

    table: pd.DataFrame
    shares: dict[str, Estimate]
    sources: dict[str, int]
    sentence: str
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return what `dataset --json` prints, which is all but the table."""
        shares = {name: asdict(share) for name, share in self.shares.items()}
        words = {"sentence": self.sentence, "notes": self.notes}
        return {"items": len(self.table), "shares": shares, "sources": self.sources} | words


def dataset(
    campaign: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    pool: Any = None,
    accept: bool = False,
) -> LabelledSet:
    """Give every item of a campaign its best label, and estimate the classes' shares.

    An item that people labelled gets their majority. Any other gets the corrected machine's label
    if it has one and that does better on the pilot than a linear classifier on the labels so far,
    and otherwise that classifier's. Nothing is bought, and the campaign is not changed.

    Args:
        campaign: The campaign's folder.
        output: A new file to write the items to.
        pool: Items in place of the campaign's pool, such as the same with a machine's column.
        accept: Whether to take a pool that is clearly unlike the pilot.

    Returns:
        The items with their labels, and the shares.

    Raises:
        InputError: If under 50 random items have a person's label, or `output` exists.

    Examples:
        >>> import budgetsweep as bs
        >>> _ = bs.advise("pilot.csv", 100, pool="pool.csv", model="encoder", output="job")
        >>> finished = bs.dataset("job")
        >>> finished.sources, list(finished.shares)
        ({'people': 300, 'machine': 0, 'model': 1700}, ['bike', 'broom', 'pen'])
    """
    show_progress_messages()
    if output is not None:
        folders.refuse_existing(Path(output))
    log = read_log(require_campaign(campaign))
    offer_pool(log, pool, {"accept": accept})
    labelled = log.labelled()
    sample = np.flatnonzero(~labelled.is_chosen)
    if len(sample) < _FEWEST_RANDOM_ITEMS:
        raise InputError(
            f"People have labelled {len(sample)} random items, and any other label is checked "
            f"against at least {_FEWEST_RANDOM_ITEMS}. Have the pilot labelled first."
        )
    data, original_of = every_item(log, labelled)
    distinct_rows, position_in_distinct = np.unique(original_of, return_inverse=True)
    distinct = data.take(distinct_rows)

    table, log_probs = _predict_all(log, labelled, distinct, sample)
    _fill_in_people(table, labelled)
    is_other = ~np.isin(np.arange(len(distinct)), sample)
    columns = slice(1, None, 2) if data.tags else slice(None)
    shares = estimate_shares(
        label_shares(labelled.reference[sample], data.questions)[:, columns],
        np.exp(log_probs[sample][:, columns]),
        np.exp(log_probs[is_other][:, columns]),
        Split(labelled).groups[sample],
    )

    texts = dict(zip(text_column_names(data.texts), data.texts.values(), strict=True))
    table = table.iloc[position_in_distinct].reset_index(drop=True)
    table = pd.concat([pd.DataFrame({"id": data.ids} | texts), table], axis=1)
    if output is not None:
        folders.write_new_table([table], Path(output))
    finished = _describe(
        table, dict(zip(data.outcomes, shares, strict=True)), len(sample), distinct
    )
    if finished.sources["model"] and (missing := count_missing_machine_labels(log)):
        warning = f"The order's machine has yet to label {format_count(missing, 'item')}."
        finished.notes.insert(0, f"{WARNING_PREFIX}{warning} Get those, and run this again.")
    return finished


def every_item(log: CampaignLog, labelled: Annotations) -> tuple[Annotations, np.ndarray]:
    """Gather all the items that a campaign was given, the pool's copies of a text included.

    Args:
        log: The campaign's log.
        labelled: The items that people have labelled, from `log.labelled`.

    Returns:
        The labelled items in that order, followed by all others. Then for each,
        its own position, or for a copy that of the item which stands for it.
    """
    items = log.items
    rest = items.take(
        [row for row, name in enumerate(items.ids) if not labelled.labels_by_id[name]]
    )
    data = labelled.followed_by(rest.without_human_labels())
    original_of = np.arange(len(data))
    if copies := log.current_copies:
        row_of = {key: row for row, key in reversed(list(enumerate(near_copy_keys(data))))}
        keys = enumerate(near_copy_keys(copies), len(data))
        original_of = np.append(original_of, [row_of.setdefault(key, row) for row, key in keys])
        data = data.followed_by(copies)
    return data, original_of


def _predict_all(
    log: CampaignLog, labelled: Annotations, data: Annotations, sample: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Label all items without people's labels on them, by the corrected machine or by a probe.

    Args:
        log: The campaign's log.
        labelled: The items that people have labelled.
        data: Those, followed by all others.
        sample: The rows of the labelled items that were drawn at random.

    Returns:
        The table of `answer_table` with each row's `source`. Then one source's log-probabilities
        for all items, from which to estimate shares. Those of `sample` are made without their
        labels.
    """
    rows, advice = np.arange(len(data)), log.latest_order and log.latest_order.advice
    is_trainable = Split(data).trainable
    correction = machine_targets = None
    if data.machine and count_items_with_both(labelled, data.machine.name) >= (
        MIN_ITEMS_WITH_BOTH_LABELS
    ):
        correction = MachineLabelCorrection(data, sample[is_trainable[sample]])
        if advice and advice.uses_machine:
            machine_targets = correction.targets(data.machine)
            machine_targets[~(is_trainable & np.isin(rows, sample_machine_only_rows(data)))] = 0
    is_covered = bool(data.machine and data.machine.known[len(labelled) :].all())
    is_settled = correction and is_covered and advice and advice.uses_machine_alone
    if is_settled or len(data) == len(labelled):
        # No item can get the probe's label, so the pool need not be encoded.
        probe, machine_targets = campaign_probe(log, labelled), None
    else:
        probe = campaign_probe(log, data)
    log_probs = np.zeros(data.tallies.shape)
    scored = np.arange(len(probe.data))
    counts = np.where(is_trainable[scored, None], probe.data.tallies, 0)
    log_probs[scored] = predict_out_of_sample(probe, scored, counts, machine_targets)
    table = answer_table(log_probs, labelled.take(sample), log_probs[sample]).assign(source="model")
    if not (correction and data.machine):
        return table, log_probs

    machine_log_probs = correction.log_probabilities(data.machine)
    machine_log_probs[correction.rows] = correction.held_out_log_probs
    compared = sample[data.machine.known[sample]]
    human = label_shares(data.reference[compared], data.questions)
    machine_error, probe_error = (
        ((np.exp(source[compared]) - human) ** 2).sum() for source in (machine_log_probs, log_probs)
    )
    if machine_error > probe_error and not (advice and advice.uses_machine_alone):
        return table, log_probs
    corrected = corrected_machine_table(labelled, data).assign(source="machine")
    table.loc[data.machine.known] = corrected[data.machine.known]
    coverage = min(data.machine.known.mean(), data.machine.known[sample].mean())
    return table, machine_log_probs if is_settled or coverage >= _FULL_COVERAGE else log_probs


def _fill_in_people(table: pd.DataFrame, labelled: Annotations) -> None:
    """Give the table's first rows, which are the labelled items, people's majority and shares.

    Where people tie, the prediction that the row had decides.
    """
    rows = np.arange(len(labelled))
    columns = [f"p_{name}" for name in labelled.outcomes]
    shares, predicted = label_shares(labelled.tallies, labelled.questions), table.loc[rows, columns]
    names = np.array(labelled.outcomes, dtype=object)
    if labelled.tags:
        shares = shares[:, 1::2]
        is_given = (shares > 0.5) | ((shares == 0.5) & (predicted.to_numpy(float) >= 0.5))
        table.loc[rows, "label"] = ["; ".join(names[ticks]) for ticks in is_given]
    else:
        is_top = shares == shares.max(axis=1, keepdims=True)
        table.loc[rows, "label"] = names[(is_top + predicted.to_numpy(float) / 2).argmax(axis=1)]
    table.loc[rows, columns] = shares.round(6)
    table.loc[rows, "source"] = "people"
    table["human_labels"] = np.pad(labelled.counts.sum(axis=1), (0, len(table) - len(rows)))


def _describe(
    table: pd.DataFrame, shares: dict[str, Estimate], sample_items: int, distinct: Annotations
) -> LabelledSet:
    """Put the finished table together with the shares, a sentence and notes."""
    sources = {source: int((table["source"] == source).sum()) for source in _SOURCE_PHRASES}
    parts = [f"{count:,} from {_SOURCE_PHRASES[name]}" for name, count in sources.items() if count]
    sentence = f"All {len(table):,} items have a label: {join_with_and(parts)}."
    notes = [
        "Each share estimates how often people would give that class, with its 95% interval. It "
        f"rests on their labels for {sample_items:,} random items, so it holds even if the other "
        "labels are biased. A count of the column `label` would have that bias."
    ]
    if copies := len(table) - len(distinct):
        notes.append(f"Copies of a text share its label, and count once in the shares: {copies:,}.")
    if sources["model"]:
        notes.append("The model is a linear classifier. One from `export` may do a little better.")
    return LabelledSet(table, shares, sources, sentence, notes)
