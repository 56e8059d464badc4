"""A page's size on the screen does not grow with its run."""

import shutil

from playwright.sync_api import expect
from product import rows_of, tool_call
from reader import cell, choose, pane, task_names

MOST_ELEMENTS = 4000


def element_count(page) -> int:
    return page.locator("#app *").count()


def test_many_tasks_are_paged(page, project):
    rows = [
        row
        for number in range(1, 2501)
        for row in [
            *rows_of("none", f"task-{number}", "F"),
            *rows_of("heron", f"task-{number}", "P"),
        ]
    ]
    url = project.report(rows)
    page.goto(url)
    expect(page.get_by_text("1–50 of 2,500 tasks")).to_be_visible()
    assert element_count(page) < MOST_ELEMENTS
    page.get_by_role("button", name="Next").click()
    expect(task_names(page).first).to_have_text("task-51")
    page.keyboard.press("g")
    page.keyboard.press("PageDown")
    expect(cell(page, "task-101", "none")).to_be_focused()

    page.goto(f"{url}#task=task-2499&arm=heron&trial=1")
    expect(pane(page, "heron", 1)).to_be_visible()
    page.keyboard.press("Escape")
    expect(cell(page, "task-2499", "heron")).to_be_focused()
    page.get_by_role("searchbox").fill("task-1234")
    expect(task_names(page)).to_have_text(["task-1234"])


def test_a_cell_of_many_trials_counts_those_it_does_not_draw(page, project):
    endings = "PPPF" * 312 + "P!"
    page.goto(
        project.report(
            [
                row
                for arm in ["none", "heron"]
                for task in "ab"
                for row in rows_of(arm, task, endings)
            ]
        )
    )
    expect(cell(page, "a", "heron").locator(".passes")).to_have_text("937/1,249")
    expect(cell(page, "a", "heron")).to_contain_text("and 1,230 more; in all, 1 fault")
    assert element_count(page) < MOST_ELEMENTS
    choose(page, "Status", "fault")
    cell(page, "a", "heron").locator(".mark").click()
    expect(pane(page, "heron", 1250)).to_contain_text("the sandbox went away")


def test_large_evidence_is_loaded_from_the_files_beside_the_page(page, project, complaints):
    rows = []
    diff = "@@ -0,0 +1,1000 @@\n" + "".join(f"+line {number}\n" for number in range(1, 1001))
    for number in range(40):
        steps = [{"agent": f"This is task {number}."}, *[tool_call("cat log", "x" * 20_000)] * 24]
        rows += rows_of(
            "none",
            f"task-{number}",
            "P",
            **project.keep_evidence(str(number), steps=steps, diff=diff),
        )
    url = project.report(rows)
    page.goto(f"{url}#task=task-38")
    trial = pane(page, "none", 1)
    expect(trial).to_contain_text("This is task 38.")
    assert element_count(page) < MOST_ELEMENTS
    trial.get_by_role("button", name="Show more (701 lines left)").click()
    trial.get_by_role("button", name="Show more (101 lines left)").click()
    expect(trial.locator(".diff .added")).to_have_count(1000)

    files, elsewhere = project.folder / "run/index.files", project.folder / "elsewhere"
    shutil.move(files, elsewhere)
    page.goto(f"{url}#task=task-3")
    expect(trial.get_by_role("alert")).to_contain_text(
        "Keep the folder index.files beside this page"
    )
    shutil.move(elsewhere, files)
    trial.get_by_role("button", name="Try again").click()
    expect(trial).to_contain_text("This is task 3.")
    complaints.remove("Failed to load resource: net::ERR_FILE_NOT_FOUND")
