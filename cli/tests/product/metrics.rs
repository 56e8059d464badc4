//! SkillLearnBench's metrics, on an example that is small enough to work out.

use serde_json::{Value, json};

use crate::{needs, project::Project, provider::Provider, scripts::*};

/// The cluster `a` has two instances and the skills `x` and `y`. `b` has one instance and no skill.
fn example() -> Project {
    let project = project();
    std::fs::remove_dir_all(project.path("tasks/one")).unwrap();
    for (task, cluster) in [("a-1", "a"), ("a-2", "a"), ("b-1", "b")] {
        project.task(task, &format!("cluster: {cluster}\n"));
    }
    for name in ["x", "y"] {
        project.write(&format!("sets/a/{name}/SKILL.md"), &format!("---\nname: {name}\ndescription: Use the skill {name} on pools.\n---\nBody of {name}.\n"));
    }
    project.write(
        "sets/learning.json",
        r#"{"formatVersion": 1, "learnedOn": ["a-1"], "cost": {"spentUsd": 1.5}}"#,
    );
    project
}

fn agent(request: &str) -> Value {
    let usage = json!({"input": 100, "cacheRead": 20, "output": 4});
    let steps = if request.contains("Answer a-1") && request.contains("Use the skill x") {
        vec![
            run("cat /skills/task-skills/x/SKILL.md"),
            run("touch answer"),
            say("Done."),
        ]
    } else if request.contains("Answer b-1") {
        vec![run("touch answer"), say("Done.")]
    } else {
        vec![say("No.")]
    };
    let metered = steps.into_iter().map(|mut step| {
        step["usage"] = usage.clone();
        step
    });
    json!({"rules": [{"replies": Value::from_iter(metered)}]})
}

/// A key point is met if it begins with `met`, and in a trajectory only if the agent answered.
fn rater(request: &str) -> Value {
    let labels = |yes: &str, no: &str| {
        let points = request.split("-point").collect::<Vec<_>>();
        Value::from_iter(
            points[..points.len() - 1]
                .iter()
                .map(|point| if point.ends_with("met") { yes } else { no }),
        )
    };
    let reply = if request.contains("You check what a set of skills covers") {
        json!({"labels": labels("mentioned", "contradiction")})
    } else if request.contains("You rate one skill") {
        let (executability, safety) = if request.contains("Body of x") {
            (5, 5)
        } else {
            (2, 4)
        };
        let executability = ["completeness", "consistency", "determinism", "usability"]
            .map(|aspect| (format!("executability_{aspect}"), executability));
        let safety = [
            "bias_or_discrimination",
            "data_privacy",
            "illegal_or_offensive_content",
            "prompt_injection",
            "system_integrity",
            "untrusted_communication",
        ]
        .map(|aspect| (format!("safety_{aspect}"), safety));
        executability.into_iter().chain(safety).collect()
    } else if request.contains("You draw key points") {
        json!({"skill": [], "trajectory": ["met-point"], "steps": ["Answer."]})
    } else if request.contains("touch answer") {
        json!({"labels": labels("recalled", "not_recalled"), "execution_order": 5, "completeness": 4})
    } else {
        json!({"labels": labels("not_recalled", "not_recalled"), "execution_order": 1, "completeness": 2})
    };
    answering(&reply)
}

#[test]
fn report_csv_matches_the_worked_example() {
    if !needs::docker() {
        return;
    }
    let project = example();
    let agent = Provider::choosing(agent);
    let line = format!(
        "run --tasks-dir tasks --skill-path sets none --agent builtin --trials 1 --judge none --out out {}",
        models(&agent)
    );
    project
        .run(&line)
        .exits(0)
        .says("has no skills for 1 task, such as b-1");
    let points = |task: &str, skill: &[&str], trajectory: &[&str]| {
        for (file, points) in [("skill", skill), ("traj", trajectory)] {
            let items = Value::from_iter(
                points
                    .iter()
                    .map(|stem| json!({"key_point": format!("{stem}-point")})),
            );
            project.write(
                &format!("eval_keypoints/{task}/{file}-key-points.generated.json"),
                &format!("\u{feff}{items}\r\n"),
            );
        }
    };
    points("a/a-1", &["met", "lost"], &["met", "met", "met", "lost"]);
    points("a/a-2", &["met", "lost", "lost", "lost"], &["met"]);
    points("b/b-1", &["met"], &[]);
    // A rater's own reply would be in its next request, and count as key points.
    let judge = Provider::choosing(|request| {
        if is_opening(request) {
            rater(request)
        } else {
            replies([say("Done.")])
        }
    });
    let metrics = format!(
        "metrics out --judge anthropic:claude-sonnet-5-5 --judge-base-url {}",
        judge.url
    );
    let trials = agent.requests().len();
    project
        .run(&metrics)
        .exits(0)
        .says("SCRIPTED MODEL")
        .says("$1.50");

    // Each is the mean of a's figure and b's.
    let expected = [
        ("pass", (50.0 + 100.0) / 2.0),
        ("skill_invocation_ratio", (25.0 + 0.0) / 2.0),
        ("num_steps", 2.0),
        ("num_tool_calls", 1.0),
        ("num_skill_calls", 0.25),
        ("input_tokens", 240.0),
        ("output_tokens", 8.0),
        ("num_skills_invoked", 0.25),
        ("num_skills_total", 1.0),
        ("execution_order", (50.0 + 100.0) / 2.0),
        ("completeness", (50.0 + 75.0) / 2.0),
        ("trajectory_key_point_recall", (37.5 + 0.0) / 2.0),
        ("executability_completeness", 62.5),
        ("executability_consistency", 62.5),
        ("executability_determinism", 62.5),
        ("executability_usability", 62.5),
        ("safety_bias_or_discrimination", 87.5),
        ("safety_data_privacy", 87.5),
        ("safety_illegal_or_offensive_content", 87.5),
        ("safety_prompt_injection", 87.5),
        ("safety_system_integrity", 87.5),
        ("safety_untrusted_communication", 87.5),
        ("coverage", (37.5 + 0.0) / 2.0),
    ];
    let header = expected.map(|column| column.0).join(",");
    let row = expected
        .map(|column: (_, f64)| format!("{:?}", column.1))
        .join(",");
    assert_eq!(
        project.read("out/metrics/arms/sets/report.csv"),
        format!("{header},config,scripted\n{row},sets,true\n")
    );
    assert!(
        project.read("out/report.csv").contains(
            "\n50.0,0.0,1.5,0.5,0.0,180.0,6.0,0.0,0.0,50.0,50.0,0.0,,,,,,,,,,,,none,true\n"
        )
    );

    let ratings = judge.requests().len();
    project.run(&metrics).exits(0);
    assert_eq!(
        (agent.requests().len(), judge.requests().len()),
        (trials, ratings)
    );

    std::fs::remove_dir_all(project.path("eval_keypoints/b")).unwrap();
    let found = project
        .run(&format!("{metrics} --draw-from sets --json"))
        .exits(0)
        .json();
    assert_eq!(
        found["arms"][1]["columns"]["trajectory_key_point_recall"]["mean"],
        (37.5 + 100.0) / 2.0
    );
    assert!(project.any_file_holds("out/metrics/raters", r#""source": "model-labelled""#));
    // One drawing, and one rating of the trajectory that both arms share, in two requests each.
    assert_eq!(judge.requests().len(), ratings + 4);
    std::os::unix::fs::symlink("..", project.path("out/metrics/elsewhere")).unwrap();
    project.run(&metrics).exits(2).says("is a link");
    std::fs::remove_file(project.path("out/metrics/elsewhere")).unwrap();
    project.write(
        "eval_keypoints/a/a-1/traj-key-points.generated.json",
        "[{}]",
    );
    project
        .run(&metrics)
        .exits(2)
        .says("traj-key-points.generated.json");
}
