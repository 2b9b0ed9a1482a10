"""Importing torch and transformers, which is most of a worker's start."""

import gc
from importlib import import_module


def import_models() -> None:
    """A quarter of the time would go to looking for garbage among objects that all stay."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        import_module("budgetsweep.learners.engine.models")
        import_module("transformers.modeling_utils")
    finally:
        if was_on:
            gc.enable()
