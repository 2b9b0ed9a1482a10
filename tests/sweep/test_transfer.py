"""A submitted job's files come back from the head in pieces of limited size."""

import json
import random

import pytest

import budgetsweep as bs
from budgetsweep.execution.ray.jobs import transfer
from budgetsweep.store.files import OutputFiles


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_only_new_files_come_back_and_no_answer_is_large(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_RESPONSE_BYTES", 1000)
    head = OutputFiles(str(tmp_path / "head"))
    client = OutputFiles(str(tmp_path / "client"))
    asked = []
    sizes = {f"fits/{n}.npz": 300 for n in range(7)}
    sizes |= {"bases/a/weights": 3000, "bases/a/empty": 0, "bases/a.json": 1001, "run.json": 5}
    for name, size in sizes.items():
        head.write(name, random.Random(name).randbytes(size))
    client.write("fits/0.npz", head.read("fits/0.npz"))
    client.write("fits/1.npz", b"cut short")

    def ask(pieces):
        asked.append(pieces)
        return f"noise\n{transfer.encode_files(head.folder, json.loads(json.dumps(pieces)))}\nnoise"

    transfer.download(ask, client)
    assert contents(client.folder) == contents(head.folder)
    amounts = [sum(end - start for _, start, end in pieces) for pieces in asked]
    assert (max(amounts), sum(amounts)) == (1000, 6 * 300 + 3000 + 1001)


def test_a_fetch_that_fails_shows_its_log(tmp_path):
    with pytest.raises(bs.SweepError, match="No module named numpy"):
        transfer.download(lambda _: "No module named numpy", OutputFiles(str(tmp_path)))
