"""This module defines the policies, which are rules for deciding how many labels each item gets."""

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
from budgetsweep.own_code import DefaultName, name_with_settings

MAX_REQUESTED_LABELS = 2**31
"""A request for more labels than this on one item counts as a request for this many."""


@dataclass(frozen=True, eq=False)
class View:
    """A view holds all that a policy may know: the texts, and the labels that it has paid for.

    Attributes:
        ids: The ids of the items on offer.
        texts: For each text field, the items' texts.
        classes: The names of the classes.
        counts: The labels bought so far, items × classes.
        lottery: A random number in [0, 1) per item, which its id and the seed fix.
        exhausted: A mask of the items for which an earlier request could not be filled.
        predict: The function that computes `predictions`, or None if there is no model.

    Examples:
        >>> import budgetsweep as bs
        >>> view = bs.View(
        ...     ids=("a", "b"),
        ...     texts={"text": ("Great.", "Not bad.")},
        ...     classes=("positive", "negative"),
        ...     counts=np.array([[3, 0], [1, 1]]),
        ...     lottery=np.array([0.7, 0.2]),
        ...     exhausted=np.array([False, False]),
        ... )
        >>> view.bought.tolist(), view.lead.tolist()
        ([3, 2], [3, 0])
        >>> bs.UntilLead(lead=2, cap=5).request(view).tolist()
        [0, 2]
    """

    ids: tuple[str, ...]
    texts: Mapping[str, tuple[str, ...]]
    classes: tuple[str, ...]
    counts: np.ndarray
    lottery: np.ndarray
    exhausted: np.ndarray
    predict: Callable[[], np.ndarray] | None = None

    @cached_property
    def predictions(self) -> np.ndarray:
        """A model's probabilities, items × classes, each from the labels bought for other items.

        They are computed on first use, by a linear classifier on a frozen encoder in a sweep.

        Raises:
            InputError: If the view was made without a `predict` function.
        """
        if self.predict is None:
            raise InputError("This view has no model. Pass `predict`, or use budgetsweep.simulate.")
        return self.predict()

    @property
    def bought(self) -> np.ndarray:
        """The number of labels bought so far for each item."""
        return self.counts.sum(axis=1)

    @property
    def lead(self) -> np.ndarray:
        """For each item, by how many labels its most frequent class is ahead of the next."""
        ranked = np.sort(self.counts, axis=1)
        return ranked[:, -1] - ranked[:, -2]


class Policy(ABC):
    """A policy is a rule for spending labels. To make one, subclass this and write `request`.

    `request` is called in rounds until it asks for nothing that can still be bought. Take
    randomness from `view.lottery`, so that a seed gives the same purchase every time.

    Attributes:
        budget: The most labels per item, on average, that it may buy. Going over is an error.
            None sets no limit.
        name: Its name in results. The default is its class and its public attributes.

    Examples:
        >>> import budgetsweep as bs
        >>> class SettleDisputes(bs.Policy):
        ...     def request(self, view):
        ...         is_disputed = (view.counts > 0).sum(axis=1) > 1
        ...         return np.where(is_disputed, 5, 2) - view.bought
        >>> bought = bs.simulate(bs.load("demo"), SettleDisputes())
        >>> np.unique(bought.counts.sum(axis=1)).tolist()
        [2, 5]
    """

    budget: float | None = None
    name = DefaultName()

    @abstractmethod
    def request(self, view: View) -> np.ndarray:
        """Say how many more labels to buy for each item in this round.

        Args:
            view: The items, and the labels bought so far.

        Returns:
            A whole number from 0 up for each item, or booleans where True asks for one label.
        """

    def default_name(self) -> str:
        """Return the name for a policy that sets none, from its class and public attributes.

        Only attributes that are numbers or strings are shown, as in "UntilLead(lead=3, cap=15)".
        """
        return name_with_settings(self)


def _require_positive_integers(policy: Policy, *attributes: str) -> None:
    """Check that some of a policy's settings are whole numbers, and store them as plain ints.

    Args:
        policy: The rule for spending labels. It is changed in place, even if it is frozen.
        *attributes: The names of the settings.

    Raises:
        InputError: If one is below 1, is a boolean or is not of an integer type.
    """
    for name in attributes:
        value = getattr(policy, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise InputError(
                f"{type(policy).__name__}: {name} must be a whole number from 1 up, not {value!r}."
            )
        object.__setattr__(policy, name, int(value))


@dataclass(frozen=True)
class Uniform(Policy):
    """This policy buys k labels for every item, which gives the D_k of Kadasi and Singh (2023).

    Attributes:
        k: The number of labels per item.

    Examples:
        >>> import budgetsweep as bs
        >>> bought = bs.simulate(bs.load("demo"), bs.Uniform(3))
        >>> len(bought), int(bought.counts.sum())
        (600, 1800)
    """

    k: int

    def __post_init__(self) -> None:
        """Store k as a plain int, or raise InputError unless it is a whole number from 1 up."""
        _require_positive_integers(self, "k")

    def request(self, view: View) -> np.ndarray:
        """Ask for the labels that each item lacks to have k.

        Args:
            view: The items, and the labels bought so far.

        Returns:
            The number of labels to buy now for each item.
        """
        return np.maximum(self.k - view.bought, 0)


@dataclass(frozen=True)
class Uneven(Policy):
    """This policy buys k labels for a random share of the items, and one for each of the rest.

    Attributes:
        k: The number of labels for an item in that share.
        share: The share of the items, above 0 and at most 1.

    Examples:
        >>> import budgetsweep as bs
        >>> bought = bs.simulate(bs.load("demo"), bs.Uneven(k=5, share=0.1))
        >>> np.bincount(bought.counts.sum(axis=1)).tolist()
        [0, 540, 0, 0, 0, 60]
    """

    k: int
    share: float

    def __post_init__(self) -> None:
        """Check the settings, and store k as a plain int and the share as a float.

        Raises:
            InputError: Unless k is a whole number from 1 up, and the share above 0 and at most 1.
        """
        _require_positive_integers(self, "k")
        if not isinstance(self.share, Real) or not 0 < self.share <= 1:
            raise InputError(f"Uneven: share must be above 0 and at most 1, not {self.share!r}.")
        object.__setattr__(self, "share", float(self.share))

    def request(self, view: View) -> np.ndarray:
        """Ask for the labels that each item lacks: up to k in the random share, and else one.

        The share is the items with the lowest numbers in `view.lottery`, so it is the same in every
        round.

        Args:
            view: The items, and the labels bought so far.

        Returns:
            The number of labels to buy now for each item.
        """
        wanted = np.ones(len(view.ids), dtype=np.int64)
        wanted[np.argsort(view.lottery)[: round(self.share * len(wanted))]] = self.k
        return np.maximum(wanted - view.bought, 0)


@dataclass(frozen=True)
class UntilLead(Policy):
    """This policy buys an item's labels one by one, until a class is far enough ahead.

    Attributes:
        lead: By how many labels the most frequent class must be ahead of the next.
        cap: The most labels for one item.

    Examples:
        >>> import budgetsweep as bs
        >>> bought = bs.simulate(bs.load("demo"), bs.UntilLead(lead=2, cap=7))
        >>> labels_per_item = bought.counts.sum(axis=1)
        >>> int(labels_per_item.min()), int(labels_per_item.max())
        (2, 7)
    """

    lead: int
    cap: int

    def __post_init__(self) -> None:
        """Store the lead and the cap as plain ints.

        Raises:
            InputError: If either is not a whole number from 1 up.
        """
        _require_positive_integers(self, "lead", "cap")

    def request(self, view: View) -> np.ndarray:
        """Ask for the fewest labels that could give each item the lead, within the cap.

        An item is done when its most frequent class is `lead` labels ahead of the next, or when it
        has `cap` labels.

        Args:
            view: The items, and the labels bought so far.

        Returns:
            The number of labels to buy now for each item, which is 0 for one that is done.
        """
        # A label adds at most one to the lead, so this many are needed whatever they say.
        lead, cap = min(self.lead, MAX_REQUESTED_LABELS), min(self.cap, MAX_REQUESTED_LABELS)
        return np.maximum(np.minimum(lead - view.lead, cap - view.bought), 0)


@dataclass(frozen=True)
class ByProbe(Policy):
    """This policy buys labels in rounds where a probe is least sure, as `next --choose` does.

    The first round spends a fifth of the labels, and at least 100, on random items.

    Attributes:
        labels_per_item: The labels to buy in all, divided by the number of items on offer.
        focus: The name of the one class that matters, or "" if all do.
        item_cost: The price of a new item, in labels.

    Examples:
        >>> import budgetsweep as bs
        >>> policy = bs.ByProbe(labels_per_item=0.5)
        >>> int(bs.simulate(bs.load("pilot.csv"), policy, model="encoder").counts.sum())
        150
    """

    labels_per_item: float
    focus: str = ""
    item_cost: float = 0.0

    def __post_init__(self) -> None:
        """Store `labels_per_item` and `item_cost` as floats.

        Raises:
            InputError: Unless both are numbers below 10⁹, with `labels_per_item` at least 10⁻⁹ and
                `item_cost` at least 0.
        """
        for name, minimum in (("labels_per_item", 1e-9), ("item_cost", 0)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not minimum <= float(value) < 1e9:
                raise InputError(f"ByProbe: {name} must be a positive number, not {value!r}.")
            object.__setattr__(self, name, float(value))

    def default_name(self) -> str:
        """Return the policy's name in results, such as "ByProbe(labels_per_item=0.5)".

        It leaves out an empty `focus` and an `item_cost` of 0.
        """
        settings = (f"{key}={value!r}" for key, value in vars(self).items() if value)
        return f"ByProbe({', '.join(settings)})"

    def request(self, view: View) -> np.ndarray:
        """Ask for the next round of labels, which is chosen first at random, and then by the probe.

        The total to buy is `labels_per_item` times the items. The first round puts one label each
        on random items: a fifth of the total, and at least 100. A later round has about a third as
        many labels as are owned, and at least 100. They go where the probe, a linear classifier, is
        least sure for their price, up to 20 on an item. No round passes the total.

        Args:
            view: The items, and the labels bought so far.

        Returns:
            The number of labels to buy now for each item, which is all zeros once the total is
            bought.

        Raises:
            InputError: If `focus` is not one of the classes, or a later round's view has no model.
        """
        if self.focus and self.focus not in view.classes:
            raise InputError(f'ByProbe: "{self.focus}" is not one of {", ".join(view.classes)}.')
        total_labels = max(1, int(self.labels_per_item * len(view.ids)))
        labels_owned = int(view.counts.sum())
        wanted = np.zeros(len(view.ids), dtype=np.int64)
        if not labels_owned:
            items = min(total_labels, max(total_labels // 5, round_selection.MIN_ROUND_LABELS))
            wanted[np.argsort(view.lottery)[:items]] = 1
        elif labels_owned < total_labels:
            focus = view.classes.index(self.focus) if self.focus else None
            room = np.where(view.exhausted, 0, round_selection.MAX_ROUND_DEPTH - view.bought)
            usefulness = round_selection.item_usefulness(view.predictions, focus)
            rows, labels = round_selection.choose_labels(
                round_selection.Candidates(usefulness, view.bought, room, view.lottery),
                estimate_noise_share(view.counts, view.predictions),
                Prices(label=1.0, item=self.item_cost),
                min(round_selection.round_size(labels_owned), total_labels - labels_owned),
            )
            wanted[rows] = labels
        return wanted


@dataclass(frozen=True)
class WithMachine(Uniform):
    """This policy buys k labels per item as `Uniform` does, and uses machine labels for the rest.

    A sweep that buys only some of the items also trains on the others. Their targets are their
    machine labels, as corrected by the labels that were bought. On a campaign, it trains on the
    pool's machine labels too.

    Attributes:
        k: The number of labels for each item that is bought.

    Examples:
        >>> import budgetsweep as bs
        >>> sweep = {"k": 1, "policies": [bs.WithMachine(1)], "items": [100, 200]}
        >>> data = {"path": "pilot.csv", "machine": "c"}
        >>> bs.Config(data=data, models="encoder", sweep=sweep).sweep.policies
        [WithMachine(k=1)]
    """


BUILT_IN_POLICIES: dict[str, type[Policy]] = {
    "uniform": Uniform,
    "uneven": Uneven,
    "until_lead": UntilLead,
    "by_probe": ByProbe,
    "with_machine": WithMachine,
}
"""The policies that a config can name, under those names."""
