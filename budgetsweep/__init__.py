"""How many labels should I buy, and for which items?

Names are imported on first use, so that importing the package loads no heavy library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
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
    "simulate": "campaign.policy_rounds",
    "forecast": "budgets.forecast",
    "next_labels": "campaign.policy_rounds",
    "next_round": "campaign.rounds",
    "advise": "campaign.advising",
    "Campaign": "campaign.campaign",
    "migrate": "campaign.loose_files",
    "predict": "models.predicting",
    "Advice": "orders.answer",
    "Config": "config.schema",
    "run": "sweep.driver",
    "Result": "sweep.result",
    "InputError": "errors",
    "SweepError": "errors",
}
__all__ = sorted([*_HOMES, "artifacts"])


def __getattr__(name: str) -> Any:
    if name == "artifacts":
        return import_module("budgetsweep.artifacts")
    if name not in _HOMES:
        raise AttributeError(f"module 'budgetsweep' has no attribute {name!r}")
    return getattr(import_module(f"budgetsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
