"""This module detects whether texts are English, which decides the default models."""

from budgetsweep.data.annotations import Annotations

_TEXTS_PER_SAMPLE = 10
_MAX_SAMPLES = 30
_CHARACTERS_PER_FIELD = 300
_MIN_ENGLISH_SHARE = 0.8


def is_english(data: Annotations) -> bool:
    """Judge whether a dataset is in English, from up to 300 evenly spaced items.

    Texts are judged ten at a time, since one short text says too little.

    Args:
        data: A dataset with texts.

    Returns:
        Whether at least 80% of those samples of ten are classified as English.
    """
    import py3langid

    step = len(data) // (_TEXTS_PER_SAMPLE * _MAX_SAMPLES) + 1
    texts = [
        " ".join(column[row][:_CHARACTERS_PER_FIELD] for column in data.texts.values())
        for row in range(0, len(data), step)
    ]
    languages = []
    for start in range(0, len(texts), _TEXTS_PER_SAMPLE):
        sample = ". ".join(texts[start : start + _TEXTS_PER_SAMPLE])
        languages.append(py3langid.classify(sample.lower())[0])
    return languages.count("en") >= _MIN_ENGLISH_SHARE * len(languages)
