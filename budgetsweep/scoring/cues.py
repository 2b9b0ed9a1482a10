"""Words that give a class away, by pointwise mutual information (Gururangan et al., 2018)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from budgetsweep.budgets.simulation import majority_labels
from budgetsweep.data.annotations import Annotations
from budgetsweep.errors import InputError

CUES_PER_CLASS = 20
MIN_COUNT = 11
"""Han, Kim and Oh (2020) take constraint words from those used more than 10 times."""

STOP_WORDS = frozenset({
    "a", "an", "the", "this", "that", "these", "those", "am", "is", "are", "was", "were", "be",
    "been", "being", "has", "have", "had", "do", "does", "did", "and", "or", "of", "to", "in",
    "on", "at", "by", "for", "with", "from", "as", "i", "you", "he", "she", "it", "we", "they",
    "me", "him", "her", "us", "them", "my", "your", "his", "its", "our", "their",
})  # fmt: skip
"""Requiring one of these constrains nobody. Negations and quantifiers are left in on purpose."""

_WORD = re.compile(r"[^ ']+(?:'[^ ']+)*")
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


class _WordCharacters(dict[int, str]):
    """Blanks all but letters, marks and digits. `\\w` would split Hindi at its vowel signs."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(
            code, chr(code) if unicodedata.category(chr(code))[0] in "LMN" else " "
        )


_CHARACTERS = _WordCharacters({ord("'"): "'", ord("’"): "'"})


def split_words(text: str) -> list[str]:
    """A text's words in lower case. The writing task's words.js must split in the same way."""
    return _WORD.findall(unicodedata.normalize("NFC", text).lower().translate(_CHARACTERS))


def lacks_spaces(texts: Sequence[str]) -> bool:
    """Whether most texts are in a script without spaces, and were not segmented."""
    sample = texts[:: len(texts) // 1000 + 1]
    runs = [t.split() for t in sample if 2 * len(_UNSPACED.findall(t)) > len("".join(t.split()))]
    unbroken = sum(len(run) == 1 or sum(map(len, run)) > 8 * len(run) for run in runs)
    return 2 * unbroken > len(sample)


@dataclass(frozen=True, eq=False)
class WordCounts:
    """How often each word is used in each class. Words are in alphabetical order."""

    words: tuple[str, ...]
    classes: tuple[str, ...]
    counts: np.ndarray
    """Words × classes."""
    text_count: int

    @cached_property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @cached_property
    def pmi_bits(self) -> np.ndarray:
        """log₂ p(w, c) / (p(w) p(c)) over all uses of words. Minus infinity where there is none."""
        return self._pmi(0.0)

    @cached_property
    def smoothed_pmi_bits(self) -> np.ndarray:
        """With 10 uses added per word and class at 10,000 texts, growing as the square root.

        They are shared out as the classes' words are, or rare words would lead in rare classes.
        """
        return self._pmi(np.sqrt(self.text_count) / 10)

    def cue_rows(self, column: int, most: int = CUES_PER_CLASS) -> np.ndarray:
        """The rows of the words that point to a class most."""
        order = np.lexsort((-self.totals, -self.smoothed_pmi_bits[:, column].round(9)))
        return order[self.pmi_bits[order, column].round(9) > 0][:most]

    def constraint_rows(
        self, column: int, most: int, min_count: int, stop_words: Collection[str]
    ) -> np.ndarray:
        """The rows of the words that a class avoids most. Ties go to the more frequent word."""
        pmi = self.pmi_bits[:, column].round(9)
        order = np.lexsort((-self.totals, pmi))
        rows = order[(pmi[order] < 0) & (self.totals[order] >= min_count)]
        return rows[np.array([self.words[r] not in stop_words for r in rows], dtype=bool)][:most]

    def _pmi(self, added: float) -> np.ndarray:
        share = self.counts.sum(axis=0) / self.counts.sum()
        counts = self.counts + added * len(self.classes) * share
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log2(counts / counts.sum(axis=1, keepdims=True) / share)


def count_words(data: Annotations, fields: Sequence[str]) -> WordCounts:
    """Count these fields' words by majority label. Options count as right or wrong ones."""
    gold, classes = majority_labels(data, data.counts, 0), data.classes
    texts = [text for name in fields for text in data.texts[name]]
    labels = np.tile(gold, len(fields))
    if tuple(fields) == data.choices:
        classes = ("right option", "wrong option")
        labels = (labels != np.repeat(np.arange(len(fields)), len(data))).astype(int)
    if lacks_spaces(texts):
        raise InputError(
            f"{data.name}: {', '.join(fields)} is written without spaces between words, so its "
            "words cannot be counted. Put spaces in with a word segmenter for the language."
        )
    uses: list[Counter[str]] = [Counter() for _ in classes]
    for text, label in zip(texts, labels.tolist(), strict=True):
        uses[label].update(split_words(text))
    words = tuple(sorted(set().union(*uses)))
    if not words:
        raise InputError(f"{data.name}: {', '.join(fields)} holds no words. Name another field.")
    counts = np.array([[in_class[word] for in_class in uses] for word in words])
    return WordCounts(words, classes, counts, len(texts))
