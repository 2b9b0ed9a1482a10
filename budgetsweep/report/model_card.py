"""What is said of an exported model, in its card and in the terminal."""

import re
from typing import NotRequired, TypedDict

import yaml

from budgetsweep.estimates import Estimate
from budgetsweep.scoring.wording import describe_training, format_count, join_with_and, metric_name


class ModelFacts(TypedDict):
    """budgetsweep.json. `accuracy` is on the test items, or without any on the dev items."""

    dataset: str
    credit: str
    base_model: str
    is_on_hub: bool
    task: str
    fields: tuple[str, ...]
    classes: tuple[str, ...]
    strategy: str
    recipe: str
    from_probe: bool
    layer: int | None
    epoch: int
    temperature: float
    training_items: int
    training_labels: int
    machine_items: int
    metric: str
    score: dict[str, float]
    """An estimate, on the order's footing."""
    score_items: int
    score_labels_per_item: int
    over_probe: dict[str, float] | None
    promised: dict[str, float] | None
    dev_items: int
    test_items: int
    labels_per_scored_item: int
    accuracy: float
    never_predicted: list[str]
    multi_label: bool
    ends: tuple[int, int] | None
    thresholds: NotRequired[dict[str, float]]
    judged_tags: NotRequired[list[str]]
    focus: NotRequired[str]
    focus_items: NotRequired[int]
    """Those of that class that the threshold rests on."""
    threshold: NotRequired[float]
    threshold_from_probe: NotRequired[bool]
    recall: NotRequired[float]
    precision: NotRequired[float]


_USE = {
    "single": 'classify("A text.", top_k=None, truncation=True)',
    "pair": 'classify({"text": "A text.", "text_pair": "Another."}, top_k=None, truncation=True)',
}


def summarize_model(facts: ModelFacts) -> list[str]:
    machine = f", and {facts['machine_items']:,} model-labelled items" * bool(
        facts["machine_items"]
    )
    name, layer = metric_name(facts["metric"]), facts["layer"]
    name += f" over {join_with_and(facts['judged_tags'])}" if "judged_tags" in facts else ""
    how = f"was trained on {describe_training(facts['strategy'], facts['recipe'])}"
    if facts["from_probe"]:
        probe = "a probe" + f" on layer {layer}" * bool(layer)
        how = (
            f"{how} from {probe}"
            if facts["epoch"]
            else f"is saved with {probe}, since nothing trained beat that on dev"
        )
    sentences = [
        f"{facts['base_model']} {how}. It learnt from {facts['training_labels']:,} labels on "
        f"{facts['training_items']:,} items of {facts['dataset']}{machine}."
        + f" The weights are those after epoch {facts['epoch']}, with a temperature of "
        f"{facts['temperature']:.2f}, both chosen on {facts['dev_items']:,} dev items."
        * bool(facts["epoch"]),
        f"Its {name} is {_interval(facts['score'])}, scored as an order is: on "
        f"{facts['score_items']:,} items, against {_reference(facts['score_labels_per_item'])}.",
    ]
    if promised := facts["promised"]:
        sentences[-1] += (
            f" For the labels that have come, the order expected {_interval(promised)}."
        )
    if (added := facts["over_probe"]) and facts["epoch"]:
        sentences[-1] += (
            f" That is a cross-validated probe's score, and the {_interval(added)} that training "
            "added on held-out items."
        )
    if thresholds := facts.get("thresholds"):
        each = [f'"{tag}" from {value:.3f}' for tag, value in thresholds.items()]
        sentences.append(
            f"Each tag has a probability of its own. `predict` gives {join_with_and(each)}."
        )
    if ends := facts["ends"]:
        sentences.append(
            f"Its tokenizer keeps a long text's first {ends[0]:,} and last {ends[1]:,} characters."
        )
    if facts["test_items"] and not facts["multi_label"]:
        sentences.append(
            f"Accuracy is {facts['accuracy']:.3f} on the {facts['test_items']:,} test items, "
            f"against {_reference(facts['labels_per_scored_item'])}."
        )
    if "threshold" in facts:
        basis = "with a cross-validated probe" if facts["threshold_from_probe"] else "in dev"
        sentences.append(
            f'Flag "{facts["focus"]}" from a probability of {facts["threshold"]:.3f}: that has '
            f"recall {facts['recall']:.2f} and precision {facts['precision']:.2f} on items that "
            f"did not choose it. It rests on {format_count(facts['focus_items'], 'item')} of that "
            f"class, {basis}."
        )
    elif "focus" in facts:
        sentences.append(f'No held-out item is "{facts["focus"]}", so it has no threshold.')
    if missed := [f'"{name}"' for name in facts["never_predicted"]]:
        sentences.append(f"Warning: the likeliest class is all but never {join_with_and(missed)}.")
    return sentences


def _interval(value: dict[str, float]) -> str:
    return Estimate(**value).describe(".3f")


def _reference(depth: int) -> str:
    return f"{depth} labels each" if depth > 1 else "single labels, which reads low"


def _metadata(facts: ModelFacts) -> str:
    """As the Hub reads it."""
    task = "multiple-choice" if facts["task"] == "choice" else "text-classification"
    metric, name = facts["metric"], facts["dataset"]
    score = {
        "type": metric,
        "name": metric_name(metric),
        "value": round(facts["score"]["estimate"], 4),
    }
    result = {"task": {"type": task}, "dataset": {"type": name, "name": name}, "metrics": [score]}
    entries = {
        "library_name": "transformers",
        "pipeline_tag": task,
        **({"base_model": facts["base_model"]} if facts["is_on_hub"] else {}),
        "tags": ["budgetsweep"],
        "metrics": [metric],
        "model-index": [{"name": f"A classifier for {name}", "results": [result]}],
    }
    return f"---\n{yaml.safe_dump(entries, sort_keys=False, allow_unicode=True)}---"


def render_model_card(facts: ModelFacts) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>#|&])", r"\\\1", " ".join(text.split()))

    use = "Load it with `AutoModelForMultipleChoice`: `transformers` has no pipeline for this task."
    if facts["task"] in _USE:
        use = (
            "```python\nfrom transformers import pipeline\n\n"
            f'classify = pipeline("text-classification", "THIS_FOLDER")\n{_USE[facts["task"]]}\n```'
        )
    paragraphs = [
        _metadata(facts),
        f"# A classifier for {plain(facts['dataset'])}",
        f"Its classes are {plain(join_with_and(list(facts['classes'])))}. A probability is the "
        "share of "
        "annotators who are expected to give that class.",
        use,
        *map(plain, summarize_model(facts)),
        "Its last layer only averages the tokens. To train it further, drop that layer and pool "
        "by the mean." * bool(facts["layer"]),
        "It has been checked only on texts and annotators like those it was trained with.",
        plain(facts["credit"]),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
