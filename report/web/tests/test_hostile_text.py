"""Whatever a skill, a task or an agent writes stays text."""

from playwright.sync_api import expect
from product import rows_of, tool_call
from reader import PHONE, cell, choices, pane, scrolls_sideways, task_names, viewer

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>\"'&amp;"
NAMES = [MARKUP, "=HYPERLINK(A1)", "@everyone", "__proto__", "constructor", "a&arm=b#c%20+d"]
TEXT = " ".join(NAMES)
ESCAPES = "\x1b[2J\x1b]8;;x\x07\u202e"


def test_names_and_evidence_are_shown_as_written(page, project):
    evidence = project.keep_evidence(
        "hostile",
        steps=[
            {"user": TEXT},
            tool_call(TEXT, TEXT + ESCAPES, name=MARKUP),
            {"agent": TEXT + ESCAPES},
        ],
        diff=f"@@ -0,0 +1 @@\n+{TEXT}{ESCAPES}\n",
        tests=TEXT + ESCAPES,
    )
    grader = {"name": MARKUP, "pass": True, "evidence": TEXT}
    fields = {
        "tags": [MARKUP],
        "model": MARKUP,
        "runId": MARKUP,
        "graders": [grader],
        "costUsd": 1,
        **evidence,
    }
    arms, tasks = ["none", *NAMES, f"arm{ESCAPES}"], [*NAMES, f"task{ESCAPES}"]
    page.goto(
        project.report(
            [row for arm in arms for task in tasks for row in rows_of(arm, task, "P", **fields)]
        )
    )

    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    assert set(NAMES) < set(task_names(page).all_text_contents())
    for name in NAMES:
        cell(page, name, name).press("Enter")
        assert choices(page) == {"task": name, "arm": name, "trial": "1"}
        expect(pane(page, name, 1)).to_contain_text(TEXT)
        page.keyboard.press("Escape")

    cell(page, MARKUP, MARKUP).press("Enter")
    page.reload()
    page.get_by_role("button", name="Expand all").click()
    for part in [
        ".grade",
        ".turn.user",
        ".turn.agent",
        ".tool .fold-body",
        ".diff .added",
        "section > .code >> nth=-1",
    ]:
        expect(pane(page, MARKUP, 1).locator(part)).to_contain_text(TEXT)
    expect(page.locator("#app img, #app script")).to_have_count(0)
    assert not set("\x1b\x07\u202e") & set(page.locator("#app").text_content())


def test_a_long_unbroken_name_does_not_widen_the_page(page, project):
    name = "W" * 400
    evidence = project.keep_evidence(
        "long", steps=[tool_call(name, name, name)], diff=f"+{name}", tests=name
    )
    fields = {"tags": [name], "runId": name, "failedTests": [name], "costUsd": 1, **evidence}
    url = project.report(
        [*rows_of("none", name, "F", **fields), *rows_of(name, name, "P", **fields)]
    )
    for size in [page.viewport_size, PHONE]:
        page.set_viewport_size(size)
        page.goto(url)
        assert not scrolls_sideways(page)
        cell(page, name, name).press("Enter")
        expect(pane(page, name, 1)).to_contain_text("Transcript")
        expect(viewer(page).get_by_role("button", name="Close")).to_be_in_viewport()
        assert not scrolls_sideways(page)


def test_the_values_of_a_set_up_stay_text_and_do_not_widen_the_page(page, project):
    rows = []
    for model in [MARKUP, "W" * 400]:
        for skills in ["heron", MARKUP]:
            setup = {"agent": "claude-code", "model": model, "skills": skills}
            fields = {"setup": setup, "baseline": f"heron/{MARKUP}", "costUsd": 1}
            rows += rows_of(f"{skills}/{model}", "task", "PF", **fields)
    url = project.report(rows)
    for size in [page.viewport_size, PHONE]:
        page.set_viewport_size(size)
        page.goto(url)
        for part in [".conclusion", ".arm-list", ".crossing", ".setups"]:
            expect(page.locator(part)).to_contain_text(MARKUP)
        expect(page.locator("#app img, #app script")).to_have_count(0)
        assert not scrolls_sideways(page)
