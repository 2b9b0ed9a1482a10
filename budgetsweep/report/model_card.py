"""What is said of an exported model, in its card and in the terminal."""

import re
from typing import NotRequired, TypedDict

from budgetsweep.scoring.wording import counted, listed, training


class ModelFacts(TypedDict):
    """budgetsweep.json. Scores are on the test items, or without any on the dev items."""

    dataset: str
    credit: str
    base_model: str
    task: str
    classes: tuple[str, ...]
    strategy: str
    recipe: str
    epoch: int
    temperature: float
    training_items: int
    training_labels: int
    machine_items: int
    dev_items: int
    test_items: int
    labels_per_scored_item: int
    accuracy: float
    never_predicted: list[str]
    focus: NotRequired[str]
    focus_dev_items: NotRequired[int]
    threshold: NotRequired[float]
    recall: NotRequired[float]
    precision: NotRequired[float]


_USE = {
    "single": 'classify("A text.", top_k=None, truncation=True)',
    "pair": 'classify({"text": "A text.", "text_pair": "Another."}, top_k=None, truncation=True)',
}


def summary_of(facts: ModelFacts) -> list[str]:
    machine = f", and {facts['machine_items']:,} model-labelled items" * bool(
        facts["machine_items"]
    )
    judged = (
        f"the {facts['test_items']:,} test items"
        if facts["test_items"]
        else "those dev items, which flatters it a little"
    )
    depth = facts["labels_per_scored_item"]
    reference = f"the majority of {depth} labels" if depth > 1 else "single labels, which reads low"
    sentences = [
        f"{facts['base_model']} was trained on {training(facts['strategy'], facts['recipe'])}, "
        f"with {facts['training_labels']:,} labels on {facts['training_items']:,} items of "
        f"{facts['dataset']}{machine}. The weights are those after epoch {facts['epoch']}.",
        f"A temperature of {facts['temperature']:.3f}, fitted on {facts['dev_items']:,} dev items, "
        f"is folded into the last layer. Accuracy is {facts['accuracy']:.3f} on {judged}, "
        f"against {reference}.",
    ]
    if "threshold" in facts:
        sentences.append(
            f'Flag "{facts["focus"]}" from a probability of {facts["threshold"]:.3f}: that has '
            f"recall {facts['recall']:.2f} and precision {facts['precision']:.2f} there. The "
            f"threshold rests on {counted(facts['focus_dev_items'], 'dev item')} of that class."
        )
    elif "focus" in facts:
        sentences.append(f'No dev item is "{facts["focus"]}", so it has no threshold.')
    if missed := [f'"{name}"' for name in facts["never_predicted"]]:
        sentences.append(f"Warning: on these items the likeliest class is never {listed(missed)}.")
    return sentences


def model_card(facts: ModelFacts) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>#|&])", r"\\\1", " ".join(text.split()))

    use = "Load it with `AutoModelForMultipleChoice`: `transformers` has no pipeline for this task."
    if facts["task"] in _USE:
        use = (
            "```python\nfrom transformers import pipeline\n\n"
            f'classify = pipeline("text-classification", "THIS_FOLDER")\n{_USE[facts["task"]]}\n```'
        )
    paragraphs = [
        "---\nlibrary_name: transformers\n---",
        f"# A classifier for {plain(facts['dataset'])}",
        f"Its classes are {plain(listed(list(facts['classes'])))}. A probability is the share of "
        "annotators who are expected to give that class.",
        use,
        *map(plain, summary_of(facts)),
        "It has been checked only on texts and annotators like those it was trained with.",
        plain(facts["credit"]),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
