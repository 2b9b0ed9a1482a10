"""ChaosNLI is found or downloaded by its name, and checked against its published checksum."""

import hashlib
import http.server
import io
import json
import socket
import threading
import zipfile

import pytest

import budgetsweep as bs
from budgetsweep.readers import chaosnli as published

RECORDS = "".join(
    json.dumps(
        {"uid": uid, "label_count": counts, "example": {"premise": uid, "hypothesis": "made up"}}
    )
    + "\n"
    for uid, counts in (("a", [70, 30, 0]), ("b", [1, 9, 90]))
).encode()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Stand in for the publisher on loopback, with an empty cache. Yield the replies to send."""
    replies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(replies.pop())

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("BUDGETSWEEP_DATA", raising=False)
    monkeypatch.setenv("BUDGETSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(published, "URL", f"http://127.0.0.1:{server.server_port}/chaos.zip")
    monkeypatch.setitem(published.SHA256, "chaosnli-s", hashlib.sha256(RECORDS).hexdigest())
    yield replies
    server.shutdown()
    server.server_close()


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("any folder/chaosNLI_snli.jsonl", content)
    return archive.getvalue()


def test_it_is_downloaded_once(served):
    served.append(zipped(RECORDS))
    for _ in range(2):
        data = bs.load("chaosnli-s")
        assert data.counts.tolist() == [[70, 30, 0], [1, 9, 90]]
        assert (data.name, data.credit) == ("chaosnli-s", published.CREDIT)


@pytest.mark.parametrize(
    ("reply", "cause"), [(zipped(b"other"), "checksum"), (b"<html>", "could not be downloaded")]
)
def test_a_bad_download_is_not_kept(served, tmp_path, reply, cause):
    served.append(reply)
    with pytest.raises(bs.InputError, match=cause):
        bs.load("chaosnli-s")
    assert not list(tmp_path.rglob("*.jsonl"))


def test_offline_it_says_where_to_put_the_file(served, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(published, "URL", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        with pytest.raises(bs.InputError, match="BUDGETSWEEP_DATA") as error:
            bs.load("chaosnli-s")
    assert str(tmp_path / "cache" / "chaosnli") in str(error.value)


def test_an_edited_file_is_refused_by_name_and_read_by_path(served, write, monkeypatch):
    path = write(RECORDS.replace(b"[70, 30, 0]", b"[60, 40, 0]"), "chaosNLI_snli.jsonl")
    monkeypatch.setenv("BUDGETSWEEP_DATA", str(path.parent))
    with pytest.raises(bs.InputError, match="checksum differs"):
        bs.load("chaosnli-s")
    assert bs.load(path).counts[0].tolist() == [60, 40, 0]


@pytest.mark.parametrize("name", ["s", "m", "alpha"])
def test_a_renamed_copy_reads_as_the_name_does(chaosnli, write, name):
    content = published.locate(f"chaosnli-{name}").read_bytes()
    data = bs.load(write(content, "mine.txt"))
    assert (data.digest, data.credit) == (chaosnli[name].digest, chaosnli[name].credit)
    records = list(map(json.loads, content.splitlines()))
    assert data.counts.tolist() == [record["label_count"] for record in records]
    for field, texts in data.texts.items():
        assert list(texts) == [r["example"][field].strip().replace("\xa0", " ") for r in records]
