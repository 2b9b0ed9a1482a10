"""A study's headline comparisons, each as a question and its answer."""

from typing import Any

from budgetsweep.analysis.arms import Arm
from budgetsweep.analysis.findings import HEADLINE, Findings
from budgetsweep.analysis.wording import expectation, metric_name, priced, training

QUESTIONS = {
    "accuracy": "If you need the most likely class",
    "kl_nats_calibrated": "If you need the spread of opinions",
}


def answers(
    findings: Findings, search: dict[str, Any] | None, currency: str
) -> list[dict[str, Any]]:
    found = [_search_answer(search, currency)] if search else []
    found += [
        _answer(f"{QUESTIONS[metric]}, from scratch", spend)
        for metric in HEADLINE
        for spend in findings.spending
        if spend.metric == metric
    ]
    scope = ", among the budgets tried" if findings.spending else ""
    # A search's trials are a lopsided sample, and its winner is the answer.
    found += [
        _answer(QUESTIONS[entry.metric] + scope, entry)
        for entry in findings.recommendations
        if entry.metric in HEADLINE and not search
    ]
    _drop_repeated_notes(found)
    return found


def _answer(question: str, advice: Any) -> dict[str, Any]:
    return {"question": question, "sentence": advice.sentence, "notes": list(advice.notes)}


def _drop_repeated_notes(answers: list[dict[str, Any]]) -> None:
    seen: set[str] = set()
    for answer in answers:
        answer["notes"] = [note for note in answer["notes"] if note not in seen]
        seen.update(answer["notes"])


def _search_answer(search: dict[str, Any], currency: str) -> dict[str, Any]:
    arm, holdout, metric = Arm.from_budget(search["best"]), search["holdout"], search["metric"]
    sentence = (
        f"The winner of {len(search['trials'])} trials among {search['configurations']:,} "
        f"configurations is {priced(arm, currency)}, trained on "
        f"{training(arm.strategy, arm.recipe)}. "
        f"On {holdout['items']:,} items that the search never saw, it has "
        f"{expectation(metric, holdout['estimate'], holdout['low'], holdout['high'])}."
    )
    return {"question": f"The search, on {metric_name(metric)}", "sentence": sentence, "notes": []}
