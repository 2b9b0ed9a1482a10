"""This module finds the items that are copies of a text, and the families of edits of a text.

A model that was trained on one edit of a text knows the label of the next, so a test on that one
flatters it. But texts from a form or a template are alike too, and there a new text really is like
the old ones. So a family is known by wording that is rare in the rest of the data.

A *phrase* is a word, or two words in a row.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import coo_array, csr_array, hstack
from scipy.sparse.csgraph import connected_components

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import near_copy_key, number_words

NO_FAMILY = -1

_MAX_FAMILY_TEXTS = 100
_MAX_FAMILY_SHARE = 0.1
"""A family must fit into one of ten folds."""
_MIN_WORD_OVERLAP = 0.4
_MIN_RARE_OVERLAPS = (0.4, 0.6, 0.8)
"""Texts that chain into something that is no family are tried again at the next of these."""
_MIN_EXCLUSIVE_PHRASES = 4
"""A word in a template's slot makes three phrases: itself, and a pair with each neighbour."""
_MIN_EXCLUSIVE_PHRASES_IN_TEMPLATES = 20
"""A slot may hold several words, so in templated data it takes about a sentence."""
_TEMPLATED_SHARE = 0.2
"""Data is templated if this share of its pairs of words are ones that a tenth of the items have."""
_NEIGHBOURS = 3
_MIN_MEETINGS = 3
_PAIRS_AT_ONCE = 20_000
_CACHED_DATASETS = 8

_Columns = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class RelatedTexts:
    """Which of a dataset's items have the same text, and which have edits of one text.

    The arrays are shared through a cache, and are read-only.

    Attributes:
        copies: A number per item, which items with the same `near_copy_keys` share.
        families: A number per item, which the items of a family share, or `NO_FAMILY`. A family has
            at least two texts that are not copies of each other, and all of their copies.
    """

    copies: np.ndarray
    families: np.ndarray


def find_related_texts(data: Annotations) -> RelatedTexts:
    """Find the copies of a text and the families of edits among some items.

    A phrase is rare if at most 100 different texts have it, and at most a tenth of them. Two items
    are linked if they share 40% of their rare phrases, and in each text field 40% of their words.
    Items that are linked, directly or not, are a family if they too are at most 100 and a tenth,
    and if 4 rare phrases are mostly found among them. If not, 60% and then 80% are tried. It takes
    20 such phrases in templated data, where a fifth of the word pairs are in over a tenth of items.

    Time and memory grow in proportion to the words. The answer depends on the texts alone, and not
    on their order. Those for the last eight datasets are cached.

    Args:
        data: Any dataset. Without texts, no item is related to another.

    Returns:
        Each item's number among the copies and among the families.
    """
    if not data.texts:
        return RelatedTexts(np.arange(len(data)), np.full(len(data), NO_FAMILY))
    columns = tuple(tuple(data.texts[name]) for name in (*data.fields, *data.choices))
    return _relate_texts(columns, len(data.fields))


@lru_cache(maxsize=_CACHED_DATASETS)
def _relate_texts(columns: _Columns, fields: int) -> RelatedTexts:
    """Do the work of `find_related_texts`, on arguments that a cache can hash.

    Args:
        columns: The texts of each field, and then those of each choice.
        fields: How many of the columns are fields. The choices are compared as one further field,
            since an edit may reorder them.

    Returns:
        Each item's number among the copies and among the families.
    """
    items = list(zip(*columns, strict=True))
    copies = np.empty(len(items), dtype=np.int64)
    number_of_key: dict[tuple[str, ...], int] = {}
    distinct: list[tuple[str, ...]] = []
    # All that follows sees one item of each set of copies, in an order that the texts alone fix.
    for row in sorted(range(len(items)), key=items.__getitem__):
        copies[row] = number_of_key.setdefault(tuple(map(near_copy_key, items[row])), len(distinct))
        if copies[row] == len(distinct):
            distinct.append(items[row])
    texts_by_field = [[item[field] for item in distinct] for field in range(fields)]
    if len(columns) > fields:
        texts_by_field.append([" ".join(item[fields:]) for item in distinct])
    families = _find_families(texts_by_field)[copies]
    copies.flags.writeable = families.flags.writeable = False
    return RelatedTexts(copies, families)


def _find_families(texts_by_field: list[list[str]]) -> np.ndarray:
    """Find the families among items of which none is a copy of another.

    Args:
        texts_by_field: For each field, a text per item.

    Returns:
        Each item's family number, or `NO_FAMILY`. `find_related_texts` has the rules.
    """
    items = len(texts_by_field[0])
    families = np.full(items, NO_FAMILY)
    max_size = min(_MAX_FAMILY_TEXTS, int(_MAX_FAMILY_SHARE * items))
    if max_size < 2:
        return families
    words, word_pairs = zip(*map(_phrase_tables, texts_by_field), strict=True)
    rare = hstack(
        [table[:, _holders(table) <= max_size] for table in (*words, *word_pairs)], format="csr"
    )
    uses = np.concatenate([_holders(table) for table in word_pairs])
    is_templated = uses[uses > _MAX_FAMILY_SHARE * items].sum() > _TEMPLATED_SHARE * uses.sum()
    min_exclusive = _MIN_EXCLUSIVE_PHRASES_IN_TEMPLATES if is_templated else _MIN_EXCLUSIVE_PHRASES
    links = _candidate_links(rare)
    for table in words:
        links = links[_overlaps(table, links) >= _MIN_WORD_OVERLAP]
    rare_overlaps = _overlaps(rare, links)
    for attempt, min_overlap in enumerate(_MIN_RARE_OVERLAPS):
        first, second = links[rare_overlaps >= min_overlap].T
        graph = coo_array((np.ones(len(first)), (first, second)), shape=(items, items))
        clusters = connected_components(graph, directed=False)[1]
        is_small = np.bincount(clusters) <= max_size
        is_family = is_small & (_exclusive_phrases(rare, clusters) >= min_exclusive)
        joins = is_family[clusters] & (families == NO_FAMILY)
        families[joins] = clusters[joins] + attempt * items
    return families


def _phrase_tables(texts: list[str]) -> tuple[csr_array, csr_array]:
    """Tabulate which words, and which pairs of words in a row, each text has.

    Args:
        texts: One field's text for each item.

    Returns:
        Two sparse boolean tables: texts × words, and texts × pairs of words.
    """
    rows, words = number_words(texts)
    is_pair = rows[1:] == rows[:-1]
    pair_codes = (words[:-1].astype(np.int64) << 32 | words[1:])[is_pair]
    pairs = np.unique(pair_codes, return_inverse=True)[1].astype(np.int32)

    def tabulate(row: np.ndarray, column: np.ndarray) -> csr_array:
        """Build a table with a row per text, which is true at each (`row`, `column`)."""
        shape = (len(texts), int(column.max(initial=0)) + 1)
        return csr_array((np.ones(len(row), dtype=bool), (row, column)), shape=shape)

    return tabulate(rows, words), tabulate(rows[1:][is_pair], pairs)


def _holders(table: csr_array) -> np.ndarray:
    """Count, for each phrase in a table of items × phrases, the items that have it."""
    return np.bincount(table.indices, minlength=table.shape[1])


def _candidate_links(rare: csr_array) -> np.ndarray:
    """List the pairs of items that are worth comparing, without looking at all pairs.

    For each rare phrase, an item meets the next three items that have it too. The members of a
    family meet again and again, and since links chain, not all of them need to meet.

    Args:
        rare: Items × rare phrases.

    Returns:
        Pairs × 2: the positions of the items that met at least three times.
    """
    items = rare.shape[0]
    by_phrase = rare.tocsc().tocoo()
    holder, phrase = by_phrase.row, by_phrase.col
    meetings = csr_array((items, items), dtype=np.int32)
    for step in range(1, _NEIGHBOURS + 1):
        is_same = phrase[step:] == phrase[:-step]
        ends = holder[:-step][is_same], holder[step:][is_same]
        meetings += csr_array((np.ones(len(ends[0]), np.int32), ends), shape=(items, items))
    return np.column_stack((meetings >= _MIN_MEETINGS).nonzero())


def _overlaps(table: csr_array, links: np.ndarray) -> np.ndarray:
    """Measure how much of their wording pairs of items share, as Dice's coefficient.

    Args:
        table: Items × phrases.
        links: Pairs × 2 positions of items.

    Returns:
        For each pair, the phrases that both have over their mean number of phrases. It is 1 if
        neither has any, as in a field that is often left empty.
    """
    shared = np.zeros(len(links))
    for start in range(0, len(links), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        shared[part] = table[links[part, 0]].multiply(table[links[part, 1]]).sum(axis=1)
    mean_sizes = np.diff(table.indptr)[links].mean(axis=1)
    return np.divide(shared, mean_sizes, out=np.ones(len(links)), where=mean_sizes > 0)


def _exclusive_phrases(rare: csr_array, clusters: np.ndarray) -> np.ndarray:
    """Count the phrases that set each cluster of items apart from the rest of the data.

    Args:
        rare: Items × rare phrases.
        clusters: Each item's cluster number, from 0.

    Returns:
        For each cluster, the number of phrases that several of its items have, and more of its
        items than of all the others.
    """
    items = len(clusters)
    members = csr_array((np.ones(items, np.int32), (clusters, np.arange(items))))
    inside = (members @ rare).tocoo()
    is_exclusive = (inside.data > 1) & (2 * inside.data > _holders(rare)[inside.col])
    return np.bincount(inside.row[is_exclusive], minlength=members.shape[0])
