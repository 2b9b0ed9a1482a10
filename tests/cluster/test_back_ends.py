"""These tests use a real S3 server, and a real MLflow server on PostgreSQL."""

import http.client
import http.server
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import budgetsweep as bs
from budgetsweep.store import lock
from budgetsweep.store.store import Store
from tests import servers, sweeps
from tests.campaign.vendor import cli

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with servers.s3_server(tmp_path_factory.mktemp("s3") / "data") as (_, environment):
        gate = servers.Gate(int(environment["AWS_ENDPOINT_URL"].rpartition(":")[2]))
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (environment | {"AWS_ENDPOINT_URL": gate.url}).items():
                patch.setenv(name, value)
            yield gate


@pytest.fixture
def mlflow(tmp_path):
    port = servers.free_port()
    with servers.postgres() as database, servers.mlflow_server(database, tmp_path / "files", port):
        yield servers.Gate(port)


def test_a_sweep_outlasts_outages_and_leaks_no_credentials(
    s3, mlflow, shared_ray, tiny_model, tmp_path
):
    demo = bs.load("demo")
    uri = mlflow.url.replace("//", f"//user:{servers.PASSWORD}@")
    config = sweeps.config(
        tiny_model,
        "s3://sweeps/outage",
        data=demo.take(range(500)),
        base={"data": demo.take(range(500, 600)), "epochs": 1, "checkpoint_seconds": 0},
        sweep={"k": [2, 3, 4], "seeds": 6},
        tracking={"uri": uri},
    )
    store = Store(config.output)

    def stage_outages():
        sweeps.wait_for(lambda: len(store.fit_sizes()) > 2)
        mlflow.open = False
        before = len(store.fit_sizes())
        sweeps.wait_for(lambda: mlflow.refused and len(store.fit_sizes()) > before + 2)
        s3.open = False
        time.sleep(8)
        s3.open = mlflow.open = True

    with ThreadPoolExecutor() as pool:
        staged = pool.submit(stage_outages)
        result = bs.run(config)
        staged.result()
    assert s3.refused
    assert result.summary["fits"] == {"planned": 36, "trained": 36, "reused": 0, "failed": 0}
    runs = sweeps.fit_runs(mlflow.url)
    assert sorted(run.data.tags["budgetsweep.key"] for run in runs) == sorted(result.fits.key)
    assert "does not answer" in cli("logs", config.output).stdout

    from mlflow import MlflowClient

    parent = MlflowClient(mlflow.url).get_run(runs[0].data.tags["mlflow.parentRunId"])
    written = [store.read(name) for name in store.file_sizes()] + [str([parent, *runs]).encode()]
    written += [path.read_bytes() for path in (tmp_path / "files").rglob("*.*")]
    assert len(written) > 15
    for secret in (servers.PASSWORD, servers.SECRET_KEY, servers.ACCESS_KEY):
        assert not any(secret.encode() in content for content in written)


def test_a_live_lease_refuses_a_second_run_and_a_dead_one_is_taken_over(s3, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 3)
    store = Store("s3://sweeps/lease")
    with lock.lock_output(store) as lost:
        abandoned = store.read("running.json")
        with pytest.raises(bs.SweepError, match="Another run"), lock.lock_output(store):
            pass
        assert not lost.is_set()
    store.write("running.json", abandoned)
    with lock.lock_output(store) as lost:
        assert json.loads(store.read("running.json"))["token"] != json.loads(abandoned)["token"]
        sweeps.wait_for(lambda: store.write("running.json", abandoned) or lost.wait(0.5), 20)


def test_a_missing_bucket_or_wrong_key_is_refused(s3, monkeypatch):
    with pytest.raises(bs.InputError, match="no such bucket"):
        Store("s3://absent/output")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    with pytest.raises(bs.InputError, match="cannot be reached"):
        Store("s3://sweeps/output")


def test_a_user_whose_rights_end_at_a_prefix_can_use_it(s3, monkeypatch):
    server = http.client.HTTPConnection(s3.url.removeprefix("http://"))

    class PrefixOnly(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            status = 403
            if "mine" in self.path:
                server.request(self.command, self.path, headers=dict(self.headers))
                answer = server.getresponse()
                status = answer.status
                body = answer.read()
            self.send_response(status)
            self.send_header("Content-Length", 0 if status == 403 else len(body))
            self.end_headers()
            self.wfile.write(b"" if status == 403 else body)

        do_GET = do_HEAD

    with (
        http.server.HTTPServer(("127.0.0.1", 0), PrefixOnly) as guard,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(guard.serve_forever)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{guard.server_port}")
        try:
            assert Store("s3://sweeps/mine").fit_sizes() == {}
            with pytest.raises(bs.InputError, match="cannot be reached"):
                Store("s3://sweeps/theirs")
        finally:
            guard.shutdown()
