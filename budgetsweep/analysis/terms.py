"""Texts as counts of terms, for models that need no download."""

from collections.abc import Sequence
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer

from budgetsweep.analysis.cues import lacks_spaces, words_in
from budgetsweep.errors import InputError


def count_terms(texts: Sequence[str]) -> Any:
    """Sparse texts × terms: words and word pairs, or characters for a script without spaces."""
    if lacks_spaces(texts):
        counter = CountVectorizer(analyzer="char", ngram_range=(1, 3))
    else:
        counter = CountVectorizer(
            tokenizer=words_in, token_pattern=None, lowercase=False, ngram_range=(1, 2)
        )
    try:
        return counter.fit_transform(texts)
    except ValueError:
        raise InputError("The visible texts hold no words. Name another field.") from None
