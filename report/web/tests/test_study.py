"""The page of a study."""

import json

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


def test_triggers_have_a_matrix_of_fifty_skills_that_fits_a_phone(page, project):
    prompts, rules = [], []
    for number in range(10, 60):
        name = f"bird-{number}"
        body = f"These are the steps that only the {name} skill knows of."
        project.write(f"birds/{name}/SKILL.md", f"---\nname: {name}\ndescription: D\n---\n{body}\n")
        query = f"{MARKUP} Request {number}."
        taker = f"bird-{number + 1}" if number % 5 == 0 else name
        prompts.append({"query": query, "expected_skill": name})
        read = f"cat ../skills/birds/{taker}/SKILL.md"
        rules.append({"when": [query], "replies": [{"run": read}]})
    project.write("prompts.json", json.dumps(prompts))
    project.write("script.json", json.dumps({"rules": rules}))
    flags = "--agent builtin --provider scripted:script.json --sandbox process --trials 1"
    project.run("triggers", "./birds", "--prompts", "prompts.json", "--out", "out", *flags.split())

    page.set_viewport_size(PHONE)
    page.goto((project.folder / "out/index.html").as_uri())
    expect(page.get_by_label("Verdict")).to_contain_text("(40/50), with 10 collisions")
    expect(page.locator(".matrix .passed")).to_have_count(40)
    expect(page.locator(".matrix .failed")).to_have_count(10)
    row = page.locator(".matrix tbody tr").first
    expect(row.locator("td").nth(1)).to_have_attribute("title", "bird-10 → bird-11: 1")
    expect(page.get_by_text(f"{MARKUP} Request 10.").first).to_be_visible()
    assert not scrolls_sideways(page)
