"""This module generates the synthetic support tickets and annotators of the tutorials."""

import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from budgetsweep.data.annotations import Annotations, Reading

T = TypeVar("T")

TEAMS = ("billing", "delivery", "returns", "technical")
_ITEMS = 600
_LABELS_PER_ITEM = 3
_RANDOM_LABEL_SHARE = 0.2
_ASIDE_SHARE = 0.7
_MISLED_SHARE = 0.2
"""This share of annotators route a ticket by its aside, if it has one."""
_PRODUCTS = [
    "kettle",
    "lamp",
    "camera",
    "toaster",
    "printer",
    "clock",
    "drill",
    "oven",
    "monitor",
    "fridge",
    "router",
    "blender",
    "fan",
    "heater",
    "keyboard",
    "radio",
    "charger",
    "laptop",
    "phone",
    "speaker",
    "tablet",
    "watch",
    "scooter",
    "projector",
    "doorbell",
    "vacuum",
    "headset",
    "console",
    "microwave",
    "thermostat",
]
_PROBLEMS = (
    (
        "I paid twice for the {}", "the {} cost more than the site said", "my voucher was ignored",
        "I need an invoice for the {}", "my card keeps being declined", "the tax looks wrong",
        "there is a fee I do not recognise", "I want to pay in instalments",
        "you still take money every month", "the receipt has the wrong company name",
        "the discount on the {} vanished", "my bank shows an odd amount",
        "I got a reminder though I owe nothing", "the total does not add up",
        "it was converted at a poor rate", "my gift balance went to zero",
        "the promo code has expired", "I was billed for a trial", "my VAT number is not shown",
        "the transfer bounced", "there is interest on my account", "my points were not counted",
        "the deposit is still blocked", "a debt agency wrote to me", "I want to change my IBAN",
        "the {} went on sale a day later", "the checkout doubled my basket", "my cheque is lost",
        "I never agreed to the insurance", "the student rate did not apply",
        "my accountant needs a statement", "the cashback never came",
    ),
    (
        "the {} has not turned up", "tracking has been stuck for days", "it went to my old address",
        "the driver never rang", "a neighbour seems to have the {}", "customs is holding the {}",
        "I need the {} before Friday", "only one of two boxes came", "the locker code is missing",
        "it was left out in the rain", "nobody will be home tomorrow", "it went back to the depot",
        "I cannot find the pickup point", "the date has moved three times",
        "someone else signed for the {}", "it still has not left your warehouse",
        "the postcode is wrong", "the van could not find us", "it is going round in circles",
        "I am moving house on Monday", "the porter turned it away", "I waited in all day",
        "it was thrown over the fence", "I live on an island", "the time slot was missed",
        "there was only a card in my letterbox", "the lift is too small for the {}",
        "a strike is holding it up", "I got a stranger's parcel", "it is in the wrong country",
        "I want it sent to my office", "the photo shows another porch",
    ),
    (
        "I want to send the {} back", "the {} is the wrong colour", "I changed my mind",
        "the {} is too big for my shelf", "I would like to swap the {}", "I was given two as gifts",
        "the {} looks nothing like the photo", "I need a label to post it to you",
        "I threw away the box but do not want the {}", "I ordered the wrong model",
        "my thirty days are nearly up", "I would rather have store credit",
        "the {} is not my style", "I found a better one elsewhere",
        "can I drop the {} off at a shop", "my son does not like the {}",
        "I bought the {} by mistake", "we already have one", "the {} is heavier than I thought",
        "I regret getting the {}", "I would prefer the larger one", "I never opened the {}",
        "the wedding is off", "the {} feels cheap", "my landlord will not allow the {}",
        "you can have the {} back", "I have no use for the {}", "the {} clashes with my kitchen",
        "I need the left-handed kind", "my wife picked another", "the {} is second-hand",
        "I tried the {} for a week and it is not for me",
    ),
    (
        "the {} will not switch on", "the {} keeps losing the network", "the update froze halfway",
        "the {} shows error 41", "the app cannot see the {}", "the battery drains overnight",
        "the {} gets very hot", "a red light keeps blinking", "I cannot get through the setup",
        "the {} makes a clicking noise", "the menu is suddenly in German", "it restarts by itself",
        "the buttons do nothing", "I forgot the PIN of the {}", "the timer runs slow",
        "all my settings are gone",
        "the screen flickers", "there is no sound", "the {} trips my fuse", "pairing fails",
        "the {} beeps all night", "the firmware is out of date", "the sensor reads zero",
        "the {} ignores the remote", "it smells of burning", "the display is upside down",
        "the {} stops after a minute", "I cannot find the reset switch", "the motor stutters",
        "voice control is deaf", "the {} is stuck in demo mode", "the driver will not install",
    ),
)  # fmt: skip
_ASIDES = (
    ("The payment went through", "The price was fair", "I got the invoice", "I got my discount"),
    ("Shipping was quick", "The courier was friendly", "Tracking helped", "It left on time"),
    ("My last return went well", "The exchange was easy", "I want no refund", "I will keep it"),
    ("The app works well", "You fixed the login", "My other device is fine", "The manual is clear"),
)
_OPENINGS = ("Hi there.", "Hello again.", "Good morning.")
_CLOSINGS = ("Can you help?", "Please get in touch.", "What can I do?")


class Ticket(NamedTuple):
    """A ticket is a customer's message, with what the simulated annotators go by.

    Attributes:
        text: The message.
        team: The number of the team that its problem belongs to.
        aside: That of the team which it mentions in passing, or `team` if there is none.
    """

    text: str
    team: int
    aside: int

    def draw_label(self, rng: random.Random) -> int:
        """Simulate one annotator, who may be misled by the aside or answer at random.

        Args:
            rng: The source of randomness, which is advanced.

        Returns:
            A team's number.
        """
        label = self.aside if rng.random() < _MISLED_SHARE else self.team
        return _pick(rng, range(len(TEAMS))) if rng.random() < _RANDOM_LABEL_SHARE else label


def draw_tickets(count: int, rng: random.Random) -> list[Ticket]:
    """Make up different tickets, in which a customer describes a problem, often after an aside.

    Args:
        count: How many.
        rng: The source of randomness, which is advanced.

    Returns:
        The tickets.
    """
    teams = range(len(TEAMS))
    tickets: dict[str, Ticket] = {}
    while len(tickets) < count:
        team = aside = _pick(rng, teams)
        text = _pick(rng, _PROBLEMS[team]).format(_pick(rng, _PRODUCTS))
        if rng.random() < _ASIDE_SHARE:
            aside = _pick(rng, [other for other in teams if other != team])
            text = f"{_pick(rng, _ASIDES[aside])}, but {text}"
        text = f"{_pick(rng, _OPENINGS)} {text[0].upper()}{text[1:]}. {_pick(rng, _CLOSINGS)}"
        tickets[text] = Ticket(text, team, aside)
    return list(tickets.values())


def demo_tickets() -> Annotations:
    """Generate the dataset "demo-tickets", which is the same every time.

    The problems have many wordings, so more items help. The annotators slip, so more labels help
    too.

    Returns:
        600 tickets, each routed to a team by three simulated annotators.
    """
    rng = random.Random(0)
    tickets = draw_tickets(_ITEMS, rng)
    counts = np.zeros((_ITEMS, len(TEAMS)), dtype=np.int64)
    for row, ticket in enumerate(tickets):
        for _ in range(_LABELS_PER_ITEM):
            counts[row, ticket.draw_label(rng)] += 1
    return Annotations.from_counts(
        name="demo-tickets",
        ids=tuple(f"synthetic-{number:03}" for number in range(_ITEMS)),
        texts={"text": tuple(ticket.text for ticket in tickets)},
        classes=TEAMS,
        counts=counts,
        synthetic=True,
        credit="Synthetic texts and labels, generated by budgetsweep.",
        reading=Reading(layout="synthetic"),
    )


def _pick(rng: random.Random, options: Sequence[T]) -> T:
    """Draw one of the options with `random()`, the one method whose stream Python keeps."""
    return options[int(rng.random() * len(options))]
