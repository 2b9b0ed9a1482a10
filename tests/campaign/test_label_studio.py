"""A real Label Studio, in a network namespace with nothing but loopback."""

import json
from pathlib import Path

import pytest
from label_studio_sdk import LabelStudio
from label_studio_sdk.projects.client import ProjectsClient
from playwright.sync_api import sync_playwright

import budgetsweep as bs
from budgetsweep.campaign import label_studio
from tests import servers
from tests.campaign import vendor
from tests.campaign.vendor import cli

USER = "owner@example.com"


@pytest.fixture
def studio(tmp_path, monkeypatch):
    """A page that is logged in, and the access token of the kind that users get."""
    with (
        servers.only_loopback(),
        servers.label_studio(tmp_path / "studio", USER) as url,
        sync_playwright() as playwright,
    ):
        chromium = playwright.chromium.launch(executable_path=servers.require("chromium"))
        page = chromium.new_page(base_url=url)
        page.set_default_timeout(120_000)
        page.goto("/user/login")
        page.fill("#email", USER)
        page.fill("#password", servers.PASSWORD)
        page.press("#password", "Enter")
        page.wait_for_url(lambda address: "login" not in address)
        token = page.evaluate("fetch('/api/token/', {method: 'POST'}).then(r => r.json())")["token"]
        monkeypatch.setenv(label_studio.TOKEN_VARIABLE, token)
        yield url, page, token


@pytest.mark.slow
def test_a_round_goes_there_and_comes_back(studio, items, tiny_model, monkeypatch):
    (url, page, token), real = studio, ProjectsClient.import_tasks
    terms = {"item_cost": 3, "tolerance": 0, "detect": 0.3, "model": tiny_model}
    bs.advise("pilot.csv", 3_000, pool="pool.csv", output="job", **terms)
    words = ["next", "job", "--label-studio", url, "--budget", 110]

    def interrupted(*arguments, **options):
        real(*arguments, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(label_studio, "_TASKS_PER_REQUEST", 7)
        patch.setattr(ProjectsClient, "import_tasks", interrupted)
        cli(*words, status=1)
    cli(*words)
    table = bs.Campaign("job").next(label_studio=url).table
    client = LabelStudio(base_url=url, api_key=token)
    [project] = client.projects.list()
    tasks = list(client.tasks.list(project=project.id, fields="all"))
    assert sorted((t.data["tweet"], t.overlap) for t in tasks) == sorted(
        zip(table.tweet, table.labels_to_buy, strict=True)
    )
    assert table.labels_to_buy.nunique() > 1
    assert json.loads(cli("receive", "job", "--json").stdout)["labels"] == 0

    page.goto(f"/projects/{project.id}/data?task={tasks[0].id}")
    page.locator("input[name='broom']").check(force=True)
    with page.expect_response(
        lambda answer: answer.request.method == "POST" and "/annotations" in answer.url
    ):
        page.get_by_role("button", name="submit").first.click()
    assert json.loads(cli("receive", "job", "--json").stdout)["labels"] == 1
    for task in tasks[1:10]:
        result = {
            "from_name": "answer",
            "to_name": "tweet",
            "type": "choices",
            "value": {"choices": ["pen"]},
        }
        client.annotations.create(task.id, result=[result], was_cancelled=task is tasks[1])
    assert [bs.Campaign("job").receive().labels for _ in range(2)] == [8, 0]
    data = bs.load("job")
    assert data.counts[data.texts["tweet"].index(tasks[0].data["tweet"])].tolist() == [0, 1, 0]
    assert not any(token.encode() in file.read_bytes() for file in Path("job").iterdir())

    monkeypatch.setenv(label_studio.TOKEN_VARIABLE, "wrong")
    assert "refuses the token" in cli("receive", "job", status=2).stderr
    assert (
        "does not answer"
        in cli("next", "job", "--label-studio", "http://127.0.0.1:9", status=1).stderr
    )


def test_without_a_token_nothing_is_ordered(job, monkeypatch):
    monkeypatch.delenv(label_studio.TOKEN_VARIABLE, raising=False)
    with pytest.raises(bs.InputError, match="LABEL_STUDIO_API_KEY"):
        job.next(label_studio="http://127.0.0.1:9")
    assert vendor.ordered().empty
