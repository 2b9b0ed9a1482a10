"""The report works in a real browser, even on texts and names that try to be markup."""

import re
from dataclasses import replace

import pytest

import budgetsweep as bs
from tests import sweeps

pytestmark = pytest.mark.slow
HOSTILE = "</script><img src=x onerror='window.hacked=1'> $\\frac{$ & co"


@pytest.fixture(scope="module")
def report(tiny_model, tmp_path_factory):
    """Run a sweep on data with hostile texts, and return the address of its report."""
    demo = bs.load("demo")
    folder = tmp_path_factory.mktemp("report")
    texts = demo.texts | {"premise": tuple(f"{HOSTILE} {text}" for text in demo.texts["premise"])}
    data = replace(demo, name=HOSTILE, texts=texts)
    sweep = {"k": [1, 3], "seeds": 3, "items": [100, 250, "all"], "strategies": "distribution"}
    costs = {"budgets": 300, "currency": "$"}
    analysis = {"probe": str(tiny_model), "tolerance": {"accuracy": 0}}
    config = sweeps.config(
        tiny_model, folder, data=data, sweep=sweep, costs=costs, analysis=analysis
    )
    sweeps.train_here(config)
    bs.run(config)
    return (folder / "report.html").as_uri()


@pytest.mark.parametrize("width", [1280, 375])
def test_the_answer_comes_first_and_a_map_shows_an_items_text(browser, report, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    errors, requested_urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(report)

    answer = page.locator(".answer p").first
    assert answer.bounding_box()["y"] < 450
    assert "$300" in answer.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("figure").count() == page.locator("figure figcaption").count() >= 6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert page.evaluate("[...document.images].every(image => image.width <= innerWidth)")

    marks = page.locator(".maps svg path[fill]").nth(1)
    marks.scroll_into_view_if_needed()
    where = "path => { const p = path.getPointAtLength(0).matrixTransform(path.getScreenCTM()); return [p.x, p.y] }"  # noqa: E501
    page.mouse.move(*marks.evaluate(where))
    tooltip = page.locator("#tooltip")
    assert tooltip.is_visible()
    assert tooltip.inner_text().startswith(f"{HOSTILE} A ")
    assert tooltip.bounding_box()["x"] + tooltip.bounding_box()["width"] <= width
    assert (page.evaluate("window.hacked"), errors) == (None, [])
    assert [url for url in requested_urls if url != report] == []


def test_a_laptops_first_screen_is_the_whole_order_and_no_table_scrolls(browser, report):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(report)
    for part in (".order .answer", ".order table", ".order img"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] <= 720
    first = page.locator(".order .answer, .order .beside").all_inner_texts()
    assert "Buy nothing" in first[1] and "3 labels per item" in first[1]
    assert not re.search("KL|epoch|layer", " ".join(first))
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    for table in page.locator(".scroll:has(table)").all():
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
        rows = table.evaluate("box => [...box.querySelector('tbody').rows].map(row => [...row.cells].map(cell => cell.innerText))")  # fmt: skip  # noqa: E501
        assert all(map(any, zip(*rows, strict=True)))


def test_several_studies_open_with_a_row_each_that_leads_to_its_answer(
    browser, tiny_model, tmp_path
):
    models = [{"path": str(tiny_model), "name": name} for name in ("first", "second")]
    config = sweeps.config(tiny_model, tmp_path, models=models, sweep={"k": [1, 3], "seeds": 2})
    sweeps.train_here(config)
    advice = bs.run(config).recommend("kl_nats_calibrated", model="second")
    page = browser.new_page(viewport={"width": 375, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".answer").first.bounding_box()["y"] < 200
    rows = page.locator(".overview tbody tr")
    assert (rows.count(), page.evaluate("document.documentElement.scrollWidth")) == (2, 375)
    expected = advice.recommended.describe() if advice.beats_prior else "This model is not shown"
    assert expected in rows.last.locator("td").last.inner_text()
    rows.last.get_by_role("link").click()
    page.locator("section:target").get_by_text("If another metric matters").click()
    section = page.locator("section:target")
    assert advice.sentence in section.inner_text()
    assert section.locator(".study").inner_text().endswith("second")
