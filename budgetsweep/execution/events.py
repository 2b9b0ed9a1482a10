"""What the driver hears from training."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    kind: Literal[
        "started", "done", "failed", "states", "notice", "fatal", "step", "checkpoint", "model"
    ]
    key: str = ""
    value: Any = None
    """A fit's logits as bytes, a cause or message, frozen states, or how far a stage is."""
