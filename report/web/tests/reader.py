"""Finds the parts of a page as a reader would."""

import itertools
import re
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import Locator, Page

PHONE = {"width": 390, "height": 844}


def cell(page: Page, task: str, arm: str) -> Locator:
    return page.get_by_role("grid").get_by_role("button", name=f"{task}, {arm},")


def task_names(page: Page) -> Locator:
    return page.locator(".grid tbody .name")


def viewer(page: Page) -> Locator:
    return page.get_by_role("dialog", name="Trials")


def pane(page: Page, arm: str, number: int) -> Locator:
    return viewer(page).get_by_role("article", name=f"{arm}, trial {number}", exact=True)


def choose(scope: Page | Locator, menu: str, value: str) -> None:
    scope.get_by_role("combobox", name=menu).select_option(value)


def choices(page: Page) -> dict[str, str]:
    """What the URL's hash holds."""
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def scrolls_sideways(page: Page) -> bool:
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll("dialog[open], .viewer-body")]
            .some((element) => element.scrollWidth > element.clientWidth)"""
    )


def centre(locator: Locator) -> tuple[float, float]:
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def reading(ticks: Locator, direction: int = 0):
    """Turns a position on the screen into a value, by an axis's first and last labels."""
    (start, low), (end, high) = [
        (centre(tick)[direction], float(re.sub(r"[$%]", "", tick.text_content()).replace("−", "-")))
        for tick in (ticks.first, ticks.last)
    ]
    return lambda position: low + (high - low) * (position - start) / (end - start)


def ends(shape: Locator) -> dict:
    return shape.evaluate("(shape) => shape.getBoundingClientRect().toJSON()")


def check_labels_are_clear(page: Page) -> None:
    """The cost plot's labels are inside it, and cover no point and no other label."""
    plot = ends(page.locator(".scatter"))
    labels = [ends(label) for label in page.locator(".point-label").all()]
    points = [ends(point) for point in page.locator(".scatter .estimate").all()]
    sides = [("left", "right"), ("top", "bottom")]
    for label in labels:
        assert all(plot[near] <= label[near] and label[far] <= plot[far] for near, far in sides)
    for one, other in [*itertools.combinations(labels, 2), *itertools.product(labels, points)]:
        assert any(one[far] <= other[near] or other[far] <= one[near] for near, far in sides)
