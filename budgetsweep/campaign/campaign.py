"""`Campaign`: the folder of `advise -o`, with a method for each command."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from budgetsweep import folders
from budgetsweep.budgets.worth import UNKNOWN_NOISE_SHARE, worth
from budgetsweep.campaign.advising import PAGE_FILE, advise
from budgetsweep.campaign.checks import Checker
from budgetsweep.campaign.exporting import Exported, Trainee, export_model
from budgetsweep.campaign.label_studio import QUESTION, LabelStudio
from budgetsweep.campaign.model_choice import ModelChoice
from budgetsweep.campaign.receipt import Account
from budgetsweep.campaign.reviewing import doubtful_labels
from budgetsweep.campaign.rounds import Round, next_round
from budgetsweep.campaign.saved_orders import ORDER_FILE, probe_of
from budgetsweep.config.starter import write_starter
from budgetsweep.console import show_progress_messages
from budgetsweep.data import book_file
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.book import Book, Review
from budgetsweep.data.deliveries import Delivery, as_delivery, read_delivery
from budgetsweep.data.loading import like_the_pilot
from budgetsweep.data.pools import read_pool
from budgetsweep.data.reading import read_tables, spec_of
from budgetsweep.data.source import DataSource
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.learners.checkpoints import find_checkpoint
from budgetsweep.learners.defaults import default_models, has_gpu
from budgetsweep.learners.finetune import default_fine_tune
from budgetsweep.orders.answer import Advice
from budgetsweep.orders.fine_tuning import FINE_TUNING
from budgetsweep.orders.receipt import Receipt
from budgetsweep.scoring.wording import Worded, counted
from budgetsweep.spreadsheet import write_table

Place = str | os.PathLike[str]
_OF_A_FILE = ("sheet", "header_row", "delimiter", "encoding", "skip")


@dataclass(frozen=True)
class Reception(Worded):
    """What `receive --json` prints."""

    verdict: Literal["accepted", "held"]
    labels: int
    """Those that were new, and taken in or held."""
    reasons: list[str]
    notes: list[str]
    sentence: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Campaign:
    def __init__(self, folder: Place) -> None:
        show_progress_messages()
        self.folder = Path(folder)
        if not book_file.is_campaign(folder):
            raise InputError(
                f"{folder} holds an order and no campaign.db. Give it its data once: "
                f"`budgetsweep next DATA… --order {folder}`, or `advise DATA… -o {folder}`."
                if (self.folder / ORDER_FILE).exists()
                else f"{folder} is no campaign. Make one with `budgetsweep advise … -o FOLDER`."
            )

    def advise(self, budget: float | None = None, **options: Any) -> Advice:
        """As `advise`. A budget adds an order."""
        return advise(self.folder, budget, **options)

    def next(self, budget: int | None = None, **options: Any) -> Round:
        """As `next_round`."""
        return next_round(self.folder, budget, **options)

    def receive(self, *files: Any, accept: bool = False, **reading: Any) -> Reception:
        """Check deliveries, and take in those that pass. With `accept`, all of them.

        Without files, these are the answers in Label Studio, and with `accept` what was held.
        """
        with book_file.opened(self.folder, to_change=True) as file:
            book = book_file.required(file, self.folder)
            usual = like_the_pilot(spec_of("file", book.reading))
            options = usual.model_dump(exclude_defaults=True, exclude={"path", *_OF_A_FILE})
            given = spec_of("file", reading).model_dump(mode="json")
            options |= reading | {"label_map": options.get("label_map", {}) | given["label_map"]}
            sources = [
                s for own in files for s in (own if isinstance(own, list | tuple) else [own])
            ]
            deliveries = [own for source in sources for own in _read(book, source, options)]
            deliveries = deliveries if files else _waiting(book, accept)
            intakes = [book.take_in(own, accept, Checker()) for own in deliveries]
            excluded = list(dict.fromkeys(book.reading.get("exclude", []) + given["exclude"]))
            book.reading = book.reading | {"label_map": options["label_map"], "exclude": excluded}
            data = book.labelled()
            file.save()
        held = [] if accept else [own for own in intakes if own.reasons]
        taken = sum(len(own.received.delivery.labels) for own in intakes if own not in held)
        unused = [own.received.delivery for own in held]
        kept_back = sum(len(own.labels) + len(own.unmatched + own.unknown) for own in unused)
        late = data.ledger.outstanding(data).total() if data.ledger else 0
        words = [f"Took in {counted(taken, 'label')}." if taken else "No label is new."]
        words *= bool(taken or not held)
        if held:
            words.append(
                f"Held back {counted(kept_back, 'label')}, until a corrected file comes or "
                "--accept is given."
            )
        words.append(f"{late:,} are outstanding." if late else "None is outstanding.")
        return Reception(
            "held" if held else "accepted",
            kept_back if held else taken,
            [reason for own in intakes for reason in own.reasons],
            [note for own in intakes for note in own.notes],
            " ".join(words),
        )

    def status(self) -> Receipt:
        """The receipt, which also becomes the folder's report.html."""
        from budgetsweep.report.receipt import receipt_page

        account = Account(book_file.read_book(self.folder))
        receipt = account.receipt()
        folders.write(self.folder, {PAGE_FILE: receipt_page(receipt, account.order.advice)})
        return receipt

    def export(
        self, output: Place, *, model: Place | None = None, pool: Any = None, force: bool = False
    ) -> Exported:
        """Train the order's model on the labels so far, and save it. `model` names another."""
        book = book_file.read_book(self.folder)
        if pool is not None:
            book.offer(read_pool(pool, book.pilot, book.reading))
        account = Account(book)
        data, advice = account.data.sorted(), account.order.advice
        goal, checkpoint, layer, ends = account.request.goal(data), None, advice.layer, advice.ends
        if model is not None or not (checkpoint := account.order.checkpoint):
            paths = default_models(data, has_gpu()) if model is None else [os.fspath(model)]
            chosen = ModelChoice(data, list(map(find_checkpoint, paths)), goal).chosen
            checkpoint, layer, ends = chosen.checkpoint, chosen.layer, chosen.ends
        labelled, others = data.digest, book.unlabelled(data)
        if (
            others
            and others.machine
            and (pool is not None or (advice.machine and advice.machine.use == "both"))
        ):
            data = data.followed_by(others.take(np.flatnonzero(others.machine.known)))
        noise_share = advice.noise_share.estimate if advice.noise_share else UNKNOWN_NOISE_SHARE
        size = worth(np.maximum(data.counts.sum(axis=1), 1), noise_share).sum()
        trainee = Trainee(
            *default_fine_tune(data, checkpoint, layer, ends),
            best_epoch=False,
            is_favoured=bool(size > FINE_TUNING.from_items),
        )
        promise = account.expected if checkpoint.name == advice.model else None
        exported = export_model([trainee], goal, Path(output), force, promise)
        # Only a receipt's detail depends on this record.
        with suppress(BudgetsweepError), book_file.opened(self.folder, to_change=True) as file:
            if promise and file.book:
                file.book.exports.append(
                    {"data": labelled, "over_probe": exported.facts["over_probe"]}
                )
                file.save()
        return exported

    def review(self, output: Place | None = None) -> pd.DataFrame:
        """The labels that are probably wrong, worst first. `receive` takes their corrections."""
        if output is not None:
            folders.refuse_existing(Path(output))
        with book_file.opened(self.folder, to_change=True) as file:
            book = book_file.required(file, self.folder)
            table = doubtful_labels(probe_of(book, book.labelled()))
            table = table[~table.id.isin([name for own in book.reviews for name in own.corrected])]
            book.reviews.append(
                Review(dict(zip(table.id, map(int, table.pop("answer")), strict=True)))
            )
            file.save()
        if output is not None:
            with folders.new_file(Path(output)) as partial:
                write_table([table], partial, Path(output).suffix)
        return table.reset_index(drop=True)

    def init(self, output: Place = "cluster.yaml", *, force: bool = False, **purchase: Any) -> Path:
        """Write a sweep's config, with the order's model, its prices and the money that is left."""
        account = Account(book_file.read_book(self.folder))
        request, order = account.request, account.order
        names = {"label_cost", "item_cost", "currency", "focus", "available_items"}
        own = request.model_dump(include=names, exclude_defaults=True)
        own["budgets"] = [account.left] if account.left >= request.label_cost else []
        if order.source and (checkpoint := order.checkpoint):
            own["model"] = order.source[0], order.advice.layer, checkpoint.width
        source = DataSource(path=os.fspath(self.folder))
        write_starter(
            account.data, source, Path(output), force, **{"gpu": has_gpu()} | own | purchase
        )
        return Path(output)


def is_order_folder(place: Place) -> bool:
    return book_file.is_campaign(place) or Path(place, ORDER_FILE).is_file()


def _read(book: Book, source: Any, options: dict[str, Any]) -> list[Delivery]:
    if isinstance(source, Annotations):
        return [as_delivery(source, book.items, book.finder)]
    tables, spec = read_tables(source, options)
    return [read_delivery(table, spec, book.items, book.finder) for table in tables]


def _waiting(book: Book, accept: bool) -> list[Delivery]:
    if accept and (held := [own.delivery for own in book.held if not own.is_settled]):
        return held
    if not (sent := [own for own in book.rounds if own.label_studio]):
        raise InputError("Name the file that came back. No round is in Label Studio.")
    spec = DataSource(path="Label Studio", layout="label-studio", label=[QUESTION])
    # The latest address, since a server may have moved.
    server = LabelStudio(sent[-1].label_studio)
    tables = [server.answers(own.entries) for own in sent]
    return [read_delivery(table, spec, book.items, book.finder) for table in tables if table]
