"""Files in the shapes of public datasets and exports give the readings that come with them."""

import json

import pytest

import budgetsweep as bs
from tests.campaign.vendor import cli
from tests.readers.votes import inspected, offered


def is_expected(facts, expected):
    """Tell whether what `inspect --json` printed is the reading that comes with a file."""
    if expected["items"] is None:
        return facts["multi_label"]
    totals = expected.get("label_totals")
    return (
        all(
            facts[key] == expected[key]
            for key in ("items", "labels", "annotators") & expected.keys()
        )
        and len(facts["label_totals"]) == len(totals or expected["classes"])
        and (not totals or facts["label_totals"] == totals)
    )


@pytest.mark.parametrize("folder", ["reported", "exports", "unconventional"])
def test_each_is_read_rightly_or_leads_to_a_question_that_offers_that(real_data, folder):
    wrong = {}
    for name, expected in json.loads((real_data / folder / "expected.json").read_text()).items():
        path = real_data / folder / name
        # Without its option, a count of yeses is a rating like any other.
        for options in [expected["options"]] + [[]] * ("yes" not in expected):
            result = inspected(path, *options)
            if not result.exit_code:
                is_right = is_expected(json.loads(result.stdout), expected)
            else:
                answers = [json.loads(inspected(path, *one).stdout) for one in offered(result)]
                is_right = expected["items"] is None or (
                    options != expected["options"]
                    and any(is_expected(facts, expected) for facts in answers)
                )
            if not is_right:
                wrong[name, *options] = result.output[:300]
    assert not wrong


def test_the_dialogues_and_the_predictions_reach_the_dataset(real_data):
    folder = real_data / "unconventional"
    [texts] = bs.load(folder / "dialogue_as_json_a.json").texts.values()
    assert (
        texts[0] == "Agent: Hello, how can I help?\nCustomer: We are delighted with the new lamp."
    )
    data = bs.load(folder / "ls_predictions_as_machine_a.json", machine="predictions")
    assert data.machine.known.sum() == 24


@pytest.mark.parametrize("pattern", ["layouts/*", "snli/*", "mnli/*", "large/*llm*"])
def test_real_files_need_no_option(real_data, pattern):
    sizes = [len(bs.load(path)) for path in real_data.glob(pattern)]
    assert min(sizes) >= 200


@pytest.mark.parametrize(
    ("name", "items", "answers", "empty", "ticks"),
    [
        (
            "told_br",
            20_806,
            62_418,
            47_369,
            {"obscene": 9_589, "insult": 6_704, "misogyny": 620, "racism": 175},
        ),
        (
            "relations",
            4_100,
            60_980,
            12_567,
            {"per:top_member_employee_of_org": 13_010, "per:age": 483},
        ),
    ],
)
def test_the_multi_label_sets_have_their_published_counts(
    real_data, name, items, answers, empty, ticks
):
    facts = json.loads(cli("inspect", real_data / f"large/{name}.jsonl.gz", "--json").stdout)
    assert facts["items"] == items
    assert facts["labels"] == answers
    assert facts["answers_without_tags"] == empty
    assert facts["multi_label"] and ticks.items() <= facts["label_totals"].items()
