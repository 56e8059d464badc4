"""A real run's report, opened from its file."""

import json
import re

import pytest
from playwright.sync_api import expect
from reader import PHONE, cell, choices, choose, pane, scrolls_sideways, task_names, viewer

SKILL = "careful-shell"


@pytest.fixture
def tasks(page, demo) -> list[str]:
    """Opens the report, and gives its tasks in the grid's order."""
    page.goto((demo / "index.html").as_uri())
    return sorted(json.loads((demo / "summary.json").read_text())["tasks"])


def test_the_notice_and_the_decision_come_first(page, demo, tasks):
    summary = json.loads((demo / "summary.json").read_text())
    expect(page.get_by_role("note")).to_contain_text("SCRIPTED")
    conclusion = page.locator(".conclusion")
    expect(conclusion).to_be_in_viewport()
    expect(conclusion).to_contain_text(f"Adopt {SKILL}")
    headline = page.locator(".headline")
    expect(headline).to_be_in_viewport()
    expect(headline).to_contain_text(f"{SKILL} helps")
    assert headline.text_content() in summary["skills"][1]["sentence"]
    expect(page.locator(".plots h2 .scripted")).to_have_count(2)
    expect(task_names(page)).to_have_text(tasks)


def test_each_cell_has_the_passes_of_its_rows(page, demo, tasks):
    rows = [json.loads(line) for line in (demo / "results.jsonl").read_text().splitlines()]
    for task in tasks:
        for arm in ["none", SKILL]:
            passes = [row["pass"] for row in rows if (row["task"], row["skill"]) == (task, arm)]
            expect(cell(page, task, arm)).to_have_text(f"{sum(passes)}/{len(passes)}")


def test_a_filter_is_kept_in_the_address(page, tasks):
    page.keyboard.press("/")
    page.keyboard.type(tasks[1].upper())
    expect(task_names(page)).to_have_text([tasks[1]])
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(tasks[1].upper())
    expect(task_names(page)).to_have_text([tasks[1]])

    choose(page, "Status", "fault")
    page.get_by_role("button", name="Clear the filters").click()
    expect(task_names(page)).to_have_text(tasks)
    assert choices(page) == {}


def test_a_cell_opens_its_transcript_beside_the_baselines(page, demo, tasks):
    cell(page, tasks[0], SKILL).locator(".mark").nth(1).click()
    expect(viewer(page).locator("h2 .scripted")).to_be_visible()
    expect(pane(page, "none", 2)).to_be_visible()
    trial = pane(page, SKILL, 2)
    steps = json.loads((demo / f"transcripts/{SKILL}__{tasks[0]}__2.steps.json").read_text())[
        "steps"
    ]
    calls = [step["tool"] for step in steps if "tool" in step]
    expect(trial.locator(".tool > summary > strong")).to_have_text([call["name"] for call in calls])
    expect(trial.locator(".diff .added").first).to_contain_text("+")

    expect(trial.locator(".tool pre")).to_have_count(0)
    page.get_by_role("button", name="Expand all").click()
    expect(trial.locator(".tool").last).to_contain_text(calls[-1]["output"])
    expect(trial.locator(".tool pre").last).to_be_visible()


def test_a_link_names_both_trials_and_the_back_button_leaves_them(page, tasks):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    cell(page, tasks[2], SKILL).locator(".passes").click()
    choose(page.locator(".picker").first, "Trial", "3")
    choose(page.locator(".picker").last, "Arm", SKILL)
    choose(page.locator(".picker").last, "Trial", "2")
    assert choices(page) == {
        "task": tasks[2],
        "arm": SKILL,
        "trial": "3",
        "vs": SKILL,
        "vstrial": "2",
    }
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")

    page.go_back()
    expect(viewer(page)).to_be_hidden()
    page.goto("about:blank")
    page.goto(link)
    expect(viewer(page).get_by_role("heading", level=2)).to_contain_text(tasks[2])
    expect(pane(page, SKILL, 3)).to_contain_text("Transcript")
    expect(pane(page, SKILL, 2)).to_contain_text("Transcript")


def test_a_link_to_a_missing_trial_shows_no_other(page, tasks):
    page.goto(f"{page.url}#task={tasks[0]}&arm={SKILL}&trial=99")
    expect(pane(page, SKILL, 99)).to_have_text(f"This run has no trial 99 of {SKILL} on this task.")


def test_the_keyboard_reaches_every_trial(page, tasks):
    for key in ["g", "ArrowDown", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    expect(cell(page, tasks[1], SKILL)).to_be_focused()
    expect(page.locator(".cell[tabindex='0']")).to_have_count(1)

    page.keyboard.press("Enter")
    expect(pane(page, SKILL, 1)).to_be_visible()
    for key in "jjjjk":
        page.keyboard.press(key)
    assert choices(page) == {"task": tasks[2], "arm": SKILL, "trial": "1"}

    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Next or previous trial")
    page.keyboard.press("Escape")
    expect(viewer(page)).to_be_visible()
    page.keyboard.press("Escape")
    expect(cell(page, tasks[2], SKILL)).to_be_focused()
    assert choices(page) == {}


def test_the_theme_follows_the_system_until_it_is_switched(page, tasks):
    root = page.locator(":root")
    light, dark = re.compile(r"rgb\(2\d\d,"), re.compile(r"rgb\(\d\d,")
    expect(root).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(root).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(root).to_have_css("background-color", light)
    page.keyboard.press("t")
    expect(root).to_have_css("background-color", dark)
    page.emulate_media(media="print")
    expect(root).to_have_css("background-color", light)


def test_a_phone_shows_one_side_at_a_time(page, tasks):
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
    cell(page, tasks[0], SKILL).locator(".passes").click()
    expect(pane(page, SKILL, 1)).to_contain_text("Transcript")
    expect(pane(page, "none", 1)).to_be_hidden()
    page.get_by_role("button", name="none #1").click()
    expect(pane(page, "none", 1)).to_be_visible()
    expect(pane(page, SKILL, 1)).to_be_hidden()
    assert not scrolls_sideways(page)
