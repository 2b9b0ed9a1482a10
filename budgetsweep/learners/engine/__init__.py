"""The engine fine-tunes one model on one set of targets, as cheaply as that can be done."""

import gc
from importlib import import_module


def import_torch_and_transformers() -> None:
    """Import torch and transformers now, which takes most of the time that a worker needs to start.

    The garbage collector is paused meanwhile. It would spend a quarter of the time on objects that
    all stay.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        import_module("budgetsweep.learners.engine.models")
        import_module("transformers.modeling_utils")
    finally:
        if was_enabled:
            gc.enable()
