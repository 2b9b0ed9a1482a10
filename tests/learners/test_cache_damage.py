"""Damage to the cache of frozen states changes no result, and nothing in it is run."""

import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from budgetsweep.learners import frozen
from tests import tiny

DATA = tiny.task_data("pair", 6)


def layers(width=64, data=DATA):
    """Frozen layers whose output for a row is known."""

    def run(rows):
        computed.extend(rows)
        return [expected(row, width) for row in rows]

    computed = []
    return frozen.FrozenLayers(data, "model", (width,), run), computed


def expected(row, width=64):
    return np.random.default_rng(row).random((3, width), np.float32)


def assert_right(width=64):
    """Read all rows, check them, and return the number that had to be computed."""
    model, computed = layers(width)
    for row, state in enumerate(model.read(np.arange(len(DATA)))):
        np.testing.assert_array_equal(state, expected(row, width), strict=True)
    return len(computed)


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_damaged_byte_changes_no_number_and_the_cache_heals(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path))
    assert (assert_right(), assert_right()) == (6, 0)
    [(file, whole)] = [entry for entry in files_in(tmp_path).items() if entry[1]]
    used = np.flatnonzero(np.frombuffer(whole, np.uint8))
    rng = np.random.default_rng(0)
    for place in [*range(0, 112, 2), *used[:500:5], *rng.choice(used, 100)]:
        damaged = bytearray(whole)
        damaged[place] ^= int(rng.integers(1, 256))
        file.write_bytes(damaged)
        assert_right()
        assert_right()
        assert assert_right() == 0, place


def test_large_states_that_are_cut_short_or_overwritten_are_computed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path))
    assert_right(8_000)
    for damage in (lambda raw: raw[: len(raw) // 2], lambda raw: raw[:-999] + b"\1" * 999):
        for file, whole in files_in(tmp_path).items():
            file.write_bytes(damage(whole))
        assert assert_right(8_000) > 0


def test_a_pickle_in_the_cache_is_not_run(tmp_path, monkeypatch):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "was run",)

    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path))
    assert_right()
    [file] = tmp_path.rglob("*.db")
    with closing(sqlite3.connect(file)) as database, database:
        tables = {name for [name] in database.execute("SELECT name FROM sqlite_master")}
        table, column = ("arrays", "content") if "arrays" in tables else ("Cache", "value")
        database.execute(f"UPDATE {table} SET {column} = ?", [pickle.dumps(Marker())])
    assert assert_right() == 6
    assert not (tmp_path / "was run").exists()


def test_the_folder_stays_within_its_limit_and_keeps_the_newest(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path))
    monkeypatch.setattr(frozen, "CACHE_BYTES", 2_000_000)
    (tmp_path / "states/0a/ff").mkdir(parents=True)
    (tmp_path / "states/0a/ff/released.val").write_bytes(bytes(2_000_000))
    (tmp_path / "states/cache.db").touch()
    for width in range(4_000, 4_020):  # Each is 0.3 MB.
        assert_right(width)
    assert sum(map(len, files_in(tmp_path).values())) < 2_500_000
    assert (assert_right(4_019), assert_right(4_016), assert_right(4_000)) == (0, 0, 6)


WRITER = """
import sys, numpy as np, pathlib
from budgetsweep.learners.array_cache import ArrayCache
cache = ArrayCache(pathlib.Path(sys.argv[1]), 2**30)
for turn in range(40):
    key = f"{sys.argv[2]} {turn}"
    cache.write({key: np.full(9_000, turn), "shared": np.arange(9_000)})
    assert cache.read([key, "shared"]).keys() == {key, "shared"}
"""


def test_processes_that_share_it_lose_nothing(tmp_path):
    from budgetsweep.learners.array_cache import ArrayCache

    file = tmp_path / "arrays.db"
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, file, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    arrays = ArrayCache(file, 2**30).read(f"{name} {turn}" for name in "abc" for turn in range(40))
    assert [array.mean() for array in arrays.values()] == 3 * list(range(40))
