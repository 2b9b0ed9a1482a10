"""Policies: rules for spending labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real

import numpy as np

from budgetsweep.budgets import round_selection
from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.worth import estimate_noise_share
from budgetsweep.errors import InputError

MAX_REQUESTED_LABELS = 2**31
"""Per item. A larger request counts as this one."""


@dataclass(frozen=True, eq=False)
class View:
    """All that a policy may know: the texts, and the labels that it has paid for."""

    ids: tuple[str, ...]
    texts: Mapping[str, tuple[str, ...]]
    classes: tuple[str, ...]
    counts: np.ndarray
    """Labels bought so far, items × classes."""
    lottery: np.ndarray
    """A random number in [0, 1) per item, fixed by its id and the seed."""
    exhausted: np.ndarray
    """Items for which an earlier request could not be filled."""
    predict: Callable[[], np.ndarray] | None = None
    """Computes `predictions`."""

    @cached_property
    def predictions(self) -> np.ndarray:
        """Items × classes: a probe's probabilities, from the labels bought for the other items."""
        if self.predict is None:
            raise InputError("This view has no model. Pass `predict`, or use budgetsweep.simulate.")
        return self.predict()

    @property
    def bought(self) -> np.ndarray:
        """Labels bought so far per item."""
        return self.counts.sum(axis=1)

    @property
    def lead(self) -> np.ndarray:
        """Per item, how many labels the first class is ahead of the second."""
        ranked = np.sort(self.counts, axis=1)
        return ranked[:, -1] - ranked[:, -2]


class Policy(ABC):
    """A rule for spending labels. Subclass it and write `request`.

    `request` is called in rounds until it asks for nothing that can still be bought. Take
    randomness from `view.lottery`, so that a seed gives the same purchase every time.
    """

    budget: float | None = None
    """The most labels per item, on average, that it may buy. Going over is an error."""

    @abstractmethod
    def request(self, view: View) -> np.ndarray:
        """How many more labels to buy now for each item: whole numbers, or booleans for one."""

    @property
    def name(self) -> str:
        """What results call this policy: by default its class and public attributes."""
        settings = ", ".join(
            f"{key}={value!r}"
            for key, value in vars(self).items()
            if not key.startswith("_") and isinstance(value, int | float | str)
        )
        return f"{type(self).__name__}({settings})"


def _whole(policy: Policy, *names: str) -> None:
    for name in names:
        value = getattr(policy, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise InputError(
                f"{type(policy).__name__}: {name} must be a whole number from 1 up, not {value!r}."
            )
        object.__setattr__(policy, name, int(value))


@dataclass(frozen=True)
class Uniform(Policy):
    """k labels for every item: the D_k of Kadasi and Singh (2023)."""

    k: int

    def __post_init__(self) -> None:
        _whole(self, "k")

    def request(self, view: View) -> np.ndarray:
        return np.maximum(self.k - view.bought, 0)


@dataclass(frozen=True)
class Uneven(Policy):
    """k labels for a random share of the items, and one for each of the rest."""

    k: int
    share: float

    def __post_init__(self) -> None:
        _whole(self, "k")
        if not isinstance(self.share, Real) or not 0 < self.share <= 1:
            raise InputError(f"Uneven: share must be above 0 and at most 1, not {self.share!r}.")
        object.__setattr__(self, "share", float(self.share))

    def request(self, view: View) -> np.ndarray:
        wanted = np.ones(len(view.ids), dtype=np.int64)
        wanted[np.argsort(view.lottery)[: round(self.share * len(wanted))]] = self.k
        return np.maximum(wanted - view.bought, 0)


@dataclass(frozen=True)
class UntilLead(Policy):
    """Buy an item's labels one by one, until a class leads by `lead` or `cap` are bought."""

    lead: int
    cap: int

    def __post_init__(self) -> None:
        _whole(self, "lead", "cap")

    def request(self, view: View) -> np.ndarray:
        # A label adds at most one to the lead, so this many are needed whatever they say.
        lead, cap = min(self.lead, MAX_REQUESTED_LABELS), min(self.cap, MAX_REQUESTED_LABELS)
        return np.maximum(np.minimum(lead - view.lead, cap - view.bought), 0)


@dataclass(frozen=True)
class ByProbe(Policy):
    """Rounds as `next` chooses them, after a random first fifth, up to this many labels on average.

    `item_cost` is the price of a new item, in labels.
    """

    labels_per_item: float
    focus: str = ""
    item_cost: float = 0.0

    def __post_init__(self) -> None:
        for name, least in (("labels_per_item", 1e-9), ("item_cost", 0)):
            if (
                not isinstance(value := getattr(self, name), Real)
                or not least <= float(value) < 1e9
            ):
                raise InputError(f"ByProbe: {name} must be a positive number, not {value!r}.")
            object.__setattr__(self, name, float(value))

    @property
    def name(self) -> str:
        settings = (f"{key}={value!r}" for key, value in vars(self).items() if value)
        return f"ByProbe({', '.join(settings)})"

    def request(self, view: View) -> np.ndarray:
        if self.focus and self.focus not in view.classes:
            raise InputError(f'ByProbe: "{self.focus}" is not one of {", ".join(view.classes)}.')
        total, owned = max(1, int(self.labels_per_item * len(view.ids))), int(view.counts.sum())
        wanted = np.zeros(len(view.ids), dtype=np.int64)
        if not owned:
            wanted[
                np.argsort(view.lottery)[
                    : min(total, max(total // 5, round_selection.MIN_ROUND_LABELS))
                ]
            ] = 1
        elif owned < total:
            focus = view.classes.index(self.focus) if self.focus else None
            room = np.where(view.exhausted, 0, round_selection.MAX_ROUND_DEPTH - view.bought)
            useful = round_selection.item_usefulness(view.predictions, focus)
            rows, labels = round_selection.choose_labels(
                round_selection.Candidates(useful, view.bought, room, view.lottery),
                estimate_noise_share(view.counts, view.predictions),
                Prices(1.0, self.item_cost),
                min(round_selection.round_size(owned), total - owned),
            )
            wanted[rows] = labels
        return wanted


@dataclass(frozen=True)
class WithMachine(Uniform):
    """k labels for every item that is bought. A sweep also trains on the items that are not, with
    their machine labels as those bought labels correct them."""


BUILT_IN_POLICIES: dict[str, type[Policy]] = {
    "uniform": Uniform,
    "uneven": Uneven,
    "until_lead": UntilLead,
    "by_probe": ByProbe,
    "with_machine": WithMachine,
}
