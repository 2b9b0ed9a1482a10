"""Progress reaches the user also where a live bar cannot be drawn."""

import logging

from rich import console

from budgetsweep import progress


def test_a_notebook_gets_lines_since_it_may_not_show_a_bar(monkeypatch, caplog):
    monkeypatch.setattr(console, "_is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "LINE_SECONDS", -1)
    monkeypatch.setattr(progress.log, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, progress.log.name)
    with progress.Progress("pilot", 4, "fits") as bar:
        bar.begin(0)
        bar.advance_to(1)
    assert "pilot: 1 of 4 fits" in caplog.messages
