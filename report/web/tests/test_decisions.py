"""A page leads with its decision, and stays readable with two arms and with eight."""

import json
import random

import pytest
from playwright.sync_api import Locator, Page, expect
from product import rows_of
from reader import PHONE, centre, check_labels_are_clear, ends, reading, scrolls_sideways

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
BASELINE = f"none/{SONNET}/low"
TASKS = [f"task-{number}" for number in range(8)]

# Skills, model and effort; then the passes in five trials, the mean cost and the decision.
DESIGN = {
    ("none", SONNET, "low"): (2, 0.10, "baseline"),
    ("heron", SONNET, "low"): (0, 0.12, "drop"),
    ("none", SONNET, "medium"): (2, 0.10, "undecided"),
    ("heron", SONNET, "medium"): (2, 0.10, "undecided"),
    ("none", OPUS, "low"): (3, 0.30, "undecided"),
    ("heron", OPUS, "low"): (5, 0.35, "adopt"),
    ("none", OPUS, "medium"): (3, 0.42, "undecided"),
    ("heron", OPUS, "medium"): (5, 0.50, "adopt"),
}

at_both_widths = pytest.mark.parametrize(
    "size", [{"width": 1280, "height": 800}, PHONE], ids=["wide", "narrow"]
)


def arm_rows(name: str, passes: int, cost: float, **fields) -> list[dict]:
    """Arms with the same passes and cost have the same trials, so their points coincide."""
    chance = random.Random(1)
    endings = "P" * passes + "F" * (5 - passes)
    rows = [row for task in TASKS for row in rows_of(name, task, endings, scripted=True, **fields)]
    return [{**row, "costUsd": cost * chance.uniform(0.5, 1.5)} for row in rows]


def two_arms(**fields) -> list[dict]:
    return [*arm_rows("none", 1, 0.10), *arm_rows("heron", 4, 0.20, **fields)]


def eight_arms() -> list[dict]:
    rows = []
    for (skills, model, effort), (passes, cost, _) in DESIGN.items():
        setup = {"agent": "claude-code", "model": model, "effort": effort}
        if skills != "none":
            setup["skills"] = skills
        rows += arm_rows(f"{skills}/{model}/{effort}", passes, cost, baseline=BASELINE, setup=setup)
    return rows


def page_data(page: Page) -> dict:
    return json.loads(page.locator("#page").text_content())


def arm_line(page: Page, name: str) -> Locator:
    return page.locator(".arm-list > li", has=page.get_by_title(name, exact=True))


def overflows(page: Page, scroller: str) -> bool:
    group = page.get_by_role("group", name=scroller, exact=True)
    return group.evaluate("(group) => group.scrollWidth > group.clientWidth")


def check_the_decision_leads(page: Page) -> None:
    first = page.locator("main .card:visible").first
    expect(first.locator(".decision")).to_have_text("adopt")
    expect(first.locator(".conclusion")).to_have_text(page_data(page)["conclusion"])
    expect(first.locator(".conclusion")).to_be_in_viewport(ratio=1)
    assert not scrolls_sideways(page)


@at_both_widths
def test_two_arms_end_in_a_decision_with_its_finding(page, project, size):
    page.set_viewport_size(size)
    page.goto(project.report(two_arms()))
    check_the_decision_leads(page)
    expect(page.locator(".conclusion")).to_contain_text("Adopt heron")
    expect(page.locator(".headline")).to_contain_text("heron helps")
    expect(page.locator(".point-label")).to_have_count(2)
    expect(page.locator(".scatter .range")).to_have_count(4)
    check_labels_are_clear(page)
    expect(page.locator(".arm-list, .crossing, .setups, .gates")).to_have_count(0)


@at_both_widths
def test_eight_arms_have_a_line_each_that_opens_to_its_reasons(page, project, size):
    page.set_viewport_size(size)
    page.goto(project.report(eight_arms()))
    check_the_decision_leads(page)
    expect(page.locator(".conclusion")).to_contain_text(BASELINE)
    expect(page.locator(".arm-list > li")).to_have_count(7)
    for arm in page_data(page)["arms"][1:]:
        line = arm_line(page, arm["id"])
        expect(line.locator(".decision")).to_have_text(DESIGN[tuple(arm["id"].split("/"))][2])
        for figure in ["delta", "costRatio"]:
            expect(line.locator("summary")).to_contain_text(arm[figure]["text"])
        expect(line.locator(".advice")).to_be_hidden()
        line.locator("summary").press("Enter")
        expect(line.locator(".advice")).to_be_visible()
        expect(line.locator(".advice")).to_have_text(arm["advice"])
        expect(line.locator(".finding")).to_have_text(arm["headline"])
    assert not scrolls_sideways(page)


@at_both_widths
def test_a_crossed_design_is_a_grid(page, project, size):
    page.set_viewport_size(size)
    page.goto(project.report(eight_arms()))
    expect(page.locator(".crossed-arm")).to_have_count(8)
    titles = page.locator(".crossing thead th")
    for values, (passes, _, decision) in DESIGN.items():
        arm = page.locator(".crossing").get_by_title("/".join(values), exact=True)
        expect(arm).to_contain_text(f"{passes * 20}%")
        expect(arm).to_contain_text("$")
        expect(arm.locator(".badge")).to_have_text(decision)
        column = arm.evaluate("(arm) => arm.closest('td').cellIndex")
        names = [
            *arm.locator("xpath=ancestor::tr").locator("th .name").all_text_contents(),
            titles.nth(column).locator(".name").text_content(),
        ]
        assert sorted(names) == sorted(values)
    assert not overflows(page, page.locator(".scroller:has(.crossing)").get_attribute("aria-label"))
    expect(page.locator(".setups tbody tr")).to_have_count(8)


@at_both_widths
def test_eight_points_have_cost_intervals_and_clear_labels(page, project, size):
    page.set_viewport_size(size)
    page.goto(project.report(eight_arms()))
    expect(page.locator(".point-label")).to_have_count(8)
    check_labels_are_clear(page)
    dollars = reading(page.locator(".scatter text", has_text="$"))
    for index, arm in enumerate(page_data(page)["arms"]):
        bar = ends(page.locator(".scatter .range.of-spend").nth(index))
        middle = centre(page.locator(".scatter .estimate").nth(index))[0]
        drawn = [dollars(x) for x in (bar["left"], middle, bar["right"])]
        assert drawn == pytest.approx(
            [arm["cost"][end] for end in ("lo", "value", "hi")], abs=0.003
        )


def test_the_tables_of_eight_arms_fit_a_wide_page(page, project):
    page.goto(project.report(eight_arms()))
    data = page_data(page)
    for name in ["Tasks", *(section["title"] for section in data["sections"])]:
        assert not overflows(page, name), name
    results = page.get_by_role("group", name="Results")
    expect(results.get_by_role("rowheader")).to_have_text([arm["id"] for arm in data["arms"]])
    expect(results.get_by_role("row", name=BASELINE)).to_contain_text("40% (16/40)")


def test_caveats_need_no_click(page, project):
    hooked = {"failedHooks": ["SessionStart"]}
    for rows in [two_arms(**hooked), [*two_arms(**hooked), *arm_rows("egret", 2, 0.10)]]:
        page.goto(project.report(rows))
        heron = next(arm for arm in page_data(page)["arms"] if arm["id"] == "heron")
        assert heron["caveats"]
        expect(page.locator(".caveats li:visible")).to_contain_text(heron["caveats"])
    expect(page.get_by_role("region", name="Decision")).to_contain_text("caveats on 1 arm")


def test_a_withheld_verdict_needs_no_click(page, project):
    rows = [*arm_rows("none", 5, 0.10), *arm_rows("heron", 5, 0.10), *arm_rows("egret", 1, 0.10)]
    page.goto(project.report(rows))
    expect(page.locator(".finding:visible")).to_contain_text(["heron: no verdict"])


def test_a_failed_gate_is_named_beside_the_decision(page, project):
    gates = ["--min-pass-rate", "50", "--max-cost-ratio", "1.1"]
    page.goto(project.report(two_arms(), *gates, exits=1))
    expect(page.get_by_role("region", name="Decision")).to_contain_text("1 gate failed")
    expect(page.locator(".gates .badge")).to_have_text(["failed", "passed"])
    failed = next(gate for gate in page_data(page)["gates"] if not gate["pass"])
    expect(page.locator(".gates li").first).to_contain_text(failed["message"])
