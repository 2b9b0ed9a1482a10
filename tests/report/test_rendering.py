"""Pages escape what users wrote, and mark up commands."""

from bs4 import BeautifulSoup

from budgetsweep.report.rendering import render


def test_a_notes_commands_are_code_and_its_other_text_stays_text():
    note = "Try `budgetsweep next <b>` for the class `<i>odd`."
    page = BeautifulSoup(render("gaps.html", notes=[note], heading="", blocks=[]), "html.parser")
    assert [code.text for code in page.select("li code")] == ["budgetsweep next <b>"]
    assert page.li.text == "Try budgetsweep next <b> for the class `<i>odd`."
