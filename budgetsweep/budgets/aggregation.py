"""This module infers each item's class from labels whose annotators differ in reliability."""

import numpy as np
from scipy.special import digamma, softmax

_MAX_ITERATIONS = 100
_SETTLED = 1e-5
"""Iteration ends once no item's probability moves by more than this."""
_TINY = 1e-10
_COMPETENCE_PRIOR = 0.5
_GUESS_PRIOR = 10.0


def dawid_skene(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit a confusion matrix for each annotator, by the EM algorithm of Dawid and Skene (1979).

    Args:
        counts: Items × classes. Their shares are the first estimate.
        labels: A row for each label, with the numbers of its item, its annotator and its class.

    Returns:
        The probability of each item's true class, items × classes.
    """
    item, annotator, label = labels.T
    classes = counts.shape[1]
    answer = annotator * classes + label
    answers = (annotator.max() + 1) * classes
    posterior = counts / counts.sum(axis=1, keepdims=True)
    is_used = counts.any(axis=0)
    was_given = np.bincount(answer, minlength=answers).reshape(-1, classes, 1) > 0
    for _ in range(_MAX_ITERATIONS):
        # Annotators × given classes × true classes
        confusion = _sum_by(answer, posterior[item], answers).reshape(-1, classes, classes)
        confusion = np.maximum(confusion, _TINY) * was_given
        confusion /= confusion.sum(axis=1, keepdims=True)
        evidence = _sum_by(item, np.log(confusion[annotator, label]), len(counts))
        log_prior = np.where(is_used, np.log(np.maximum(posterior.mean(axis=0), _TINY)), -np.inf)
        earlier, posterior = posterior, softmax(log_prior + evidence, axis=1)
        if np.abs(posterior - earlier).max() < _SETTLED:
            break
    return posterior


def mace(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit how often each annotator knows the class, and how they guess otherwise.

    This is MACE (Hovy et al., 2013), by variational Bayes with the paper's priors. It starts from
    annotators who know half of the time, in place of random restarts.

    Args:
        counts: Items × classes, of which only the shape is used.
        labels: A row for each label, with the numbers of its item, its annotator and its class.

    Returns:
        The probability of each item's true class, items × classes.
    """
    item, annotator, label = labels.T
    items, classes = counts.shape
    annotators = annotator.max() + 1
    labels_given = np.bincount(annotator)
    guesses_and_knows = np.full((annotators, 2), 0.5)
    guess_shares = np.full((annotators, classes), 1 / classes)
    posterior = np.zeros(counts.shape)
    for _ in range(_MAX_ITERATIONS):
        if_guessed = guesses_and_knows[annotator, 0] * guess_shares[annotator, label]
        if_true = if_guessed + guesses_and_knows[annotator, 1]
        evidence = np.bincount(
            item * classes + label, np.log(if_true / if_guessed), items * classes
        )
        earlier, posterior = posterior, softmax(evidence.reshape(counts.shape), axis=1)
        if np.abs(posterior - earlier).max() < _SETTLED:
            break
        was_guess = 1 - posterior[item, label] * (1 - if_guessed / if_true)
        guesses = np.bincount(annotator * classes + label, was_guess, annotators * classes)
        guesses = guesses.reshape(annotators, classes)
        totals = np.column_stack([guesses.sum(axis=1), labels_given - guesses.sum(axis=1)])
        guesses_and_knows = _variational_shares(totals + _COMPETENCE_PRIOR)
        guess_shares = _variational_shares(guesses + _GUESS_PRIOR)
    return posterior


def _variational_shares(counts: np.ndarray) -> np.ndarray:
    """Return exp(E[log p]) under a Dirichlet distribution with each row of `counts`."""
    return np.exp(digamma(counts) - digamma(counts.sum(axis=1, keepdims=True)))


def _sum_by(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """Add up the rows of `values` that have the same number in `group`, for each of the groups."""
    return np.column_stack([np.bincount(group, column, groups) for column in values.T])
