"""An export's folder holds one whole model whatever goes wrong, and nothing outside it changes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import budgetsweep as bs
from budgetsweep.learners.finetune import FineTune
from tests import servers
from tests.campaign import vendor
from tests.campaign.vendor import cli

TEXTS = vendor.items(5)


@pytest.fixture(scope="module")
def exports(tmp_path_factory, tiny_model):
    """Two campaigns, old-job and job, with their exports in old and new."""
    folder = tmp_path_factory.mktemp("exports")
    for items, job, model in ((100, "old-job", "old"), (120, "job", "new")):
        pilot = vendor.pilot(vendor.items(items), folder / f"{job}.csv")
        bs.advise(pilot, 500, model=tiny_model, output=folder / job)
        bs.Campaign(folder / job).export(folder / model)
    return folder


@pytest.fixture(autouse=True)
def _copies(_in_a_folder, exports):
    shutil.copytree(exports, ".", dirs_exist_ok=True)


def contents(folder, pattern="[!.]*"):
    return {file.name: file.read_bytes() for file in Path(folder).glob(pattern)}


KILLED_EXPORTS = """
import itertools, os, shutil, signal, sys, types
import budgetsweep as bs
from budgetsweep.models import serving

# A card states the time per text, which would otherwise differ between equal exports.
serving.time = types.SimpleNamespace(perf_counter=itertools.count().__next__)

bs.Campaign("job").export("warm-up")
for moment in itertools.count():
    folder = shutil.copytree("old", f"killed-{moment}")
    if not os.fork():
        changes = itertools.count()

        def kill_before_a_change(event, arguments):
            is_change = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
            if is_change and folder in str(arguments) and next(changes) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_before_a_change)
        bs.Campaign("job").export(folder, force=True)
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.mark.slow
def test_a_kill_before_any_change_to_the_folder_leaves_one_whole_model():
    single_threaded = os.environ | {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    subprocess.run([sys.executable, "-c", KILLED_EXPORTS], env=single_threaded, check=True)
    models = [contents("old"), contents("warm-up")]
    outcomes = []
    for moment in range(len(list(Path().glob("killed-*")))):
        folder = Path(f"killed-{moment}")
        # Without a config, `transformers` loads nothing.
        assert contents(folder) in models or not (folder / "config.json").exists()
        if moment % 2:
            bs.predict(folder, TEXTS)
        else:
            assert "--force" in cli("export", "job", "-o", folder, status=2).stderr
        outcomes.append(models.index(contents(folder)))
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 1 and outcomes.count(1) > 10
    bs.Campaign("job").export(f"killed-{outcomes.index(1) - 1}", force=True)
    assert contents(f"killed-{outcomes.index(1) - 1}", "*").keys() == models[1].keys()


@pytest.mark.slow
def test_a_full_disk_is_an_error_that_keeps_the_old_model_and_leaves_no_folder():
    if os.geteuid():
        servers.missing("mounting a small disk needs root")
    disk = Path("disk").resolve()
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    try:
        shutil.copytree("old", disk / "model")
        shutil.copytree("job", disk / "job")
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(2**22))
        full = (disk / "ballast").stat().st_size
        pages = sum(-(-len(raw) // 4096) for raw in contents("new").values())
        # The disk fills up in the config, the weights, the tokenizer, the card and the record.
        for free_pages in (0, 2, *range(pages - 4, pages)):
            os.truncate(disk / "ballast", full - 4096 * free_pages)
            for output in ("model", "new/model"):
                done = cli("export", disk / "job", "-o", disk / output, "--force", status=2)
                assert "No space left" in done.stderr
            assert contents(disk / "model", "*") == contents("old") and not (disk / "new").exists()
        (disk / "ballast").unlink()
        cli("export", disk / "job", "-o", disk / "model", "--force")
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def test_an_interrupted_export_leaves_no_folder_that_it_made(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(FineTune, "save", interrupt)
    Path("mine").mkdir()
    for output in ("mine", "mine/a/b"):
        with pytest.raises(KeyboardInterrupt):
            bs.Campaign("job").export(output)
        assert list(Path("mine").iterdir()) == []


def test_a_second_export_to_the_same_folder_is_refused(monkeypatch):
    def save_beside_another(*arguments):
        monkeypatch.undo()
        with pytest.raises(bs.InputError, match="Another export is writing"):
            bs.Campaign(folder / "old-job").export(folder / "model")
        return FineTune.save(*arguments)

    folder = Path.cwd()
    monkeypatch.setattr(FineTune, "save", save_beside_another)
    bs.Campaign(folder / "job").export(folder / "model")
    assert contents(folder / "model", "*").keys() == contents(folder / "new").keys()


def test_a_sent_folders_links_and_record_reach_nothing_outside_it():
    outside = Path(shutil.copytree("old", "outside")).resolve()
    record = json.loads(Path("old/budgetsweep.json").read_text())
    record["files"] += ["../outside/README.md", str(outside / "config.json"), "..", ".git", "link"]
    (outside / "budgetsweep.json").write_text(json.dumps(record))
    before = contents(outside, "*")
    Path("sent").mkdir()
    Path("sent/.git").write_text("mine")
    for name in before:
        Path("sent", name).symlink_to(outside / name)
    Path("sent/.export.lock").symlink_to(outside / "README.md")
    for name in (".new-model", ".partial-export", "link"):
        Path("sent", name).symlink_to(outside)
    bs.predict("sent", TEXTS)
    bs.Campaign("job").export("sent", force=True)
    assert contents(outside, "*") == before and Path("sent/.git").read_text() == "mine"
    assert not any(file.is_symlink() for file in Path("sent").iterdir())
    pd.testing.assert_frame_equal(bs.predict("sent", TEXTS), bs.predict("new", TEXTS), atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"classes": 3}, {"task": None}, {"thresholds": {"pen": 0.3}}, {"threshold": 0.3}]
)
def test_a_damaged_record_is_an_error(change):
    record = Path("new/budgetsweep.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(bs.InputError, match=r"is no model|Export it again"):
        bs.predict("new", TEXTS)
