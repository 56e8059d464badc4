"""A browser that can reach nothing but this machine, and the runs that several tests read."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from product import PATIENCE_SECONDS, Project

BROWSER_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium")
    assert executable, "chromium is missing: run `check.sh install`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS)


@pytest.fixture
def complaints() -> list[str]:
    """A test that provokes a complaint must take it off this list."""
    return []


@pytest.fixture
def origins() -> list[str]:
    """What the page may ask for. A test adds a server of its own."""
    return ["file://", "data:"]


@pytest.fixture
def page(browser, complaints, origins):
    """Fails its test on anything in the console, any dialog, and any request to the network."""

    def check_request(request):
        if not request.url.startswith(tuple(origins)):
            complaints.append(f"request for {request.url}")

    def dismiss(dialog):
        complaints.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    context = browser.new_context(viewport={"width": 1280, "height": 800})
    page = context.new_page()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(f"uncaught: {error}"))
    page.on("request", check_request)
    page.on("dialog", dismiss)
    yield page
    context.close()
    assert complaints == []


@pytest.fixture
def project(tmp_path) -> Project:
    return Project(tmp_path)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a real run."""
    project = Project(tmp_path_factory.mktemp("demo"))
    project.run("demo", "--sandbox", "process", "--out", "run")
    return project.folder / "run"
