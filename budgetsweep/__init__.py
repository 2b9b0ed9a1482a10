"""budgetsweep tells a team how many labels to buy for a text classifier, and trains the model.

From a labelled pilot it measures what more items, more labels per item and a language model's
labels are each worth, and says how to spend a budget on them. The main names are these:

- `load` reads annotations from files, labelling tools' exports and data frames.
- `start` opens a campaign on texts without labels, `label` has a language model label them, and
  `dataset` gives each its best label.
- `advise` says what to buy. `next_round` and `Campaign` see the purchase through, and export the
  classifier that `evaluate` scores and `predict` applies.
- `run` takes a `Config`, and measures the same trade-offs with a sweep of real fits. A
  `Policy`, `Strategy`, `Metric` or `Learner` of your own goes into it.
- `artifacts` measures annotation artifacts, such as labels that a part of the input gives away.

Names are imported on first use, so that importing the package loads no heavy library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_MODULE_OF_NAME = {
    "Annotations": "data.annotations",
    "load": "loading",
    "annotators": "scoring.annotators",
    "Policy": "budgets.policies",
    "ByProbe": "budgets.policies",
    "WithMachine": "budgets.policies",
    "Uneven": "budgets.policies",
    "Uniform": "budgets.policies",
    "UntilLead": "budgets.policies",
    "View": "budgets.policies",
    "Strategy": "budgets.strategies",
    "Metric": "scoring.custom",
    "Learner": "learners.custom",
    "log_model": "tracking.models",
    "simulate": "campaign.policy_rounds",
    "forecast": "budgets.forecast",
    "next_labels": "campaign.policy_rounds",
    "next_round": "campaign.rounds",
    "start": "campaign.starting",
    "label": "campaign.labelling",
    "dataset": "campaign.dataset",
    "advise": "campaign.advising",
    "Campaign": "campaign.campaign",
    "migrate": "campaign.loose_files",
    "predict": "models.predicting",
    "evaluate": "models.evaluating",
    "Advice": "orders.answer",
    "Config": "config.schema",
    "run": "sweep.driver",
    "Result": "sweep.result",
    "InputError": "errors",
    "UnclearReading": "readers.questions",
    "SweepError": "errors",
}
__all__ = sorted([*_MODULE_OF_NAME, "artifacts"])


def __getattr__(name: str) -> Any:
    """Import the module that defines a public name of the package, and return that object.

    Raises:
        AttributeError: If `name` is not one of the package's public names.
    """
    if name == "artifacts":
        return import_module("budgetsweep.artifacts")
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'budgetsweep' has no attribute {name!r}")
    return getattr(import_module(f"budgetsweep.{_MODULE_OF_NAME[name]}"), name)


def __dir__() -> list[str]:
    """List the public names, also those that have not been imported yet."""
    return [*__all__, "__version__"]
