"""What passes between the driver, the dispatcher and the workers."""

from dataclasses import dataclass

import numpy as np

from budgetsweep.execution.ray.shipping import ModelFiles
from budgetsweep.training.checkpoints import Head
from budgetsweep.training.fits import Fit
from budgetsweep.training.tokens import Tokens

HEARTBEAT_SECONDS = 2


@dataclass(frozen=True, eq=False)
class ModelPayload:
    """All that a worker needs to build an engine."""

    parcel: ModelFiles
    head: Head
    tokens: Tokens
    layers: int | str
    precision: str


@dataclass(eq=False)
class QueuedFit:
    """A fit, or some rows whose frozen states are wanted."""

    key: str
    workload: str
    work: Fit | np.ndarray
    errors: int = 0
    losses: int = 0
    """Times that the worker which held it died."""
