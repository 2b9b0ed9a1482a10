"""What passes between the driver, the dispatcher and the workers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from budgetsweep.sweep.cluster.shipping import Parcel
from budgetsweep.training.checkpoints import Head
from budgetsweep.training.fits import Fit
from budgetsweep.training.tokens import Tokens

HEARTBEAT_SECONDS = 2


@dataclass(frozen=True, eq=False)
class Workload:
    """All that a worker needs to build an engine."""

    parcel: Parcel
    head: Head
    tokens: Tokens
    layers: int | str
    precision: str


@dataclass(eq=False)
class Task:
    """A fit, or some rows whose frozen states are wanted."""

    key: str
    workload: str
    work: Fit | np.ndarray
    errors: int = 0
    losses: int = 0
    """Times that the worker which held it died."""


@dataclass(frozen=True)
class Event:
    kind: Literal["done", "failed", "notice", "fatal", "step", "checkpoint", "model"]
    key: str = ""
    value: Any = None
