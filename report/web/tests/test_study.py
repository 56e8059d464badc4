"""The page of a study."""

from playwright.sync_api import expect
from reader import PHONE, scrolls_sideways

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_ablation_has_its_plot_keeps_text_as_text_and_leads_to_its_trials(page, project):
    project.write("rules/CLAUDE.md", f"## {MARKUP}\n\nAlways answer.\n\n## Other\n\nBe calm.\n")
    project.add_task("one")
    replies = "[{run: touch answer}, {say: Done.}]"
    project.write(
        "script.yaml",
        f"rules: [{{when: [Always answer], replies: {replies}}}, {{replies: [{{say: No.}}]}}]",
    )
    flags = "--agent builtin --provider scripted:script.yaml --sandbox process --trials 4"
    project.run("ablate", "./rules", "--tasks-dir", "tasks", "--out", "out", *flags.split())

    page.set_viewport_size(PHONE)
    page.goto((project.folder / "out/index.html").as_uri())
    expect(page.get_by_role("note")).to_contain_text("SCRIPTED MODEL")
    expect(page.locator(".forest-row").first).to_contain_text(f"{MARKUP[:-1]}helps+100")
    assert not scrolls_sideways(page)
    page.get_by_role("link", name="runs/ablation").click()
    expect(page.get_by_role("grid")).to_contain_text("without-other")
