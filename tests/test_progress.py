"""Progress reaches the user also where a live bar cannot be drawn."""

import logging
from types import SimpleNamespace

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


def test_a_line_says_which_stage_is_running_and_for_how_long(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(progress.log, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, progress.log.name)
    with progress.Progress("pilot", 4, "fits") as bar:
        bar.begin(0)
        for now[0], detail in ((10, ""), (15, "20% done"), (35, "40% done")):
            bar.enter_stage("running the frozen layers", detail)
            bar.advance_to(0)
    assert "pilot: 0 of 4 fits, running the frozen layers for 25 s (40% done)" in caplog.messages
