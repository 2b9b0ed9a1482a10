"""This module describes an exported model, in its model card and in the terminal."""

import math
import re
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

import yaml

from budgetsweep.estimates import Estimate
from budgetsweep.orders.answer import ClassScore
from budgetsweep.orders.missed_classes import missed_class_warnings
from budgetsweep.scoring.abstention import AccuracyLevel
from budgetsweep.scoring.wording import describe_training, format_count, join_with_and, metric_name


class ModelFacts(TypedDict):
    """Model facts are what an exported model's budgetsweep.json stores about it.

    An estimate is a dictionary with the keys `estimate`, `low` and `high`.

    Attributes:
        dataset: The title of the data that it was trained on.
        credit: The data's attribution, if it has one.
        base_model: The encoder that it started from.
        is_on_hub: Whether that encoder is on the Hugging Face Hub.
        task: "single" for one text, "pair" for two or three, or "choice" for multiple choice.
        fields: The names of the text fields that it reads.
        turns_as_lines: Whether it reads a dialogue as a line for each turn, and not as JSON.
        classes: Its classes or tags, in the order of its outputs.
        strategy: The rule that turned labels into training targets.
        recipe: The training settings, in words.
        from_probe: Whether training started from a probe.
        layer: The encoder layer that the probe reads, if one was chosen.
        epoch: The epoch whose weights were saved. It is 0 if the probe was saved untrained.
        temperature: The temperature that calibrates its logits.
        training_items: The number of training items that have people's labels.
        training_labels: The number of those labels.
        machine_items: The number of training items that have only a machine's label.
        metric: The key of the metric that `score` is in.
        score: An estimate of its score, on the items and labels that orders are scored on.
        score_items: The number of those items.
        score_labels_per_item: Their median number of labels.
        over_probe: An estimate of what it gains over a probe on held-out items, if measured.
        promised: An estimate of the score that an order forecast for it, if there was one.
        promised_of: The encoder that this forecast was for.
        dev_items: The number of held-out items that chose the epoch and the temperature.
        test_items: The number of held-out test items.
        labels_per_scored_item: The median number of labels on the items that `accuracy` is of.
        accuracy: Its accuracy on the test items, or without any on the dev items.
        class_scores: The fields of a `ClassScore` for each class or tag, as `predict` gives it.
        class_score_items: The number of held-out items that those scores are measured on.
        never_predicted: The classes or tags that it all but never gets right.
        accuracy_levels: What `predict --accuracy` can promise, by the share that it answers.
        multi_label: Whether it gives tags, each with a probability of its own.
        ends: The characters that it reads at a long text's start and end, or None for the start.
        megabytes: The size of its files, without any for ONNX.
        milliseconds_per_text: The time that `predict` took for each of a sample of its own texts.
        timed_on: The device that this was measured on, in words.
        has_onnx: Whether model.onnx was written and checked.
        thresholds: For each tag, the probability from which it is given.
        default_thresholds: The tags, or the focus class, whose threshold is 0.5 because they are
            too rare to judge or were not learnt.
        judged_tags: The tags that `score` is a mean over.
        focus: The class that matters most.
        focus_items: The number of items of that class that `threshold` rests on.
        threshold: The probability from which to flag that class.
        threshold_from_probe: Whether a cross-validated probe chose it, and not the dev items.
        recall: The recall of flagging, on items that did not choose the threshold.
        precision: The precision of flagging, on those items.
    """

    dataset: str
    credit: str
    base_model: str
    is_on_hub: bool
    task: str
    fields: tuple[str, ...]
    turns_as_lines: bool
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
    score_items: int
    score_labels_per_item: int
    over_probe: dict[str, float] | None
    promised: dict[str, float] | None
    promised_of: str | None
    dev_items: int
    test_items: int
    labels_per_scored_item: int
    accuracy: float
    class_scores: list[dict[str, Any]]
    class_score_items: int
    never_predicted: list[str]
    accuracy_levels: list[AccuracyLevel]
    multi_label: bool
    ends: tuple[int, int] | None
    megabytes: float
    milliseconds_per_text: float
    timed_on: str
    has_onnx: bool
    thresholds: NotRequired[dict[str, float]]
    default_thresholds: NotRequired[list[str]]
    judged_tags: NotRequired[list[str]]
    focus: NotRequired[str]
    focus_items: NotRequired[int]
    threshold: NotRequired[float]
    threshold_from_probe: NotRequired[bool]
    recall: NotRequired[float]
    precision: NotRequired[float]


_EXAMPLE_INPUTS = {
    "single": '"A text."',
    "pair": '{"text": "A text.", "text_pair": "Another."}',
}
_COMPARISON_INPUT = r'{"text": "The prompt.\nThe first reply.", "text_pair": "The second reply."}'
_PIPELINE_LINES = """\
from transformers import pipeline

classify = pipeline("text-classification", "THIS_FOLDER")
text = {text}
answers = classify(text, top_k=None, truncation=True)
probabilities = {{answer["label"]: answer["score"] for answer in answers}}
"""
_TAG_LINES = """\
thresholds = classify.model.config.budgetsweep["thresholds"]
tags = [tag for tag in thresholds if probabilities[tag] >= thresholds[tag]]
"""
_LABEL_LINES = """\
label = max(probabilities, key=probabilities.get)
"""
_FOCUS_LINES = """\
settings = classify.model.config.budgetsweep
flagged = probabilities[settings["focus"]] >= settings["threshold"]
"""


_ABSTENTION_HINT = (
    "The model is right more often if it may pass on the texts that it is least sure of. "
    "`predict --accuracy` marks those, and the model's README.md shows how much that gains."
)
"""The terminal has this in place of the card's table."""


def summarize_model(facts: ModelFacts) -> list[str]:
    """Say how an exported model was trained, how well it scores, and how to read its outputs.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Returns:
        Short paragraphs of plain text, on its training and its score. Where they apply, others
        follow on the tags' thresholds, how long texts are cut, the test accuracy, the threshold of
        the class that matters most, and classes that it all but never gets right.
    """
    paragraphs = [_training_paragraph(facts), _score_paragraph(facts)]
    if thresholds := facts.get("thresholds"):
        phrases = [f'"{tag}" from {threshold:.3f}' for tag, threshold in thresholds.items()]
        paragraphs.append(
            f"Each tag has a probability of its own. `predict` gives {join_with_and(phrases)}."
        )
    if defaults := facts.get("default_thresholds"):
        names = join_with_and([f'"{name}"' for name in defaults])
        paragraphs.append(
            f"The held-out items do not show that it has learnt {names}. So the threshold is 0.5, "
            "which few texts reach unless the class is common. More examples would help."
        )
    if ends := facts["ends"]:
        paragraphs.append(
            f"Its tokenizer keeps a long text's first {ends[0]:,} and last {ends[1]:,} characters."
        )
    if facts["test_items"] and not facts["multi_label"]:
        paragraphs.append(
            f"Accuracy is {facts['accuracy']:.3f} on the {facts['test_items']:,} test items, "
            f"against {_describe_reference(facts['labels_per_scored_item'])}."
        )
    paragraphs += _focus_paragraphs(facts)
    paragraphs += [_ABSTENTION_HINT, _serving_paragraph(facts)]
    scores = [ClassScore(**score) for score in facts["class_scores"]]
    missed = [score for score in scores if score.name in facts["never_predicted"]]
    return paragraphs + missed_class_warnings(missed)


def render_model_card(facts: ModelFacts) -> str:
    """Render an exported model's card for the Hugging Face Hub, without writing a file.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Returns:
        Markdown with YAML front matter, the classes, how to load the model, the paragraphs of
        `summarize_model` and the data's attribution. The user's names are escaped.
    """
    classes = _escape_markdown(join_with_and(list(facts["classes"])))
    paragraphs = [
        _hub_front_matter(facts),
        f"# A classifier for {_escape_markdown(facts['dataset'])}",
        f"Its classes are {classes}. A probability is the share of annotators who are expected to "
        "give that class.",
        _loading_instructions(facts),
    ]
    summary = [text for text in summarize_model(facts) if text != _ABSTENTION_HINT]
    paragraphs += map(_escape_markdown, summary)
    paragraphs += _abstention_table(facts)
    if facts["has_onnx"]:
        paragraphs.append(
            "`model.onnx` takes the tokenizer's outputs, and gives `logits`. Their "
            f"{'sigmoid' if facts['multi_label'] else 'softmax'} is the probabilities, as was "
            "checked with ONNX Runtime."
        )
    if facts["layer"]:
        paragraphs.append(
            "Its last layer only averages the tokens. To train it further, drop that layer and "
            "pool by the mean."
        )
    paragraphs.append(
        "It has been checked only on texts and annotators like those it was trained with."
    )
    paragraphs.append(
        "`trained_on.bin` has a hash of each text that it learnt from, so that `budgetsweep "
        "evaluate` can leave those out. Whoever has the file can check whether a text that they "
        "know was among them. The model works without it."
    )
    if credit := _escape_markdown(facts["credit"]):
        paragraphs.append(credit)
    return "\n\n".join(paragraphs) + "\n"


def _training_paragraph(facts: ModelFacts) -> str:
    """Write the paragraph on how an exported model was trained.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Returns:
        Sentences on its base model, its way of training, and the labels and items that it learnt
        from. The saved epoch and the temperature follow, unless that epoch is 0, where the linear
        probe that training started from was kept.
    """
    method = f"was trained on {describe_training(facts['strategy'], facts['recipe'])}"
    if facts["from_probe"]:
        probe = f"a probe on layer {facts['layer']}" if facts["layer"] else "a probe"
        if facts["epoch"]:
            method += f", starting from {probe}"
        else:
            method = (
                f"is saved with {probe}, since training did not improve on that on the dev items"
            )
    sources = (
        f"{facts['training_labels']:,} labels on {facts['training_items']:,} items of the "
        f'dataset "{facts["dataset"]}"'
    )
    if facts["machine_items"]:
        sources += f", and {facts['machine_items']:,} model-labelled items"
    paragraph = f"{facts['base_model']} {method}. It learnt from {sources}."
    if facts["epoch"]:
        paragraph += (
            f" The weights are those after epoch {facts['epoch']}, with a temperature of "
            f"{facts['temperature']:.2f}, both chosen on {facts['dev_items']:,} dev items."
        )
    return paragraph


def _score_paragraph(facts: ModelFacts) -> str:
    """Write the paragraph on an exported model's score.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Returns:
        The score with its interval, and the items and labels that it is measured on. Then what
        training added to a linear probe, if that was measured and the saved epoch is not 0, and any
        score that an order forecast for it.
    """
    name = metric_name(facts["metric"])
    if "judged_tags" in facts:
        name += f" over {join_with_and(facts['judged_tags'])}"
    paragraph = (
        f"Its {name} is {_format_estimate(facts['score'])}, measured on {facts['score_items']:,} "
        f"items against {_describe_reference(facts['score_labels_per_item'])}."
    )
    over_probe = facts["over_probe"]
    if over_probe and facts["epoch"]:
        paragraph += (
            f" That is the probe's cross-validated score, plus the {_format_estimate(over_probe)} "
            "that fine-tuning added on held-out items."
        )
    if promised := facts["promised"]:
        other = "" if facts["promised_of"] == facts["base_model"] else f" of {facts['promised_of']}"
        expected = f"{_format_estimate(promised)}{other}"
        paragraph += f" For the labels that have come, the order expected {expected}."
    return paragraph


def _focus_paragraphs(facts: ModelFacts) -> Iterator[str]:
    """Yield the paragraph on flagging the class that matters most, if the model has such a class.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Yields:
        At most one paragraph: the threshold with its recall, its precision and the items that it
        rests on, or that there is none since no held-out item has the class.
    """
    if "threshold" in facts:
        basis = "with a cross-validated probe" if facts["threshold_from_probe"] else "in dev"
        yield (
            f'Flag "{facts["focus"]}" from a probability of {facts["threshold"]:.3f}: that has '
            f"recall {facts['recall']:.2f} and precision {facts['precision']:.2f} on items that "
            "were not used to set the threshold. It rests on "
            f"{format_count(facts['focus_items'], 'item')} of that class, {basis}."
        )
    elif "focus" in facts:
        yield f'No held-out item is "{facts["focus"]}", so it has no threshold.'


def _share_by_accuracy(levels: list[AccuracyLevel]) -> dict[float, float]:
    """Return the largest share that is answered at each accuracy, rounded down to two decimals."""
    share_at: dict[float, float] = {}
    for level in levels:
        accuracy = math.floor(100 * level["accuracy"]) / 100
        if accuracy > max(share_at, default=-1):
            share_at[accuracy] = level["share"]
    return share_at


def _abstention_table(facts: ModelFacts) -> list[str]:
    """Write the Markdown blocks that set accuracy against the share of texts that is answered."""
    share_at = _share_by_accuracy(facts["accuracy_levels"][::2])
    rows = [f"| {share:.0%} | {accuracy:.2f} |" for accuracy, share in share_at.items()]
    return [
        "You can raise its accuracy by using only its most confident answers. The accuracies "
        "below are conservative: 80% of bootstrap resamples of the held-out items reach them.",
        "\n".join(["| Texts answered | Accuracy on those |", "|---|---|", *rows]),
    ]


def _serving_paragraph(facts: ModelFacts) -> str:
    """Write the paragraph on an exported model's size, and its time for a text."""
    return (
        f"It takes {facts['megabytes']:,g} MB, and about {facts['milliseconds_per_text']:,g} ms a "
        f"text in batches on {facts['timed_on']}."
    )


def _format_estimate(estimate: dict[str, float]) -> str:
    """Return a dictionary of `estimate`, `low` and `high` as in "0.810 (0.790 to 0.830)"."""
    return Estimate(**estimate).describe(".3f")


def _describe_reference(labels_per_item: int) -> str:
    """Name the labels that a score is measured against, as they follow "against" in a sentence.

    Args:
        labels_per_item: The median number of labels on the scored items.

    Returns:
        Words such as "3 labels each", or for one label "one person's label each, whose mistakes
        make it an underestimate".
    """
    if labels_per_item > 1:
        return f"{labels_per_item} labels each"
    return "one person's label each, whose mistakes make it an underestimate"


def _loading_instructions(facts: ModelFacts) -> str:
    """Write Markdown that shows how to get `predict`'s answer with `transformers` alone.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Returns:
        A Python block that calls a text-classification pipeline, and applies any thresholds. It
        reads those from config.json, so none of the user's names stand in code. Multiple choice has
        no pipeline, and gets a sentence that names `AutoModelForMultipleChoice`.
    """
    if facts["task"] not in _EXAMPLE_INPUTS:
        return (
            "Load it with `AutoModelForMultipleChoice`: `transformers` has no pipeline for this "
            "task."
        )
    example = _COMPARISON_INPUT if len(facts["fields"]) == 3 else _EXAMPLE_INPUTS[facts["task"]]
    code = _PIPELINE_LINES.format(text=example)
    code += _TAG_LINES if facts["multi_label"] else _LABEL_LINES
    if "threshold" in facts:
        code += _FOCUS_LINES
    return f"```python\n{code}```"


def _hub_front_matter(facts: ModelFacts) -> str:
    """Write the YAML block from which the Hugging Face Hub reads a model's task and score.

    Args:
        facts: What is stored about the exported model in its budgetsweep.json.

    Returns:
        The block between two lines of "---". It names the base model only if that is on the Hub.
    """
    task = "multiple-choice" if facts["task"] == "choice" else "text-classification"
    metric, dataset = facts["metric"], facts["dataset"]
    score = {
        "type": metric,
        "name": metric_name(metric),
        "value": round(facts["score"]["estimate"], 4),
    }
    result = {
        "task": {"type": task},
        "dataset": {"type": dataset, "name": dataset},
        "metrics": [score],
    }
    metadata: dict[str, Any] = {"library_name": "transformers", "pipeline_tag": task}
    if facts["is_on_hub"]:
        metadata["base_model"] = facts["base_model"]
    metadata["tags"] = ["budgetsweep"]
    metadata["metrics"] = [metric]
    metadata["model-index"] = [{"name": f"A classifier for {dataset}", "results": [result]}]
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---"


def _escape_markdown(text: str) -> str:
    """Put text on one line, and escape the characters that Markdown or HTML would interpret."""
    return re.sub(r"([\\`*_\[\]<>#|&])", r"\\\1", " ".join(text.split()))
