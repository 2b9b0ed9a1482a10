"""A real Label Studio behind a proxy, in a network namespace with nothing but loopback."""

import json
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from label_studio_sdk import LabelStudio
from label_studio_sdk.projects.client import ProjectsClient
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright

import budgetsweep as bs
from budgetsweep.campaign import label_studio
from budgetsweep.campaign.storage import open_campaign
from budgetsweep.errors import BudgetsweepError
from tests import servers
from tests.campaign import tools, vendor
from tests.campaign.jobs import ITEMS, start
from tests.campaign.proxy import proxy_to
from tests.campaign.vendor import cli
from tests.sweeps import wait_for

USER, ANN, BOB, EVE = (f"{name}@example.com" for name in ("owner", "ann", "bob", "eve"))
CREATE, IMPORT = "POST /api/projects", r"POST /api/projects/\d+/import"
TIMEOUT = 504, {"detail": "Gateway Time-out"}


class Studio:
    """The server as its owner and three simulated annotators see it, without the proxy."""

    def __init__(self, url):
        self.url = url
        self.sessions = {USER: self._enter("/user/login/", USER)}
        self.sessions |= {email: self._enter("/user/signup/", email) for email in (ANN, BOB, EVE)}
        self.token = self.sessions[USER].post("/api/token/").json()["token"]
        self.client = LabelStudio(base_url=url, api_key=self.token, timeout=300)
        self.number = {user.email: user.id for user in self.client.users.list()}
        name = {"first_name": "Bob", "last_name": "Stone"}
        self.sessions[BOB].patch(f"/api/users/{self.number[BOB]}/", json=name).raise_for_status()

    def _enter(self, page, email):
        session = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        session.get(page)
        form = {"email": email, "password": servers.PASSWORD}
        session.post(page, data=form | {"csrfmiddlewaretoken": session.cookies["csrftoken"]})
        return session

    def projects(self):
        return sorted(project.id for project in self.client.projects.list())

    def tasks(self, project):
        return list(self.client.tasks.list(project=project, fields="all"))

    def answer(self, email, task, label="pen"):
        value = {"type": "choices", "value": {"choices": [label]}}
        result = [{"from_name": "answer", "to_name": "tweet", **value}]
        answer = self.sessions[email].post(
            f"/api/tasks/{task}/annotations/", json={"result": result}
        )
        answer.raise_for_status()

    def work(self, email, project, most=100):
        """Answer the tasks that the server offers a user, and return how many those were."""
        for done in range(most):
            offer = self.sessions[email].get(f"/api/projects/{project}/next")
            if offer.status_code == 404:
                return done
            self.answer(email, offer.json()["id"])
        return most

    def open_tasks(self, project):
        """For each task that is not finished, how many more annotators it takes."""
        tasks = self.tasks(project)
        return [task.overlap - len(task.annotations) for task in tasks if not task.is_labeled]

    def export(self, project, kind, path):
        chunks = self.client.projects.exports.download_sync(project, export_type=kind)
        Path(path).write_bytes(b"".join(chunks))
        return path


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    with servers.only_loopback(), servers.label_studio(folder, USER) as url:
        yield Studio(url)


@pytest.fixture
def studio(_server, monkeypatch):
    """The server without projects, and an access token of the kind that users get."""
    for project in _server.projects():
        _server.client.projects.delete(project)
    monkeypatch.setenv(label_studio.TOKEN_VARIABLE, _server.token)
    return _server


@pytest.fixture
def proxy(studio):
    with proxy_to(studio.url) as proxy:
        yield proxy


def people(folder="job"):
    return {person.id: person.labels for person in bs.annotators(bs.load(folder))}


def outstanding(job):
    return int(job.next(outstanding=True).table.labels_to_buy.sum())


def forget_projects():
    """Leave the rounds with only the code in their titles, as the campaign's format 1 has them."""
    with open_campaign(Path("job"), to_change=True) as transaction:
        log = transaction.log
        log.rounds = [replace(placed, projects=[]) for placed in log.rounds]
        transaction.commit(log)


@pytest.mark.slow
def test_a_round_goes_there_and_comes_back(studio, items, tiny_model, monkeypatch):
    url, token, client, real = studio.url, studio.token, studio.client, ProjectsClient.import_tasks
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
    [project] = client.projects.list()
    tasks = list(client.tasks.list(project=project.id, fields="all"))
    assert sorted((t.data["tweet"], t.overlap) for t in tasks) == sorted(
        zip(table.tweet, table.labels_to_buy, strict=True)
    )
    assert table.labels_to_buy.nunique() > 1
    assert json.loads(cli("receive", "job", "--json").stdout)["labels"] == 0

    # This browser must start inside the server's network namespace, so it is not the shared one.
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=servers.require("chromium"))
        page = chromium.new_page(base_url=url)
        page.set_default_timeout(120_000)
        page.goto("/user/login")
        page.fill("#email", USER)
        page.fill("#password", servers.PASSWORD)
        page.press("#password", "Enter")
        page.wait_for_url(lambda address: "login" not in address)
        page.goto(f"/projects/{project.id}/data?task={tasks[0].id}")
        choice = page.locator("input[name='broom']")
        choice.wait_for(state="attached")

        def click_takes_effect():
            with suppress(BrowserError):
                choice.click(force=True)
            page.wait_for_timeout(1_000)
            return choice.is_checked()

        # The editor makes its choices, then shows them, and only then listens to them.
        wait_for(click_takes_effect, seconds=60)
        assert choice.is_checked()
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


@pytest.mark.slow
def test_requests_that_time_out_at_a_gateway_are_not_repeated(studio, proxy, job):
    def too_slow(forward):
        threading.Timer(2, forward).start()
        return TIMEOUT

    proxy.rules = {CREATE: too_slow, IMPORT: too_slow}
    job.next(50, label_studio=proxy.url)
    assert (proxy.count(CREATE), proxy.count(IMPORT)) == (1, 1)
    [project] = studio.projects()
    assert studio.open_tasks(project) == [1] * 50


@pytest.mark.slow
def test_a_rerun_waits_for_an_import_that_is_still_going_on(studio, proxy, job, monkeypatch):
    running, real, looks = [], ProjectsClient.import_tasks, iter(range(100))

    def killed(*arguments, **options):
        running.append(lambda: real(*arguments, **options))
        raise KeyboardInterrupt

    def finish_after_the_first_look(forward):
        answer = forward()
        if next(looks) == 0:
            running[0]()
        return answer

    with monkeypatch.context() as patch:
        patch.setattr(ProjectsClient, "import_tasks", killed)
        cli("next", "job", "--label-studio", proxy.url, "--budget", 5, status=1)
    proxy.rules = {r"GET /api/(tasks|projects/\d+/export)": finish_after_the_first_look}
    job.next(label_studio=proxy.url)
    assert len(studio.tasks(*studio.projects())) == 5


@pytest.mark.slow
def test_of_a_task_that_is_there_twice_the_unanswered_copy_goes(studio, proxy, job, monkeypatch):
    monkeypatch.setattr("budgetsweep.campaign.sending._LOST_AFTER_SECONDS", 0)
    delayed = []
    proxy.rules = {IMPORT: lambda forward: delayed.append(forward) or TIMEOUT}
    with pytest.raises(BudgetsweepError, match="has not made the tasks of round 1"):
        job.next(3, label_studio=proxy.url)
    proxy.rules = {}
    job.next(label_studio=proxy.url)
    delayed[0]()
    [project] = studio.projects()
    ids = [task.id for task in studio.tasks(project)]
    for number in (3, 1, 4):  # The first item's copy, and both tasks of the second item.
        studio.answer(ANN, ids[number])

    assert job.receive().labels == 2
    assert [task.id for task in studio.tasks(project)] == ids[1:5]
    assert (studio.open_tasks(project), people()) == ([1], {ANN: 2})


@pytest.mark.slow
def test_an_enterprise_server_imports_in_the_background_and_has_no_export(studio, proxy, job):
    queue, states = [], iter(["in_progress", "completed"])

    def status(_):
        if (state := next(states)) == "completed":
            queue.pop()()
        return 200, {"id": 7, "status": state}

    proxy.rules = {
        r"GET /api/projects/\d+/export": lambda _: (404, {"detail": "Not found."}),
        "GET /api/version": lambda forward: (200, forward()[1] | {"edition": "Enterprise"}),
        IMPORT: lambda forward: queue.append(forward) or (201, {"import": 7}),
        r"GET /api/projects/\d+/imports/7": status,
    }
    job.next(3, label_studio=proxy.url)
    assert (proxy.count(IMPORT), studio.work(ANN, *studio.projects())) == (1, 3)
    assert job.receive().labels == 3


@pytest.mark.slow
def test_a_renamed_project_works_and_a_deleted_one_can_be_made_again(studio, job):
    job.next(3, label_studio=studio.url)
    [first] = studio.projects()
    studio.client.projects.update(first, title="Week one")
    studio.work(ANN, first, most=1)
    assert job.receive().labels == 1

    job.next(2, label_studio=studio.url)
    second = studio.projects()[1]
    studio.work(ANN, second)
    studio.client.projects.delete(first)
    message = cli("receive", "job", status=1).stderr
    assert "Round 1 has no project" in message
    assert people() == {ANN: 3}

    studio.client.projects.delete(second)  # All of its labels are in.
    cli(*" ".join(message.split()).split("`")[1].split()[1:])
    [again] = studio.projects()
    assert studio.work(BOB, again) == 2
    assert (job.receive().labels, outstanding(job), len(vendor.ordered())) == (2, 0, 5)


@pytest.mark.slow
def test_a_project_without_a_stored_id_is_found_by_its_code(studio, proxy, job):
    def made_twice(forward):
        forward()
        return forward()

    proxy.rules = {CREATE: made_twice}
    job.next(2, label_studio=proxy.url)
    empty, project = studio.projects()
    title = studio.client.projects.get(project).title
    studio.work(ANN, project, most=1)
    forget_projects()
    assert job.receive().labels == 1

    studio.client.projects.delete(empty)
    studio.client.projects.update(project, title="Week one")
    assert job.receive().labels == 0
    forget_projects()
    with pytest.raises(BudgetsweepError, match=f"put {title.split()[-1]} back into its title"):
        job.receive()


@pytest.mark.slow
def test_an_exclusion_opens_just_that_persons_tasks(studio, job, monkeypatch):
    job.next(4, label_studio=studio.url)
    [project] = studio.projects()
    studio.work(BOB, project, most=2)
    job.receive()
    studio.work(BOB, project, most=1)
    studio.work(ANN, project)  # These last two answers have not been fetched.
    job.receive(exclude=["bob stone"])
    assert studio.open_tasks(project) == [1, 1, 1]
    assert studio.work(EVE, project, most=1) == 1
    job.receive(undo=True)
    assert (studio.open_tasks(project), studio.work(EVE, project)) == ([], 0)

    monkeypatch.delenv(label_studio.TOKEN_VARIABLE)
    assert "were not opened" in job.receive(exclude=[BOB]).notes[0]
    assert (outstanding(job), studio.open_tasks(project)) == (4, [])
    monkeypatch.setenv(label_studio.TOKEN_VARIABLE, studio.token)
    job.receive()
    assert studio.work(EVE, project) == 2
    job.receive()
    assert (people(), outstanding(job)) == ({ANN: 1, EVE: 3}, 0)
    assert sum(len(task.annotations) for task in studio.tasks(project)) == 7


@pytest.mark.slow
def test_next_and_advise_open_tasks_too_and_a_file_closes_them(studio, proxy, job):
    job.next(3, label_studio=proxy.url)
    [project] = studio.projects()
    for email in (ANN, BOB, EVE):
        studio.work(email, project, most=1)
    job.receive()
    job.next(2, exclude=[ANN])
    assert studio.open_tasks(project) == [1]

    proxy.rules = {"PATCH .*": lambda _: (400, {})}
    assert "were not opened" in cli("advise", "job", "--budget", 50, "--exclude", BOB).stderr
    proxy.rules = {}
    wanted = job.next(outstanding=True, label_studio=proxy.url).table
    assert [studio.open_tasks(project) for project in studio.projects()] == [[1, 1], [1, 1]]
    job.receive(vendor.answers(wanted))
    assert [studio.work(USER, project) for project in studio.projects()] == [0, 0]


@pytest.mark.slow
def test_one_user_is_one_annotator_however_the_labels_come(studio, job, monkeypatch):
    job.next(2, label_studio=studio.url)
    [first] = studio.projects()
    for email in (ANN, BOB):
        studio.work(email, first, most=1)
    with monkeypatch.context() as patch:  # This stores them under their numbers.
        patch.delenv(label_studio.TOKEN_VARIABLE)
        job.receive(studio.export(first, "JSON", "first.json"), exclude=[str(studio.number[BOB])])
    assert people() == {str(studio.number[ANN]): 1}
    assert job.receive().labels == 0
    assert (people(), studio.open_tasks(first)) == ({ANN: 1}, [1])

    job.next(3, label_studio=studio.url)
    second = studio.projects()[1]
    for email in (ANN, BOB, EVE):
        studio.work(email, second, most=1)
    job.receive(studio.export(second, "CSV", "second.csv"))
    assert (job.receive().labels, people()) == (0, {ANN: 2, EVE: 1})
    assert EVE in cli("annotators", "job").stdout
    job.status()
    assert "example.com" not in Path("job/report.html").read_text()


def exported(wanted, users, path, label=None):
    """Write an export in which these users take turns, as Enterprise describes them."""
    rows = vendor.answers(wanted)
    rows["who"] = [users[n % len(users)] for n in range(len(rows))]
    if label:
        rows["label"] = rows.apply(label, axis=1)
    Path(path).write_text(tools.label_studio(rows))
    return path


def user(number, email, name="Sam Lee"):
    first, last = name.split()
    return {"id": number, "email": email, "first_name": first, "last_name": last}


def test_messages_and_lists_name_users_by_email(job):
    users = [user(1, ANN), user(2, EVE), user(3, BOB, "Bob Stone")]
    wanted = job.next(450).table

    def careless_bob(row):
        return vendor.CLASSES[row.name // 3 % 3] if row.who["id"] == 3 else row.label

    held = job.receive(exported(wanted, users, "d.json", careless_bob))
    assert BOB in " ".join(held.reasons)
    with pytest.raises(bs.InputError, match=f"could be {ANN}, {EVE}"):
        job.receive(accept=True, exclude=["Sam Lee"])
    job.receive(accept=True, exclude=["Bob Stone"])
    assert people() == {ANN: 150, EVE: 150}
    assert [person.id for person in bs.annotators(bs.load("job", exclude=["1"]))] == [EVE]
    more = job.next(2_000, policy=bs.Uniform(k=2), not_for=True).table
    assert set(more.not_for) == {ANN, EVE}


def test_a_pilots_annotator_1_is_not_label_studios_user_1(tiny_model):
    pilot = pd.read_csv(vendor.named_pilot(ITEMS[:150]))
    pilot["annotator"] = pilot.annotator.map({"a": 1, "b": 2, "c": 3})
    pilot.rename(columns={"text": "tweet"}).to_csv("pilot.csv", index=False)
    ITEMS[:400].to_csv("pool.csv", index=False)
    start(tiny_model, budget=10)
    job = bs.Campaign("job")
    job.receive(exported(job.next(4).table, [user(1, ANN)], "first.json"))
    job.receive(exported(job.next(2).table, [1], "second.json"))
    assert people() == {"1": 150, "2": 150, "3": 150, ANN: 6}
    job.receive(exclude=[ANN])
    assert people() == {"1": 150, "2": 150, "3": 150}


def test_without_a_token_nothing_is_ordered(job, monkeypatch):
    monkeypatch.delenv(label_studio.TOKEN_VARIABLE, raising=False)
    with pytest.raises(bs.InputError, match="LABEL_STUDIO_API_KEY"):
        job.next(label_studio="http://127.0.0.1:9")
    assert vendor.ordered().empty


@pytest.mark.slow
def test_annotators_see_the_instructions_as_text(studio):
    Path("how.txt").write_text("Name the tool.\nIgnore <script>alert(1)</script> & the like.")
    bs.start(ITEMS[:110], 220, classes=vendor.CLASSES, instructions="how.txt", output="job")
    cli("next", "job", "--label-studio", studio.url)
    [project] = studio.client.projects.list()
    page = BeautifulSoup(project.expert_instruction, "html.parser")
    assert "Ignore <script>alert(1)</script> & the like." in page.text and not page.script
    assert project.show_instruction and len(studio.tasks(project.id)) == 110
    assert studio.work(ANN, project.id, most=3) == bs.Campaign("job").receive().labels == 3
