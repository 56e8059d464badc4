"""What a report says of why an arm differs, and of each skill of a repository."""

from playwright.sync_api import expect
from product import rows_of
from reader import PHONE, scrolls_sideways

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_finding_opens_its_two_trials_and_each_skill_has_a_row(page, project):
    rows = []
    for skill in ["egret", "stork"]:
        task = f"{skill}/a & b#1"
        errors = {"errors": {MARKUP: 1}}
        rows += rows_of("none", task, "PPPPPF", evalOf=skill, activity={"errors": {}})
        rows += rows_of("birds", task, "FPPPPP", evalOf=skill, activity=errors)
    page.set_viewport_size(PHONE)
    page.goto(project.report(rows))

    skills = page.get_by_label("Each skill on its own evals").get_by_role("row")
    expect(skills.last).to_contain_text("stork5/65/6")
    finding = page.locator(".why li").first
    expect(finding).to_contain_text(f"It meets the error “{MARKUP}” in 12 of 12 trials")
    assert not scrolls_sideways(page)
    finding.get_by_role("link").click()
    viewer = page.get_by_role("dialog", name="Trials")
    expect(viewer.get_by_role("heading").first).to_have_text("egret/a & b#1")
    expect(viewer.locator(".side-tabs")).to_have_text("birds #1none #1")
