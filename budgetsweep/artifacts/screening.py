"""This module decides which written sentences are kept: by the task's rules, and then by vote."""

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
    """What one writer wrote for one premise and class.

    Attributes:
        id: A hash of the premise and the words alone, so that it tells validators nothing.
        premise: The text that the writer was given.
        hypothesis: The sentence, which may be empty.
        label: The class that it was written for.
        submission: The page on which it was handed in.
        removal_reason: Why it is left out of the dataset, or None while it is kept.
    """

    id: str
    premise: str
    hypothesis: str
    label: str
    submission: Submission
    removal_reason: str | None


def check_sentences(task: Task, submissions: Sequence[Submission]) -> list[Sentence]:
    """Check the writers' sentences against the task's rules, and against each other for repeats.

    A sentence is marked for removal if its page was rejected or cancelled, `Task.find_fault` finds
    a fault, the page has the same words for another class of that premise, or an earlier accepted
    sentence has the same premise, words and class.

    Args:
        task: What the writers were asked for.
        submissions: The pages that they handed in.

    Returns:
        Every sentence that was asked for, with the first reason to remove it, if there is one.

    Raises:
        InputError: If a page has a premise that is not the task's.
    """
    sentences = []
    accepted: set[tuple[str, str]] = set()
    for submission in submissions:
        for slot, premise_id in submission.used_slots("premise_id"):
            if premise_id not in task.premises:
                raise InputError(
                    f'{submission.location}: this task has no premise "{premise_id:.40}". Download '
                    "the results again, and leave their input columns as they are."
                )
            premise = task.premises[premise_id]
            texts = [
                submission.answers.get(f"sentence_{slot}_{box}", "")
                for box in range(1, len(task.meanings) + 1)
            ]
            ids = ["s" + digest(premise_id, split_words(text))[:16] for text in texts]
            for sentence_id, text, label in zip(ids, texts, task.meanings, strict=True):
                reason = submission.refusal_reason or task.find_fault(premise_id, label, text)
                if not reason and ids.count(sentence_id) > 1:
                    reason = "written for two classes"
                if not reason and (sentence_id, label) in accepted:
                    reason = "duplicate"
                if not reason:
                    accepted.add((sentence_id, label))
                sentences.append(Sentence(sentence_id, premise, text, label, submission, reason))
    return sentences


def apply_votes(
    task: Task, sentences: Sequence[Sentence], submissions: Sequence[Submission], min_votes: int
) -> Counter[str]:
    """Mark for removal each sentence whose class does not get more than half of its votes.

    One with fewer than `min_votes` is marked too. A vote is not counted if it is empty, was
    rejected or cancelled, is by the sentence's writer, or is a person's second on it.

    Args:
        task: The task, which has the classes.
        sentences: All that were written. Their `removal_reason` is set in place, unless they
            already have one.
        submissions: The validators' pages.
        min_votes: The fewest counted votes with which a sentence can be kept.

    Returns:
        The number of votes that were not counted, by reason.

    Raises:
        InputError: If a vote is on an unknown sentence, or for an unknown class.
    """
    votes, ignored = _count_votes(task, sentences, submissions)
    for sentence in sentences:
        if not sentence.removal_reason:
            sentence.removal_reason = _reason_to_remove_by_vote(
                votes[sentence.id], sentence.label, min_votes
            )
    return ignored


def _count_votes(
    task: Task, sentences: Sequence[Sentence], submissions: Sequence[Submission]
) -> tuple[dict[str, Counter[str]], Counter[str]]:
    """Count the validators' votes on which class each written sentence belongs to.

    A vote is ignored if it is empty, was rejected or cancelled, is by the sentence's writer, or is
    a person's second on that sentence.

    Args:
        task: The writing task, which has the classes.
        sentences: All that were written, with their writers.
        submissions: The pages that the validators handed in.

    Returns:
        For each sentence's id, its votes by class or "none of these". And the number of ignored
        votes by reason.

    Raises:
        InputError: If a vote is on an unknown sentence, or for an unknown class.
    """
    writers: dict[str, set[str]] = {}
    for sentence in sentences:
        writers.setdefault(sentence.id, set()).add(sentence.submission.worker)
    class_by_folded_name = {fold(name): name for name in (*task.meanings, NO_CLASS)}
    votes: dict[str, Counter[str]] = {sentence_id: Counter() for sentence_id in writers}
    ignored: Counter[str] = Counter()
    counted: set[tuple[str, str]] = set()
    for submission in submissions:
        voter = submission.worker
        for slot, sentence_id in submission.used_slots("item_id"):
            if sentence_id not in votes:
                raise InputError(
                    f"{submission.location} is a vote on a sentence that is not among the writers' "
                    "results. Give all of the files that the validation task was made from."
                )
            answer = submission.answers.get(f"label_{slot}", "")
            if submission.refusal_reason:
                ignored[submission.refusal_reason] += 1
            elif not answer:
                ignored["empty"] += 1
            elif fold(answer) not in class_by_folded_name:
                raise InputError(
                    f'{submission.location}: the answer "{answer:.40}" is not one of '
                    f"{', '.join(class_by_folded_name.values())}. Fix it, or download the results "
                    "again."
                )
            elif voter and voter in writers[sentence_id]:
                ignored["by the sentence's writer"] += 1
            elif voter and (voter, sentence_id) in counted:
                ignored["second vote by one person"] += 1
            else:
                counted.add((voter, sentence_id))
                votes[sentence_id][class_by_folded_name[fold(answer)]] += 1
    return votes, ignored


def _reason_to_remove_by_vote(votes: Counter[str], label: str, min_votes: int) -> str | None:
    """Decide from the validators' votes whether a written sentence is removed.

    Args:
        votes: The number of votes for each class, or for "none of these".
        label: The class that the sentence was written for.
        min_votes: The fewest votes in all with which it can be kept.

    Returns:
        None if there are enough votes and over half are for `label`. Otherwise "too few votes", "no
        majority", "majority for no class" or "majority for another class".
    """
    if votes.total() < min_votes:
        return "too few votes"
    [(winner, winning_votes)] = votes.most_common(1)
    if 2 * winning_votes <= votes.total():
        return "no majority"
    if winner == NO_CLASS:
        return "majority for no class"
    return None if winner == label else "majority for another class"
