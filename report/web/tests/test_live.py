"""The pages that a coordinator serves, while a real worker runs trials."""

import re
import shlex

import pytest
from playwright.sync_api import expect
from product import Project, eventually
from reader import PHONE, cell, choices, pane, scrolls_sideways, task_names, viewer

TOKEN = "a-token-that-only-this-test-knows-0123456789"


class Cluster:
    """A coordinator and a worker. Each task of the run waits until `release` names it."""

    def __init__(self, project: Project):
        self.project = project
        self.processes = []
        project.env["SKILLTRIAL_TOKEN"] = TOKEN

    def start(self) -> None:
        self.address = self.start_coordinator("127.0.0.1:0")
        self.url = f"http://{self.address}"
        self.url_with_token = f"http://anyone:{TOKEN}@{self.address}"
        words = [
            "--coordinator",
            self.url,
            "--sandbox",
            "process",
            "--slots",
            "6",
            "--name",
            "egret",
        ]
        self.processes.append(self.project.start("worker", *words, log="worker.log"))

    def start_coordinator(self, listen: str) -> str:
        words = ["--listen", listen, "--data-dir", "data"]
        self.coordinator = self.project.start("coordinator", *words, log="coordinator.log")
        self.processes.append(self.coordinator)
        log = self.project.folder / "coordinator.log"
        return eventually(
            lambda: re.search(r"listening on http://([\d.:]+)[,\n]", log.read_text())
        )[1]

    def start_run(self) -> None:
        self.project.add_skill("heron")
        for task in ["first", "second", "third"]:
            self.project.add_task(task)
        gates = shlex.quote(str(self.project.folder / "gates"))
        agent = (
            "task=$(grep -oE 'first|second|third'); "
            f'until [ -f {gates}/"$task" ]; do sleep 0.1; done; touch answer; echo "Finished $task."'
        )
        words = [
            "--tasks-dir",
            "tasks",
            "--trials",
            "1",
            "--run-id",
            "gated",
            "--out",
            "out",
            "--detach",
            "--max-run-usd",
            "7",
        ]
        self.project.run("./heron", "--coordinator", self.url, "--agent-command", agent, *words)

    def release(self, task: str) -> None:
        self.project.write(f"gates/{task}", "")

    def stop(self) -> None:
        for task in ["first", "second", "third"]:
            self.release(task)
        for process in reversed(self.processes):
            process.kill()
            process.wait()


@pytest.fixture
def cluster(project, origins):
    cluster = Cluster(project)
    try:
        cluster.start()
        origins += [f"{cluster.url}/", f"{cluster.url_with_token}/"]
        yield cluster
    finally:
        cluster.stop()


def test_the_pages_follow_a_run_to_its_end(cluster, page):
    page.goto(f"{cluster.url_with_token}/")
    expect(page.get_by_text("No run has been started here.")).to_be_visible()
    cluster.start_run()
    expect(page.get_by_role("rowheader", name="egret")).to_be_visible()
    page.get_by_role("link", name="gated").click()
    progress = page.get_by_role("progressbar")
    expect(progress).to_have_attribute("aria-valuenow", "0")
    expect(page.locator(".run")).to_contain_text("cap $7")
    expect(page.get_by_text("There are no trials to show.")).to_be_visible()

    cluster.release("first")
    expect(cell(page, "first", "heron")).to_have_text("1/1")
    expect(page.locator(".headline")).to_contain_text("no verdict yet")
    expect(page.locator(".notice.provisional")).to_be_visible()
    page.get_by_text("1 worker").click()
    page.get_by_role("combobox", name="Status").select_option("passed")
    focused = cell(page, "first", "none")
    focused.focus()
    place = focused.bounding_box()["y"]

    cluster.release("second")
    expect(cell(page, "second", "heron")).to_have_text("1/1")
    expect(focused).to_be_focused()
    assert focused.bounding_box()["y"] == pytest.approx(place, abs=2)
    expect(page.get_by_role("rowheader", name="egret")).to_be_visible()
    focused.press("Enter")
    expect(pane(page, "heron", 1)).to_contain_text("Finished first.")

    cluster.release("third")
    expect(page.locator(".notice.provisional")).to_have_count(0)
    expect(pane(page, "heron", 1)).to_contain_text("Finished first.")
    assert choices(page) == {"status": "passed", "task": "first", "arm": "none", "trial": "1"}
    viewer(page).get_by_role("button", name="Close").click()
    expect(task_names(page)).to_have_text(["first", "second", "third"])
    expect(progress).to_have_attribute("aria-valuenow", "6")
    expect(page.locator(".headline")).to_contain_text("no verdict, because every trial passed")
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)


def test_a_page_says_when_its_coordinator_is_away(cluster, page, complaints):
    cluster.start_run()
    page.goto(f"{cluster.url_with_token}/runs/gated/")
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    warning = page.get_by_text("The coordinator is not reachable.")
    expect(warning).to_be_visible()
    cluster.start_coordinator(cluster.address)
    expect(warning).to_be_hidden()
    page.goto("about:blank")
    complaints[:] = [text for text in complaints if "net::ERR_CONNECTION_" not in text]
