"""`Campaign` is the folder of `advise -o`, with a method for each command."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from budgetsweep import folders
from budgetsweep.campaign.advising import Model, advise, model_paths
from budgetsweep.campaign.dataset import LabelledSet, dataset
from budgetsweep.campaign.entries import ExportRecord, Review
from budgetsweep.campaign.exporting import export_campaign
from budgetsweep.campaign.folder import PAGE_FILE, Place, require_campaign
from budgetsweep.campaign.label_results import LabelResult
from budgetsweep.campaign.labelling import label
from budgetsweep.campaign.migrations import refuse_unmigrated_rounds
from budgetsweep.campaign.model import campaign_probe
from budgetsweep.campaign.receipt import make_receipt
from budgetsweep.campaign.receiving import ReceiveResult, chosen_mode, receive, undo_delivery
from budgetsweep.campaign.reviewing import doubtful_labels
from budgetsweep.campaign.rounds import RoundList, next_round
from budgetsweep.campaign.storage import open_campaign, read_log
from budgetsweep.campaign.sweep_config import write_campaign_sweep
from budgetsweep.console import show_progress_messages
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.learners.devices import using_device
from budgetsweep.models.exporting import ExportedModel
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.receipt import Receipt
from budgetsweep.orders.request import MODEL_LIMITS

logger = logging.getLogger(__name__)


class Campaign:
    """A labelling job, from its order to its model.

    Args:
        folder: The folder that `start`, `advise` or `migrate` made.

    Raises:
        InputError: If the folder holds no campaign.

    Examples:
        >>> import budgetsweep as bs
        >>> terms = {"pool": "pool.csv", "label_cost": 0.1, "tolerance": 0, "model": "encoder"}
        >>> _ = bs.advise("pilot.csv", 100, output="job", **terms)
        >>> job = bs.Campaign("job")
        >>> wanted = job.next(20).table
        >>> print(job.receive(wanted.assign(label="pen")))
        Took in 20 labels. None is outstanding.
        >>> job.status().left
        98.0
    """

    def __init__(self, folder: Place) -> None:
        show_progress_messages()
        self.folder = require_campaign(folder)

    def __fspath__(self) -> str:
        """Return the folder's path, so that a campaign can be passed wherever its folder can."""
        return os.fspath(self.folder)

    def advise(self, budget: float | None = None, **options: Any) -> Advice:
        """Ask what to buy with the money that is left, or add an order for new money.

        Args:
            budget: New money, for which an order is stored and order.json and report.html are
                rewritten. Without it or `detect`, nothing is stored, except for the first order
                after the pilot of `start`.
            **options: Those of `budgetsweep.advise`, which replace the last order's.

        Returns:
            The answer: what to buy, and the score to expect from it.
        """
        return advise(self.folder, budget, **options)

    def next(self, budget: int | None = None, **options: Any) -> RoundList:
        """List the items that should get labels now, and record that round in the campaign.

        Args:
            budget: The most labels (not money) to buy now. By default, a round has about a third as
                many training labels as are owned, within the order's money.
            **options: Those of `budgetsweep.next_round`.

        Returns:
            The list to send out, with its cost and the money that is left.

        Raises:
            InputError: If no label of the last round has come yet, or the options do not fit.
        """
        return next_round(self.folder, budget, **options)

    def receive(
        self,
        *files: Any,
        accept: bool = False,
        add: bool = False,
        replace: bool = False,
        undo: bool | int = False,
        **reading: Any,
    ) -> ReceiveResult:
        """Check the labels that came back and take in those that pass, or take a delivery back.

        Args:
            *files: Paths or DataFrames, or the numbers of held deliveries. Without any, `accept`
                takes the one that is held, `exclude` and `classes` change the campaign, and
                otherwise the answers are fetched from Label Studio.
            accept: Whether to take a delivery in even if it fails a check.
            add: Says that labels without names are further answers on their items.
            replace: Says that they take the place of those that their items have in this round.
            undo: The number of a delivery to take back, or True for the last.
            **reading: Reading options, which are added to those of the pilot.

        Returns:
            What was taken in, held or taken back, and why.

        Raises:
            InputError: If a file cannot be read, or could be either new or sent again. The message
                then shows what `add` and `replace` would each do.
        """
        sources: list[Any] = []
        for entry in files:
            sources += entry if isinstance(entry, list | tuple) else [entry]
        if undo is not False and undo is not None:
            if sources or accept or add or replace or reading:
                raise InputError("--undo takes a delivery's number, and no file or other option.")
            return undo_delivery(self.folder, None if undo is True else undo)
        return receive(self.folder, sources, accept, chosen_mode(add, replace), reading)

    def label(
        self, llm: str, url: str, price: Sequence[float] | str, **options: Any
    ) -> LabelResult:
        """Get labels from a language model.

        Args:
            llm: The model's name on the server.
            url: The base address of a server that speaks OpenAI's chat protocol.
            price: The prices of a million input tokens and of a million output tokens.
            **options: Those of `budgetsweep.label`, such as `dry_run` and `texts`.

        Returns:
            How many items got a label, and what that cost.
        """
        return label(self.folder, llm, url, price, **options)

    def dataset(self, output: Place | None = None, **options: Any) -> LabelledSet:
        """Give every item its best label, and estimate the classes' shares.

        Args:
            output: A new file to write the items to.
            **options: Those of `budgetsweep.dataset`.

        Returns:
            The items with their labels and each label's source, and the shares.
        """
        return dataset(self.folder, output, **options)

    def status(self) -> Receipt:
        """Work out where the money is and what the labels gained, and write that as report.html.

        Any earlier report.html in the campaign's folder is replaced. The gain is measured by
        cross-validating a linear classifier with and without the delivered labels.

        Returns:
            The receipt: the money spent, outstanding and left, and the gain promised and realised.
        """
        from budgetsweep.report.receipt import render_receipt_page  # Matplotlib is slow to import.

        log = read_log(self.folder)
        refuse_unmigrated_rounds(log, self.folder)
        receipt = make_receipt(log)
        advice = log.latest_order.advice if log.latest_order else None
        try:
            folders.write_files(self.folder, {PAGE_FILE: render_receipt_page(receipt, advice)})
        except InputError:
            logger.warning(
                "%s cannot be written, so its %s is not up to date.", self.folder, PAGE_FILE
            )
        return receipt

    def export(
        self,
        output: Place,
        *,
        model: Model | Sequence[Model] | None = None,
        minutes: float | None = None,
        max_megabytes: float | None = None,
        max_milliseconds: float | None = None,
        pool: Any = None,
        accept: bool = False,
        force: bool = False,
        onnx: bool = False,
        device: str | None = None,
    ) -> ExportedModel:
        """Train the campaign's model on the labels so far, and save it as a Hugging Face model.

        Unless one encoder was named or a sweep has chosen, it first compares encoders again, and a
        better one becomes the campaign's. If the order uses a machine, its corrected labels are
        trained on too.

        The campaign records the model's scores, and its report.html is rewritten to show them. If
        ordered labels have come and the encoder is the campaign's, the model is also trained
        without those labels, which measures their gain for `status`.

        Args:
            output: A new or empty folder.
            model: An encoder to train this once in place of the campaign's, as a Hub name or a
                folder, or several to choose among.
            minutes: The time that trying other encoders, and training one of them, may add. The
                default is 60, and 0 tries none.
            max_megabytes: The largest that this model's files may be.
            max_milliseconds: The longest that it may take for a text on this machine, in batches.
            pool: Further items with a machine's labels, which are corrected against people's and
                trained on too. The campaign does not keep them.
            accept: Whether to train on a pool that is clearly unlike the pilot.
            force: Whether to replace an earlier export in that folder.
            onnx: Whether to write model.onnx too.
            device: "cpu", "cuda" or a card such as "cuda:1". The default is a GPU if there is one.

        Returns:
            The model's folder and its scores.

        Raises:
            InputError: If the folder holds files that may not be replaced, or the pool is unlike
                the pilot and is not accepted.
        """
        limits = dict(zip(MODEL_LIMITS, (max_megabytes, max_milliseconds, minutes), strict=True))
        with using_device(device):
            exported, record = export_campaign(
                self.folder,
                Path(output),
                models=model_paths(model),
                limits={name: value for name, value in limits.items() if value is not None},
                pool=pool,
                accept=accept,
                force=force,
                onnx=onnx,
            )
            self._record_export(record)
        return exported

    def review(self, output: Place | None = None) -> pd.DataFrame:
        """List the labels that are probably wrong, worst first. `receive` takes the corrections.

        The list is recorded in the campaign as its latest review. It has the items whose majority
        label is wrong with a probability of a third or more, and at twice the odds of a typical
        label of its class, apart from test items and items that were reviewed before.

        Args:
            output: A new file to write the list to.

        Returns:
            A row per item, with `id`, the texts, `label`, `suggested` and `chance_wrong`.

        Raises:
            InputError: If `output` exists.
        """
        if output is not None:
            folders.refuse_existing(Path(output))
        with open_campaign(self.folder, to_change=True) as transaction:
            log = transaction.log
            table = doubtful_labels(campaign_probe(log, log.require_labelled()))
            table = table[~table.id.isin(list(log.replay.corrections))]
            answers = map(int, table.pop("answer"))
            log.reviews.append(Review(dict(zip(table.id, answers, strict=True)), list(log.classes)))
            transaction.commit(log)
        if output is not None:
            folders.write_new_table([table], Path(output))
        return table.reset_index(drop=True)

    def init(
        self,
        output: Place = "cluster.yaml",
        *,
        model: Model | Sequence[Model] | None = None,
        force: bool = False,
        **purchase: Any,
    ) -> Path:
        """Write the config of a sweep that looks for a better model for this campaign.

        A sweep is the set of fine-tunes that `budgetsweep run` trains. This one races encoders and
        recipes on the campaign's labels, and its winner becomes the campaign's model. It also gives
        an order for the money that is left.

        Args:
            output: The YAML file to write.
            model: The encoders to race. The default is the campaign's, and the others that it could
                have chosen.
            force: Whether to replace the file if it exists.
            **purchase: Values to use in place of the order's, such as `label_cost` or `budgets`.

        Returns:
            The config's path.

        Raises:
            InputError: If the file exists and `force` is not set.
        """
        write_campaign_sweep(self.folder, Path(output), force, model_paths(model), purchase)
        return Path(output)

    def _record_export(self, record: ExportRecord) -> None:
        """Store what an export measured and rewrite report.html, or log a warning if that fails.

        Args:
            record: The model's scores, and a hash of the labels that it learnt from.
        """
        # The model is saved by now, so a campaign that cannot be written to must not fail it.
        try:
            with open_campaign(self.folder, to_change=True) as transaction:
                transaction.log.exports.append(record)
                transaction.commit(transaction.log)
            self.status()
        except (BudgetsweepError, OSError) as error:
            logger.warning(
                "The model is saved, but the campaign's page will not show it: %s", error
            )
