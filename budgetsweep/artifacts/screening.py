"""Which written sentences are kept: first by the task's rules, then by majority vote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from budgetsweep.artifacts.submissions import Submission
from budgetsweep.artifacts.task import NO_CLASS, Task
from budgetsweep.data.spelling import fold
from budgetsweep.errors import InputError
from budgetsweep.hashing import digest
from budgetsweep.scoring.cues import split_words


@dataclass
class Sentence:
    id: str
    """From the premise and the words alone, so that it tells validators nothing."""
    premise: str
    hypothesis: str
    label: str
    source: Submission
    removed: str | None


def check(task: Task, submissions: Sequence[Submission]) -> list[Sentence]:
    """Every sentence that was asked for, with the first reason to remove it."""
    sentences, kept = [], set()
    for one in submissions:
        for slot, premise_id in one.slots("premise_id"):
            if premise_id not in task.premises:
                raise InputError(
                    f'{one.place}: this task has no premise "{premise_id:.40}". Download the '
                    "results again, and leave their input columns as they are."
                )
            texts = [
                one.answers.get(f"sentence_{slot}_{n + 1}", "") for n in range(len(task.meanings))
            ]
            ids = ["s" + digest(premise_id, split_words(text))[:16] for text in texts]
            for key, text, label in zip(ids, texts, task.meanings, strict=True):
                reason = one.refused or task.fault(premise_id, label, text)
                if not reason and ids.count(key) > 1:
                    reason = "written for two classes"
                if not reason and (key, label) in kept:
                    reason = "duplicate"
                if not reason:
                    kept.add((key, label))
                sentences.append(Sentence(key, task.premises[premise_id], text, label, one, reason))
    return sentences


def vote(
    task: Task, sentences: Sequence[Sentence], submissions: Sequence[Submission], min_votes: int
) -> Counter[str]:
    """Remove each sentence whose class does not get more than half of its votes.

    Returns the votes that were not counted, by reason.
    """
    writers: dict[str, set[str]] = {}
    for sentence in sentences:
        writers.setdefault(sentence.id, set()).add(sentence.source.worker)
    answers = {fold(name): name for name in (*task.meanings, NO_CLASS)}
    votes: dict[str, Counter[str]] = {key: Counter() for key in writers}
    ignored: Counter[str] = Counter()
    voted = set()
    for one in submissions:
        for slot, key in one.slots("item_id"):
            if key not in votes:
                raise InputError(
                    f"{one.place} is a vote on a sentence that is not among the writers' results. "
                    "Give all of the files that the validation task was made from."
                )
            answer = one.answers.get(f"label_{slot}", "")
            if one.refused or not answer:
                ignored[one.refused or "empty"] += 1
            elif fold(answer) not in answers:
                raise InputError(
                    f'{one.place}: the answer "{answer:.40}" is not one of '
                    f"{', '.join(answers.values())}. Fix it, or download the results again."
                )
            elif one.worker and one.worker in writers[key]:
                ignored["by the sentence's writer"] += 1
            elif one.worker and (one.worker, key) in voted:
                ignored["second vote by one person"] += 1
            else:
                voted.add((one.worker, key))
                votes[key][answers[fold(answer)]] += 1
    for sentence in sentences:
        sentence.removed = sentence.removed or _verdict(votes[sentence.id], sentence, min_votes)
    return ignored


def _verdict(votes: Counter[str], sentence: Sentence, min_votes: int) -> str | None:
    if votes.total() < min_votes:
        return "too few votes"
    [(winner, count)] = votes.most_common(1)
    if 2 * count <= votes.total():
        return "no majority"
    if winner == NO_CLASS:
        return "majority for no class"
    return None if winner == sentence.label else "majority for another class"
