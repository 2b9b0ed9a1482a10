"""Conventional column names. Each list is in order of preference, and holds `squash`ed names."""

import re
from collections.abc import Iterable
from functools import lru_cache

from budgetsweep.data.spelling import fold


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


ID = _words(
    "itemid instanceid exampleid taskid textid pairid uid item instance task hitid unitid "
    "sampleid sentenceid tweetid commentid postid messageid reviewid revid questionid storyid "
    "id guid uuid idx docid documentid key"
)
MEDIA = _words("imageid image imageurl url audio video filename")
"""What identifies an item that has no text."""
ANNOTATOR = _words(
    "annotatorid annotator workerid worker raterid rater coderid coder labelerid labeler "
    "labellerid labeller judgeid judge annotatorname workername ratername annotatedby labeledby "
    "labelledby completedby performer assessor contributorid contributor"
)
ANY_ID = re.compile(r".*([\W_][iI][dD]|[a-z]I[dD])")
"""For a name as it is spelt."""
ANNOTATOR_ID = re.compile(r".*(annotator|worker|rater|coder|label+er|turker)(ids?|name)")
PERSON = _words("userid user username reviewerid reviewer participantid participant respondentid")
"""An annotator in a long table, but elsewhere perhaps the text's author."""
ANNOTATORS = _words("annotators annotatorids workers workerids raters raterids coders users")
TEXT = _words(
    "text sentence tweet tweettext displayedtext fulltext commenttext reviewtext utterance "
    "statement review message content body post document passage headline comment question prompt "
    "input"
)
PAIRS = tuple(
    tuple(pair.split("+"))
    for pair in _words(
        "premise+hypothesis sentence1+sentence2 sentencea+sentenceb text1+text2 texta+textb "
        "sent1+sent2 question1+question2 text+textpair text+hypothesis context+hypothesis "
        "context+statement obs1+obs2 observation1+observation2 question+passage question+sentence "
        "question+answer query+passage query+document claim+evidence prompt+response "
        "context+response context+question"
    )
)
CHOICE = re.compile(r"(hyp|hypothesis|choice|option|ending|sol|answer|response)([0-9]|[a-h])")
LABEL = _words(
    "label labels annotation annotations class answer answers response responses rating ratings "
    "judgment judgments judgement judgements vote votes choice decision sentiment stance emotion "
    "intent target verdict labeltext labelname labelid classlabel annotatorlabels "
    "annotatorlabel alllabels rawlabels workerlabels"
)
AGGREGATE = re.compile(
    r"(gold|hard|true|majority|final|consensus|aggregated?|adjudicated|groundtruth)"
    r"(label|vote|class|answer|rating)?|label(gold|majority|final)"
)
"""One label that stands for all of an item's."""
COUNTS = re.compile(r"(label|class|vote|annotation)?(counts?|counter|histogram|tally)")
SHARES = re.compile(
    r"softlabels?|(label|class|vote)?(dist|distribution|probs|probabilities|shares|proportions)"
)
TOTAL = re.compile(
    r"n|count|total|sum|(n|num|number|numberof|noof|total)"
    r"(labels|annotations|annotators|votes|raters|ratings|workers|judge?ments|responses|count)"
    r"|(label|annotation|annotator|vote|rater)(count|s?total)"
)
SPLIT = _words("split datasplit partition subset set")
SPANS = _words("spans entities nertags ner biotags postags")
BOOKKEEPING = re.compile(
    r"(column|unnamed)\d*|index(level\d+)?|row(number)?|lang(uage)?|fold|batch|notes?|comments?"
    r"|feedback|remarks?|rationale|explanation|reason|confidence|entropy|agreement|mean|average"
    r"|std|pred(iction|icted)?(label)?|time|date|.*(timestamp|seconds|duration)"
    r"|(lead|work|start|end|submit|date)time|(created|updated|submitted)(at|on)?"
    r"|(annotation|assignment|row|session|project|batch)id"
)
"""Never taken for labels, or for texts, by their values alone."""

ANNOTATOR_COLUMN = re.compile(
    r"(annotator|rater|coder|worker|judge|label+er|reviewer|expert|turker)(?!s$|ids?$).+"
    r"|(ann|anno|annot|user|person|[arw])(\d+.*)|ann[a-h]"
)
LABEL_COLUMN = re.compile(
    r"(label|annotation|rating|answer|response|vote|judge?ment)(\d+.*|[a-z])(?<!s)|.+(label|rating)\d+"
)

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

_ROLES = frozenset(
    (*ID, *ANNOTATOR, *ANNOTATORS, *PERSON, *TEXT, *LABEL, *(n for pair in PAIRS for n in pair))
) | {"goldlabel", "count", "total", "assignmentid"}


def is_role_name(name: str) -> bool:
    return len(name) < 40 and name_key(name) in _ROLES


def is_budgetsweep_column(name: str) -> bool:
    """Whether `next` or `review` wrote this column, which a tool may give a prefix."""
    ours = ("budgetsweepid", "labelssofar", "labelstobuy", "notfor", "chancewrong")
    return name_key(name).endswith(ours)


def is_sentence(cell: str) -> bool:
    spaced = cell.count(" ") >= 2 and len(cell) >= 12 and sum(map(str.isalpha, cell[:40])) > 5
    return spaced or (len(cell) >= 6 and sum(letter >= "\u0e00" for letter in cell[:40]) > 4)


def natural_class_order(labels: Iterable[str]) -> list[str] | None:
    """The labels in their natural order, where they are a well-known set of classes."""
    keys = {label: fold(label).replace("_", " ") for label in labels}
    for scale in _SCALES:
        if len(keys) > 1 and set(keys.values()) <= set(scale):
            return sorted(keys, key=lambda label: scale.index(keys[label]))
    return None


@lru_cache(maxsize=2**15)
def name_key(name: str) -> str:
    """Also without separators, so that `Worker ID`, `worker_id` and `WorkerId` are one name."""
    return re.sub(r"[\s_\-.:()#/]", "", fold(name))


def leaf_name(name: str) -> str:
    """`premise` for the nested field `example.premise`."""
    if decimal := re.fullmatch(r".*[^\d.]\.(-?\d+\.\d+)", name):
        return decimal[1]
    parent, _, last = name.rpartition(".")
    return last if last and parent and not parent.lstrip("-").isdigit() else name
