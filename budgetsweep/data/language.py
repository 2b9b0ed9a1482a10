"""Whether texts are English, which decides the default model."""

import re
from collections import Counter

from budgetsweep.data.annotations import Annotations

_ENGLISH = re.compile("the|and|of|to|is|it|that|this|you|with|for|was|are|not|have|they|be|my|at")
_OTHER = re.compile(
    "de[lnrs]?|l[ae]s?|el|il|una?e?|que|e[st]t?|y|en|das|und|ist|nicht|ein|het|een|och|di|yang|na"
)


def is_english(data: Annotations) -> bool:
    step = max(1, len(data) // 1_000)
    sample = " ".join(text[:500] for texts in data.texts.values() for text in texts[::step]).lower()
    letters = [letter for letter in sample if letter.isalpha()]
    if sum(not letter.isascii() for letter in letters) > 0.02 * len(letters):
        return False
    words = Counter(re.findall(r"[^\W\d_]+", sample))
    english, other = (
        sum(count for word, count in words.items() if pattern.fullmatch(word))
        for pattern in (_ENGLISH, _OTHER)
    )
    # Queries and headlines have few function words in any language.
    short = words.total() < 6 * len(data.ids[::step]) * len(data.texts)
    return english >= other and (short or english > 0.05 * words.total())
