"""Whether texts are English, which decides the default models."""

from budgetsweep.data.annotations import Annotations

_TEXTS_PER_SAMPLE, _SAMPLES = 10, 30


def is_english(data: Annotations) -> bool:
    """Texts are judged ten at a time, since one short one says too little."""
    import py3langid

    rows = range(0, len(data), len(data) // (_TEXTS_PER_SAMPLE * _SAMPLES) + 1)
    texts = [" ".join(column[row][:300] for column in data.texts.values()) for row in rows]
    samples = [texts[n : n + _TEXTS_PER_SAMPLE] for n in range(0, len(texts), _TEXTS_PER_SAMPLE)]
    languages = [py3langid.classify(". ".join(own).lower())[0] for own in samples]
    return languages.count("en") >= 0.8 * len(languages)
