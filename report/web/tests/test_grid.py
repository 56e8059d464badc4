"""What the grid counts, and what its filters keep."""

import pytest
from playwright.sync_api import expect
from product import rows_of
from reader import cell, choices, choose, pane, task_names, viewer


@pytest.fixture
def report(page, project):
    rows = [
        *rows_of("none", "easy", "PPP"),
        *rows_of("heron", "easy", "PP!"),
        *rows_of("none", "gained", "FFP", falseDone=True, tags=["shell"]),
        *rows_of("heron", "gained", "PPP", tags=["shell"]),
        *rows_of("none", "hard", "FFF"),
        *rows_of("heron", "hard", "FFF"),
        *rows_of("none", "lost", "PPP"),
        *rows_of("heron", "lost", "PPF"),
        *rows_of("none", "unpaired", "PPF"),
        *rows_of("heron", "unpaired", "!"),
    ]
    page.goto(project.report(rows))


def test_a_fault_is_marked_and_counts_in_no_rate(page, report):
    expect(cell(page, "easy", "heron")).to_have_accessible_name(
        "easy, heron, 2 of 2 passed, 1 fault"
    )
    expect(cell(page, "easy", "heron")).to_have_text("2/2")
    expect(cell(page, "unpaired", "heron")).to_have_text("–")
    expect(page.locator(".scripted")).to_have_count(0)
    cell(page, "easy", "heron").locator(".mark.fault").click()
    expect(pane(page, "heron", 3)).to_contain_text("the sandbox went away")


def test_each_filter_keeps_its_tasks(page, report):
    expected = {
        "q=shell": ["gained"],
        "status=fault": ["easy", "unpaired"],
        "flag=false+done": ["gained"],
        "flag=never-solved": ["hard"],
        "differ=1": ["gained", "lost"],
        "sort=gain": ["gained", "easy", "hard", "lost", "unpaired"],
        "sort=loss": ["lost", "easy", "hard", "gained", "unpaired"],
        "differ=1&sort=loss&status=failed": ["lost", "gained"],
    }
    url = page.url
    for address, tasks in expected.items():
        page.goto(f"{url}#{address}")
        expect(task_names(page)).to_have_text(tasks)


def test_the_viewer_steps_through_what_the_filter_keeps(page, report):
    choose(page, "Status", "failed")
    page.get_by_label("Arms differ").check()
    expect(cell(page, "lost", "heron")).to_have_text("2/3")
    cell(page, "gained", "heron").press("Enter")
    viewer(page).get_by_role("button", name="Next").click()
    assert choices(page) == {
        "status": "failed",
        "differ": "1",
        "task": "lost",
        "arm": "heron",
        "trial": "3",
    }
    expect(viewer(page).get_by_role("button", name="Next")).to_be_disabled()


def test_a_run_of_one_arm_compares_its_own_trials(page, project):
    page.goto(project.report(rows_of("heron", "alone", "PF"), exits=3))
    expect(page.locator(".headline")).to_contain_text("no verdict")
    expect(page.locator(".forest")).to_have_count(0)
    cell(page, "alone", "heron").press("Enter")
    expect(pane(page, "heron", 1)).to_contain_text("No transcript was kept.")
    expect(pane(page, "heron", 2)).to_be_visible()


def test_a_diff_is_coloured_by_its_hunks_and_votes_are_shown(page, project):
    diff = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- old\n+++ new\n kept\n--- a/next\n+++ b/next\n"
    evidence = project.keep_evidence("one", steps=[], diff=diff)
    project.write(
        "run/judge.jsonl",
        '{"skill": "none", "task": "sql", "trial": 1, "grader": "tidy", "decision": {"pass": true},'
        ' "question": {"instructions": "Is it tidy?"}, "votes": [{"reason": "It is short."}]}\n',
    )
    page.goto(project.report(rows_of("none", "sql", "P", **evidence)) + "#task=sql")
    expect(page.locator(".diff .removed")).to_have_text(["--- old"])
    expect(page.locator(".diff .added")).to_have_text(["+++ new"])
    expect(page.locator(".diff .file")).to_have_count(4)
    expect(page.locator(".question li")).to_contain_text(["It is short."])
    page.get_by_text("What the judge was asked").click()
    expect(page.get_by_text("Is it tidy?")).to_be_visible()
