"""This module lists the names that columns conventionally have, by the role that they play.

Each list is in order of preference. Lists and patterns are compared with a name's `name_key`,
unless they say otherwise.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from budgetsweep.data.spelling import fold


def _split_words(text: str) -> tuple[str, ...]:
    """Split a text at its spaces, which lets a long list of names be written compactly."""
    return tuple(text.split())


ID = _split_words(
    "itemid instanceid exampleid taskid textid pairid uid item instance task hitid unitid "
    "sampleid sentenceid tweetid commentid postid messageid reviewid revid questionid storyid "
    "id guid uuid idx docid documentid key"
)
"""What identifies an item."""
MEDIA = _split_words("imageid image imageurl url audio video filename")
"""What identifies an item that has no text."""
ANNOTATOR = _split_words(
    "annotatorid annotator workerid worker raterid rater coderid coder labelerid labeler "
    "labellerid labeller judgeid judge annotatorname workername ratername annotatedby labeledby "
    "labelledby completedby performer assessor contributorid contributor"
)
"""Who gave a row's label."""
ANY_ID = re.compile(r".*([\W_][iI][dD]|[a-z]I[dD])")
"""A name that ends in the word "id". This is matched with the name as it is spelt."""
ANNOTATOR_ID = re.compile(r".*(annotator|worker|rater|coder|label+er|turker)(ids?|name)")
"""An id that is an annotator's, and so not an item's."""
PERSON = _split_words(
    "userid user username reviewerid reviewer participantid participant respondentid"
)
"""An annotator in a long table, but elsewhere perhaps the text's author."""
ANNOTATORS = _split_words("annotators annotatorids workers workerids raters raterids coders users")
"""A list of annotators, beside a list of their labels."""
TEXT = _split_words(
    "text sentence tweet tweettext displayedtext fulltext commenttext reviewtext utterance "
    "statement review message content body post document passage headline comment question prompt "
    "input"
)
"""The text that a model reads."""
SURE_TEXT = TEXT[:7]
"""The names that can mean nothing but an item's whole text."""
PAIRS = tuple(
    tuple(pair.split("+"))
    for pair in _split_words(
        "premise+hypothesis sentence1+sentence2 sentencea+sentenceb text1+text2 texta+textb "
        "sent1+sent2 question1+question2 text+textpair text+hypothesis context+hypothesis "
        "context+statement obs1+obs2 observation1+observation2 question+passage question+sentence "
        "question+answer query+passage query+document claim+evidence prompt+response "
        "context+response context+question"
    )
)
"""The two texts of a task on pairs."""
CHOICE = re.compile(
    r"(hyp|hypothesis|choice|option|ending|sol|answer|response|reply|output|completion"
    r"|conversation|summary)([0-9]|[a-h])"
)
"""One option of a multiple-choice task."""
LABEL = _split_words(
    "label labels annotation annotations class answer answers response responses rating ratings "
    "judgment judgments judgement judgements vote votes choice decision sentiment stance emotion "
    "intent target verdict labeltext labelname labelid classlabel annotatorlabels "
    "annotatorlabel alllabels rawlabels workerlabels"
)
"""A label, or a list of labels."""
SURE_LABEL = LABEL[:5]
"""The names that say that a column is the label, and not just the answer to some question."""
AGGREGATE = re.compile(
    r"(gold|hard|true|majority|final|consensus|aggregated?|adjudicated|groundtruth)"
    r"(label|vote|class|answer|rating)?|label(gold|majority|final)"
)
"""One label that stands for all of an item's."""
COUNTS = re.compile(r"(label|class|vote|annotation)?(counts?|counter|histogram|tally)")
"""How many labels each class got."""
SHARES = re.compile(
    r"softlabels?|(label|class|vote)?(dist|distribution|probs|probabilities|shares|proportions)"
)
"""What share of an item's labels each class got."""
TOTAL = re.compile(
    r"n|count|total|sum|(n|num|number|numberof|noof|total)"
    r"(labels|annotations|annotators|votes|raters|ratings|workers|judge?ments|responses|count)"
    r"|(label|annotation|annotator|vote|rater)(count|s?total)|.+(annotator|rater)count"
)
"""How many labels an item has in all."""
SPLIT = _split_words("split datasplit partition subset set")
"""Whether an item is for training, development or testing."""
SPANS = _split_words("spans entities nertags ner biotags postags")
"""Labels for parts of a text, which budgetsweep does not read."""
BOOKKEEPING = re.compile(
    r"(column|unnamed)\d*|index(level\d+)?|row(number)?|lang(uage)?|fold|batch|notes?|comments?"
    r"|feedback|remarks?|rationale|explanation|reason|confidence|entropy|agreement|mean|average"
    r"|median|range|variance|stdev|sd"
    r"|std|pred(iction|icted)?(label)?|time|date|.*(timestamp|seconds|duration)"
    r"|(lead|work|start|end|submit|date)time|(created|updated|submitted)(at|on)?"
    r"|(annotation|assignment|row|session|project|batch)id"
)
"""Times, notes and the like, which are never taken for labels or texts by their values alone."""

ANNOTATOR_COLUMN = re.compile(
    r"(annotator|rater|coder|worker|judge|label+er|reviewer|expert|turker)(?!s$|ids?$).+"
    r"|(ann|anno|annot|user|person|[arw])(\d+.*)|ann[a-h]"
)
"""A column of a wide table that is named after its annotator, such as `rater_2`."""
LABEL_COLUMN = re.compile(
    r"(label|annotation|rating|answer|response|vote|judge?ment)(\d+.*|[a-z])(?<!s)|.+(label|rating)\d+"
)
"""One of the numbered label columns of a wide table, such as `label_2`."""

NLI = ("entailment", "neutral", "contradiction")
_SCALES = (
    NLI,
    ("entailment", "not entailment"),
    ("very negative", "negative", "neutral", "positive", "very positive", "mixed"),
    ("neg", "neu", "pos"),
    ("no", "maybe", "unsure", "yes"),
    ("false", "true"),
    ("reject", "accept"),
    ("low", "medium", "high"),
    ("strongly disagree", "disagree", "neutral", "agree", "strongly agree"),
)
"""Well-known sets of classes, each in its natural order."""

_ROLE_NAMES = frozenset(ID + ANNOTATOR + ANNOTATORS + PERSON + TEXT + LABEL).union(
    *PAIRS, ("goldlabel", "count", "total", "assignmentid")
)
_CONSENSUS_WORDS = frozenset(
    _split_words("gold golden majority final consensus adjudicated agreed reconciled")
)
_BUDGETSWEEP_COLUMNS = ("budgetsweepid", "labelssofar", "labelstobuy", "notfor", "chancewrong")
_START_OF_UNSPACED_SCRIPTS = "\u0e00"
"""Thai starts here. It and later scripts, such as Chinese, may put no spaces between words."""


def is_role_name(name: str) -> bool:
    """Tell whether a cell is a conventional column name, such as `text` or `Worker ID`.

    Args:
        name: A column's name, or a cell that might be one.

    Returns:
        Whether it is under 40 characters and, in any case and with any separators, is a usual name
        for ids, annotators, texts, labels or totals.
    """
    return len(name) < 40 and name_key(name) in _ROLE_NAMES


def is_consensus_name(name: str) -> bool:
    """Tell whether a column's name says that it holds one label in place of all of an item's.

    Args:
        name: The column's name.

    Returns:
        True for names such as `gold_label`, `majorityVote` and `Final code`.
    """
    words = re.findall(r"[a-z]+", fold(leaf_name(name)))
    return bool(AGGREGATE.fullmatch(name_key(leaf_name(name))) or _CONSENSUS_WORDS & set(words))


def is_budgetsweep_column(name: str) -> bool:
    """Tell whether a column is one that the command `next` or `review` adds to the list it writes.

    Args:
        name: The column's name, which a labelling tool may have given a prefix.

    Returns:
        Whether it ends in `budgetsweep_id`, `labels_so_far`, `labels_to_buy`, `not_for` or
        `chance_wrong`, in any case and with any separators.
    """
    return name_key(name).endswith(_BUDGETSWEEP_COLUMNS)


def is_sentence(cell: str) -> bool:
    """Guess whether a cell is running text, and not a label, an id or a column's name.

    Args:
        cell: The cell. Only the letters among its first 40 characters are counted.

    Returns:
        Whether it has at least 12 characters, 2 spaces and 6 letters. Or else, whether it has at
        least 6 characters, of which 5 are from Thai or later in Unicode, where scripts such as
        Chinese have no spaces.
    """
    start = cell[:40]
    if cell.count(" ") >= 2 and len(cell) >= 12 and sum(map(str.isalpha, start)) > 5:
        return True
    return len(cell) >= 6 and sum(letter >= _START_OF_UNSPACED_SCRIPTS for letter in start) > 4


def natural_class_order(labels: Iterable[str]) -> list[str] | None:
    """Sort labels that belong to a well-known set of classes into that set's order.

    The sets are those of inference (entailment, neutral, contradiction), sentiment, no to yes,
    false and true, reject and accept, low to high, and disagreement to agreement.

    Args:
        labels: The distinct labels, in any case.

    Returns:
        The labels in order, or None if there are fewer than two or no known set holds them all.

    Examples:
        >>> natural_class_order(["High", "low", "medium"])
        ['low', 'medium', 'High']
    """
    keys = {label: fold(label).replace("_", " ") for label in labels}
    for scale in _SCALES:
        if len(keys) > 1 and set(keys.values()) <= set(scale):
            return sorted(keys, key=lambda label: scale.index(keys[label]))
    return None


@lru_cache(maxsize=2**15)
def name_key(name: str) -> str:
    """Reduce a column's name to the form in which names are compared.

    Args:
        name: The name as it is spelt.

    Returns:
        The name in lower case, without spaces and separators.

    Examples:
        >>> {name_key(name) for name in ("Worker ID", "worker_id", "WorkerId")}
        {'workerid'}
    """
    return re.sub(r"[\s_\-.:()#/]", "", fold(name))


def leaf_name(name: str) -> str:
    """Return the last part of a nested field's name.

    Args:
        name: A column's name, with dots between the levels of nesting.

    Returns:
        What follows the last dot, or the whole name if it has none. A decimal point is no such dot.

    Examples:
        >>> [leaf_name(name) for name in ("example.premise", "counts.0.5", "text")]
        ['premise', '0.5', 'text']
    """
    if decimal := re.fullmatch(r".*[^\d.]\.(-?\d+\.\d+)", name):
        return decimal[1]
    parent, _, last = name.rpartition(".")
    return last if last and parent and not parent.lstrip("-").isdigit() else name


def field_key(name: str) -> str:
    """Reduce a column's name to the form in which this module lists the conventional ones.

    Args:
        name: The name, which may be that of a nested field, such as `meta.Worker ID`.

    Returns:
        Its last part, in lower case and without separators: `workerid`.
    """
    return name_key(leaf_name(name))


def columns_named(columns: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """Select the columns that have one of some conventional names.

    Args:
        columns: The columns' names, as they are spelt.
        wanted: The names to look for, in order of preference, in lower case and without separators.

    Returns:
        The matching columns, best first, or an empty list. A nested field may match by the last
        part of its name, and then comes after all others.

    Examples:
        >>> columns_named(["meta.worker", "text", "Rater"], ["worker", "rater"])
        ['Rater', 'meta.worker']
    """
    ranks = {}
    for name in columns:
        if name_key(name) in wanted:
            ranks[name] = (0, wanted.index(name_key(name)))
        elif field_key(name) in wanted:
            ranks[name] = (1, wanted.index(field_key(name)))
    return sorted(ranks, key=ranks.__getitem__)


def is_bookkeeping(name: str) -> bool:
    """Tell whether a column's name shows that it holds neither texts nor labels.

    Args:
        name: The column's name.

    Returns:
        True for timestamps, comments, splits and the like, and for what budgetsweep itself wrote.
    """
    key = field_key(name)
    return bool(BOOKKEEPING.fullmatch(key)) or key in SPLIT or is_budgetsweep_column(name)
