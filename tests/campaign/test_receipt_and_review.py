"""What `status` and `review` say of the labels that came."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.campaign.reviewing import label_error_probabilities
from tests.campaign import vendor
from tests.campaign.vendor import cli


def test_the_receipt_adds_up_and_sees_a_gain_and_a_loss(job):
    empty = json.loads(cli("status", "job", "--json").stdout)
    assert [empty[key] for key in ("budget", "spent", "left", "promised", "realised")] == [
        100,
        0,
        100,
        None,
        None,
    ]
    rows = vendor.answers(job.next(900).table)
    spoilt = bs.Campaign(shutil.copytree("job", "copy"))
    job.receive(rows[:800])
    receipt = job.status()
    assert (receipt.spent, receipt.left, receipt.outstanding, receipt.outstanding_labels) == (
        90,
        10,
        10,
        100,
    )
    order = json.loads(Path("job/order.json").read_text())["order"]
    assert 0 < receipt.promised.estimate < order["gain"]["estimate"]
    assert receipt.realised.low < receipt.promised.estimate < receipt.realised.high
    spoilt.receive(
        rows.assign(
            label=rows.label.map(dict(zip(vendor.CLASSES, np.roll(vendor.CLASSES, 1), strict=True)))
        ),
        accept=True,
    )
    receipt = spoilt.status()
    assert receipt.realised.high < 0 and receipt.sentence.startswith("Stop")


def test_the_receipt_fits_a_phone(job, browser):
    job.receive(vendor.answers(job.next(300).table))
    job.status()
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(Path("job/report.html").resolve().as_uri())
    assert page.locator("img").count() == 2 and "Promised and realised" in page.inner_text("body")
    assert page.evaluate(
        "[...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_review_finds_planted_errors_and_takes_their_corrections(job):
    rows = vendor.answers(job.next(1_000).table)
    probabilities = np.array([vendor.label_probabilities(text) for text in rows.tweet])
    planted = rows.index[probabilities.max(axis=1) > 0.9][::8][:30]
    rows.loc[planted, "label"] = np.array(vendor.CLASSES)[probabilities[planted].argmin(axis=1)]
    assert job.receive(rows).verdict == "accepted"
    cli("review", "job", "-o", "review.csv")
    doubted, before = pd.read_csv("review.csv"), bs.load("job")
    assert list(doubted) == ["id", "tweet", "label", "suggested", "chance_wrong"]
    assert doubted.id[:50].isin(rows.id[planted]).sum() > 15  # by chance, 1
    doubted.assign(label=doubted.suggested)[:20].to_csv("fixed.csv", index=False)
    for _ in range(2):
        cli("receive", "job", "fixed.csv")
    after = bs.load("job")
    assert (after.reference == before.counts).all() and after.counts.sum() == before.counts.sum()
    assert (after.counts != before.counts).any(axis=1).sum() == 20


def test_a_label_is_doubted_for_all_of_its_rivals():
    counts, probabilities = np.array([[0, 1, 0]]), np.array([[0.45, 0.1, 0.45]])
    drawn = np.random.default_rng(0).dirichlet(4 * probabilities[0] + counts[0], 100_000)
    wrong = label_error_probabilities(counts, probabilities, np.array([0.5, 0.8, 0.5]))[2]
    assert wrong == pytest.approx((drawn.argmax(axis=1) != 1).mean(), abs=0.01)
