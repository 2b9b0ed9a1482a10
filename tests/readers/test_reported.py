"""Files in the shapes of public datasets and exports give the readings that come with them."""

import json

import pytest

from tests.campaign.vendor import cli


@pytest.mark.parametrize("folder", ["reported", "exports"])
def test_each_is_read_rightly_or_asks_for_an_option_that_does(real_data, folder):
    wrong = {}
    for name, expected in json.loads((real_data / folder / "expected.json").read_text()).items():
        for options in ([], expected["options"]):
            result = cli("inspect", real_data / folder / name, "--json", *options, status=None)
            facts = {} if result.exit_code else json.loads(result.stdout)
            if expected["items"] is None:
                is_right = not facts or facts["multi_label"]
            elif not facts:
                is_right = options != expected["options"] and "(--" in result.stderr
            else:
                is_right = all(
                    facts[key] == expected[key]
                    for key in ("items", "labels", "annotators")
                    if key in expected
                )
                is_right &= len(facts["label_totals"]) == len(
                    expected.get("classes") or expected["label_totals"]
                )
            # Without its option, a count of yeses is a rating like any other.
            if not is_right and ("yes" not in expected or options):
                wrong[name, *options] = result.output[:300]
    assert not wrong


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
