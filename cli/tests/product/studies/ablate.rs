use super::*;
use crate::needs;

#[test]
fn real_claude_code_follows_one_section_and_that_alone_is_credited() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let provider = Provider::choosing(|request| {
        let open = json!({"tool": "Skill", "input": {"skill": "heron"}});
        // No rule of the judge's blindfold knows this for a plain read.
        let print = run("ls && grep -hn . .claude/skills/*/*");
        let verdict = if request.contains(RULE) {
            "verdict: high"
        } else {
            "no verdict"
        };
        if is_judge(request) {
            judge(request)
        } else {
            replies([open, print, say(verdict)])
        }
    });
    let project = heron();
    case(
        &project,
        "pools",
        "",
        "verdict: high",
        &format!(", {{type: llm, focus: trace, criteria: {IN_CHECK}}}"),
    );
    let line = format!(
        "ablate ./heron --tasks-dir cases --trials 4 --agent-bin {claude} --out heron/out {}",
        models(&provider)
    );
    let found = project.run(&format!("{line} --json")).exits(0).json();
    let sections = found["sections"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(sections.map(|section| json!([
            section["id"],
            section["worth"],
            section["effect"]["delta"],
            section["tokens"]
        ]))),
        json!([
            ["counting", "inconclusive", 0.0, 27],
            ["ending", "helps", 1.0, 22],
            ["history", "inconclusive", 0.0, 21]
        ])
    );
    assert_eq!(
        (
            &found["judgeCheck"]["right"],
            &found["bare"]["score"],
            &found["scripted"]
        ),
        (&json!(12), &json!(0.0), &json!(true))
    );
    assert_separated(&provider);

    // Its folder is inside the skill, and has not become a part of it.
    let requests = provider.requests().len();
    project
        .run(&format!("{line} --margin 9"))
        .exits(0)
        .says("[scripted] Of 3 sections in heron/SKILL.md, helps: ending; inconclusive: 2.");
    assert_eq!(provider.requests().len(), requests);
    project
        .run(&line.replace("--trials 4", "--timeout 5"))
        .exits(2)
        .says("the time limit has changed since its study began");
    project
        .run("resume heron/out")
        .exits(2)
        .says("give the command that began it again");
}
