"""Finds the parts of a page as a reader would."""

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
