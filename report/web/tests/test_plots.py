"""The plots are read back against their own axes, and compared with `summary.json`."""

import json

import pytest
from playwright.sync_api import expect
from product import rows_of
from reader import PHONE, centre, check_labels_are_clear, ends, reading


@pytest.fixture
def summary(page, project) -> dict:
    endings = {"none": ["PFFFFF", "PPPPFF", "PFFFFF"], "heron": ["PPPPPP", "PPPFFF", "PPPPFF"]}
    rows = [
        row
        for (arm, tasks), cost in zip(endings.items(), [0.004, 0.011])
        for task, letters in enumerate(tasks)
        for row in rows_of(arm, f"task-{task}", letters, costUsd=cost)
    ]
    page.goto(project.report(rows))
    return json.loads((project.folder / "run/summary.json").read_text())


def test_the_forest_plot_draws_the_summarys_intervals(page, summary):
    skill = summary["skills"][1]
    points = reading(page.locator(".forest .ticks text"))
    for label, interval in [
        ("These tasks", skill["delta"]),
        ("Tasks like these", skill["deltaLikeThese"]),
    ]:
        row = page.locator(".forest-row", has_text=label)
        line = ends(row.locator(".range"))
        drawn = [
            points(x) for x in (line["left"], centre(row.locator(".estimate"))[0], line["right"])
        ]
        figures = [interval["lo"], skill["delta"]["delta"], interval["hi"]]
        assert drawn == pytest.approx([100 * figure for figure in figures], abs=0.5)
    band = ends(page.locator(".forest .band").first)
    assert [points(band["left"]), points(band["right"])] == pytest.approx([-5, 5], abs=0.5)


def test_the_cost_plot_draws_the_summarys_rates_and_costs(page, summary):
    expect(page.locator(".point-label")).to_have_text(["none", "heron"])
    dollars = reading(page.locator(".scatter text", has_text="$"))
    percent = reading(page.locator(".scatter text", has_text="%"), direction=1)
    for index, arm in enumerate(summary["skills"]):
        x, y = centre(page.locator(".scatter .estimate").nth(index))
        bar = ends(page.locator(".scatter .range.of-rate").nth(index))
        assert dollars(x) == pytest.approx(arm["costMean"], rel=0.02)
        drawn = [percent(y), percent(bar["bottom"]), percent(bar["top"])]
        assert drawn == pytest.approx(
            [100 * rate for rate in (arm["passRate"], *arm["passCI"])], abs=1.5
        )


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE])
def test_twelve_arms_on_one_spot_each_get_a_clear_label(page, project, size):
    arms = ["none", *(f"skill-with-a-long-name-{number}" for number in range(11))]
    rows = [
        row for arm in arms for row in rows_of(arm, "one", "PP", inputTokens=900, outputTokens=100)
    ]
    page.set_viewport_size(size)
    page.goto(project.report(rows))
    expect(page.get_by_role("heading", name="Pass rate against tokens")).to_be_visible()
    expect(page.locator(".point-label")).to_have_count(12)
    check_labels_are_clear(page)
