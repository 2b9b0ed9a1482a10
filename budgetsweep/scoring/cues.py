"""This module finds words that give a class away, by pointwise mutual information (PMI).

The method is from Gururangan et al. (2018). A *cue* is a word that points to a class, and a
*constraint* is a word that a class avoids, which writers can then be asked to use.
"""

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
_UNSPACED_CHARACTER = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
"""These are the characters of Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han."""
_MAX_SEGMENTED_WORD_LENGTH = 8
"""In those scripts, a text whose mean word has more characters than this was not segmented."""
_SAMPLED_TEXTS = 1000


class _WordCharacters(dict[int, str]):
    """This table for `str.translate` turns all but letters, marks and digits into spaces.

    The pattern `\\w` would split Hindi at its vowel signs.
    """

    def __missing__(self, code: int) -> str:
        """Work out what a character becomes when texts are split into words, and store that.

        Args:
            code: Its Unicode code point.

        Returns:
            The character itself if it is a letter, a mark or a number, and else a space.
        """
        character = chr(code)
        is_in_word = unicodedata.category(character)[0] in "LMN"
        return self.setdefault(code, character if is_in_word else " ")


_WORD_CHARACTERS = _WordCharacters({ord("'"): "'", ord("’"): "'"})


def split_words(text: str) -> list[str]:
    """Split a text into lower-case words. The writing task's words.js must split in the same way.

    Args:
        text: A text in any script that puts spaces between words.

    Returns:
        Its runs of letters, marks and digits, with the apostrophes inside them.

    Examples:
        >>> split_words("Nobody’s home, it ISN'T 9 o'clock!")
        ["nobody's", 'home', 'it', "isn't", '9', "o'clock"]
    """
    return _WORD.findall(unicodedata.normalize("NFC", text).lower().translate(_WORD_CHARACTERS))


def lacks_spaces(texts: Sequence[str]) -> bool:
    """Say whether most texts are in a script without spaces, such as Chinese, and not segmented.

    Args:
        texts: The texts, of which at most 1,000 evenly spaced ones are looked at.

    Returns:
        True if over half of those are mostly in such a script, and have no spaces or more than 8
        characters per word on average. It is False if there are no texts.
    """
    sample = texts[:: len(texts) // _SAMPLED_TEXTS + 1]
    return 2 * sum(map(_is_unsegmented, sample)) > len(sample)


def _is_unsegmented(text: str) -> bool:
    """Say whether a text is mostly in a script without spaces, and is not split into words.

    Over half of its characters other than white space must be Thai, Lao, Tibetan, Myanmar, Khmer,
    kana or Han. White space must also leave it in one piece, or in pieces of over 8 characters on
    average.
    """
    words = text.split()
    characters = sum(map(len, words))
    if 2 * len(_UNSPACED_CHARACTER.findall(text)) <= characters:
        return False
    return len(words) == 1 or characters > _MAX_SEGMENTED_WORD_LENGTH * len(words)


@dataclass(frozen=True, eq=False)
class WordCounts:
    """Word counts say how often each word is used in the texts of each class.

    Attributes:
        words: The words, in alphabetical order.
        classes: The names of the classes.
        counts: The numbers of uses, words × classes.
        text_count: The number of texts that were counted.
    """

    words: tuple[str, ...]
    classes: tuple[str, ...]
    counts: np.ndarray
    text_count: int

    @cached_property
    def totals(self) -> np.ndarray:
        """The number of uses of each word, over all classes."""
        return self.counts.sum(axis=1)

    @cached_property
    def pmi_bits(self) -> np.ndarray:
        """The pointwise mutual information of each word and class, words × classes, in bits.

        It is log₂ p(w, c) / (p(w) p(c)) over all uses of words. It is −∞ where a class never uses
        the word, and NaN for a class without any words.
        """
        return self._pmi_bits(added_uses=0.0)

    @cached_property
    def smoothed_pmi_bits(self) -> np.ndarray:
        """The pointwise mutual information in bits, words × classes, smoothed against rare words.

        Each word gets √texts / 10 added uses per class, which is 10 at 10,000 texts. They are
        shared out as the classes' words are, or rare words would lead in rare classes.
        """
        return self._pmi_bits(added_uses=np.sqrt(self.text_count) / 10)

    def cue_rows(self, column: int, most: int = CUES_PER_CLASS) -> np.ndarray:
        """Find the words that point to a class most, by smoothed pointwise mutual information.

        Args:
            column: The class's number.
            most: The most words to return.

        Returns:
            Positions in `words`, the strongest first, and of equals the more frequent. Only words
            whose unsmoothed value is positive qualify, so there may be none.
        """
        order = np.lexsort((-self.totals, -self.smoothed_pmi_bits[:, column].round(9)))
        return order[self.pmi_bits[order, column].round(9) > 0][:most]

    def constraint_rows(
        self, column: int, most: int, min_count: int, stop_words: Collection[str]
    ) -> np.ndarray:
        """Find the words that a class avoids most, by negative pointwise mutual information (PMI).

        Args:
            column: The class's number.
            most: The most words to return.
            min_count: The fewest uses, over all classes, that a word needs.
            stop_words: Words to leave out.

        Returns:
            Positions in `words`, the lowest unsmoothed PMI first. Ties go to the more frequent
            word. Only words with a PMI below 0 qualify, so there may be none.
        """
        pmi = self.pmi_bits[:, column].round(9)
        order = np.lexsort((-self.totals, pmi))
        rows = order[(pmi[order] < 0) & (self.totals[order] >= min_count)]
        is_allowed = np.array([self.words[row] not in stop_words for row in rows], dtype=bool)
        return rows[is_allowed][:most]

    def _pmi_bits(self, added_uses: float) -> np.ndarray:
        """Compute the pointwise mutual information of each word and class, with optional smoothing.

        Args:
            added_uses: The uses to add to each word per class on average. They are shared out among
                the classes in proportion to the classes' total uses of words.

        Returns:
            log₂ p(class | word) / p(class), words × classes. It is −∞ where a count stays 0, and
            NaN for a class without any words.
        """
        class_share = self.counts.sum(axis=0) / self.counts.sum()
        counts = self.counts + added_uses * len(self.classes) * class_share
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log2(counts / counts.sum(axis=1, keepdims=True) / class_share)


def count_words(data: Annotations, fields: Sequence[str]) -> WordCounts:
    """Count the words of some text fields, by the majority label of their items.

    Args:
        data: The labelled texts.
        fields: The fields to count. If they are the options of a multiple-choice task, the two
            classes are the right option and the wrong ones.

    Returns:
        How often each lower-case word is used in each class, with repeats in a text counted.

    Raises:
        InputError: If the texts have no words, or no spaces between them.
    """
    classes = data.classes
    texts = [text for name in fields for text in data.texts[name]]
    labels = np.tile(majority_labels(data, data.counts, 0), len(fields))
    if tuple(fields) == data.choices:
        classes = ("right option", "wrong option")
        option = np.repeat(np.arange(len(fields)), len(data))
        labels = (labels != option).astype(int)
    if lacks_spaces(texts):
        raise InputError(
            f"{data.name}: {', '.join(fields)} is written without spaces between words, so its "
            "words cannot be counted. Put spaces in with a word segmenter for the language."
        )
    uses_by_class: list[Counter[str]] = [Counter() for _ in classes]
    for text, label in zip(texts, labels.tolist(), strict=True):
        uses_by_class[label].update(split_words(text))
    words = tuple(sorted(set().union(*uses_by_class)))
    if not words:
        raise InputError(f"{data.name}: {', '.join(fields)} holds no words. Name another field.")
    counts = np.array([[uses[word] for uses in uses_by_class] for word in words])
    return WordCounts(words, classes, counts, len(texts))
