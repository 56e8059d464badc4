"""A site built from real runs."""

import json
import shutil

import pytest
from playwright.sync_api import expect
from product import Project
from reader import PHONE, choices, choose, scrolls_sideways

# The baseline never does the task. The skill `idle` does it once, so that it has a verdict to rank.
AGENT = (
    'if [ -n "$SKILLTRIAL_SKILL_DIR" ] && '
    '{ ! grep -rq idle "$SKILLTRIAL_SKILL_DIR" || mkdir "MARK"; }; then touch answer; fi'
)


@pytest.fixture(scope="module")
def site(tmp_path_factory, demo):
    project = Project(tmp_path_factory.mktemp("leaderboard"))
    project.add_task("one")
    for skill in ["heron", "egret", "idle"]:
        project.add_skill(skill)
    common = [
        "--tasks-dir",
        "tasks",
        "--sandbox",
        "process",
        "--agent-command",
        AGENT.replace("MARK", str(project.folder / "idle-has-passed")),
        "--trials",
        "12",
    ]
    project.run("./heron", *common, "--out", "runs/earlier", "--run-id", "earlier")
    project.run("./heron", "./egret", "./idle", *common, "--out", "runs/later", "--run-id", "later")
    shutil.copytree(demo, project.folder / "runs/demo")
    project.write(
        "runs/bare/results.jsonl",
        '{"runId": "bare", "skill": "none", "task": "a", "trial": 1, "pass": true}\n',
    )
    project.run("leaderboard", "runs", "--sample", "--out", "site")
    return project.folder / "site"


@pytest.fixture
def boards(page, site):
    page.goto((site / "index.html").as_uri())
    return page.locator(".card", has=page.locator(".board"))


def test_a_sample_says_so_on_every_board(page, boards):
    expect(page.locator(".notice.sample")).to_be_in_viewport()
    expect(boards.locator("h2 .sample")).to_have_count(2)
    expect(boards.filter(has_text="careful-shell").locator("h2 .scripted")).to_be_visible()
    expect(page.locator(".unranked")).to_contain_text("It has no meta.json")


def test_ties_and_history_are_shown(page, site, boards):
    board = boards.filter(has_text="heron")
    expect(board.locator(".skill")).to_have_text(["egret", "heron", "idle"])
    expect(board.locator(".major > .rank")).to_have_text(["1–2tied", "1–2tied", "3"])
    figures = json.loads((site / "leaderboard.json").read_text())
    entries = next(each["entries"] for each in figures["boards"] if len(each["entries"]) == 3)
    expect(board.locator(".major > .delta .figure")).to_have_text(
        [entry["delta"]["text"] for entry in entries]
    )

    board.get_by_text("1 earlier result").click()
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
    board.locator(".history").get_by_role("link", name="evidence").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("earlier")


def test_a_filter_outlives_a_visit_to_the_evidence(page, boards):
    agent = (
        boards.filter(has_text="careful-shell")
        .locator("h2 > span")
        .first.text_content()
        .split(" · ")[0]
    )
    choose(page, "Agent", agent)
    assert choices(page) == {"agent": agent}
    expect(boards).to_have_count(1)
    boards.get_by_role("link", name="evidence").click()
    page.locator(".cell").last.press("Enter")
    expect(page.locator(".tool").first).to_be_visible()
    page.go_back()
    page.go_back()
    expect(boards).to_have_count(1)
