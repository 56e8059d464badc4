use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::{needs, project::quoted};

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
        .says("[scripted] Of 3 sections in heron/SKILL.md, 1 helps (ending) and the run was too small to judge 2.");
    assert_eq!(provider.requests().len(), requests);
    project
        .run(&line.replace("--trials 4", "--timeout 5"))
        .exits(2)
        .says("the time limit has changed since its study began");
    project
        .run("resume heron/out")
        .exits(2)
        .says("repeat the command that began the study");
}

#[test]
fn each_section_stops_when_it_is_decided_and_more_trials_add_to_the_study() {
    let project = heron();
    for id in ["pools", "reeds", "tides", "mudflats"] {
        case(&project, id, "", "verdict: high", "");
    }
    let agent = "grep -rqs tide.table ${SKILLTRIAL_SKILL_DIR:-.} && echo verdict: high; true";
    let line = format!(
        "ablate ./heron --tasks-dir cases --sandbox process --judge none --concurrency 1 --json \
         --sections ending,history --agent-command {}",
        quoted(agent)
    );
    let early = format!("{line} --until-decided --trials 12 --out early");
    let found = project.run(&early).exits(0).json();
    let ending = &found["sections"][0];
    assert_eq!(
        json!([ending["worth"], ending["without"]["trials"]]),
        json!(["helps", 12])
    );
    assert_eq!(found["againstBare"]["verdict"], "helps");
    assert_eq!(found["sections"][1]["worth"], "inconclusive");
    // The other section is given up after the fourth of its twelve rounds.
    assert_eq!(found["sections"][1]["without"]["trials"], 16);

    project
        .run(&format!("{line} --trials 1 --out grown"))
        .exits(0);
    let grown = project
        .run(&format!("{line} --trials 2 --out grown"))
        .exits(0)
        .json();
    assert_eq!(grown["whole"]["trials"], 8);
    assert_eq!(project.path("grown/runs").read_dir().unwrap().count(), 1);
    assert!(grown["level"].as_f64().unwrap() > 0.998);
}

#[test]
fn a_study_takes_a_regrade_only_if_it_had_the_studys_judge_and_graders() {
    static JUDGE_IS_DOWN: AtomicBool = AtomicBool::new(true);
    let provider = Provider::choosing(|request| {
        if request.contains(IN_CHECK) && JUDGE_IS_DOWN.load(Ordering::SeqCst) {
            replies([say("I would rather not.")])
        } else {
            judge(request)
        }
    });
    let project = heron();
    let check = format!(", {{type: llm, criteria: {IN_CHECK}}}");
    case(&project, "pools", "", "verdict: high", &check);
    let line = format!(
        "ablate ./heron --tasks-dir cases --sandbox process --trials 1 --sections ending --out out \
         --agent-command 'echo verdict: high' --judge anthropic:claude-haiku-5-5 --judge-base-url {}",
        provider.url
    );
    project.run(&line).exits(3).says("grades those");

    let mut runs = project.path("out/runs").read_dir().unwrap().flatten();
    let run = runs.find(|run| run.path().join("meta.json").exists());
    let run = run.unwrap().path();
    let regrade = format!("regrade {run:?} --sandbox process");
    project.write("lenient.json", &vote(true).to_string());
    project
        .run(&format!("{regrade} --judge scripted:lenient.json"))
        .exits(0);
    let with_its_judge = format!("{regrade} --judge-base-url {}", provider.url);
    case(&project, "pools", "", "verdict", "");
    project
        .run(&format!("{with_its_judge} --tasks-dir cases"))
        .exits(0);
    case(&project, "pools", "", "verdict: high", &check);
    project.run(&line).exits(3).says("grades those");

    // A regrade that failed is itself graded again.
    project.run(&with_its_judge).exits(3);
    JUDGE_IS_DOWN.store(false, Ordering::SeqCst);
    let again = format!(
        "regrade {:?} --sandbox process --judge-base-url {}",
        run.join("regrades/3"),
        provider.url
    );
    project.run(&again).exits(0);
    JUDGE_IS_DOWN.store(true, Ordering::SeqCst);
    project.run(&line).exits(0);

    let grown = line.replace("--trials 1", "--trials 2");
    project.run(&grown).exits(3).says("grades those");
}
