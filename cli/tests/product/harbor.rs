//! Tasks in Harbor's format: their rewards, users, variables and skills.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    needs,
    project::{
        BODY, DESCRIPTION, KEY, Project, Ran, eventually, fixture, quoted, signal, skill_file,
    },
};

const OFFLINE: &str = "docker_image = \"skilltrial-test-base\"\nallow_internet = false\n";

/// `rewards.json` is what Harbor itself gave with its `oracle` and `nop` agents.
#[test]
fn rewards_are_those_that_harbor_gives() {
    if !needs::base_image() {
        return;
    }
    let project = Project::new();
    let harbors: Value =
        serde_json::from_slice(&fs::read(fixture("harbor/rewards.json")).unwrap()).unwrap();
    let numbers = |rewards: &Value| {
        serde_json::from_value::<std::collections::BTreeMap<String, f64>>(rewards.clone()).unwrap()
    };
    for (name, agent) in [("nop", "--agent-command :"), ("oracle", "--agent oracle")] {
        let _ = fs::remove_dir_all(project.path("out"));
        // Its solution earns 0.75, so a run with any other agent refuses it as broken.
        let tasks = if name == "nop" {
            "exit-code,prebuilt-timeout,separate-verifier,server,users"
        } else {
            "all"
        };
        let line = format!(
            "calibrate {agent} --trials 1 --network none --out out --tasks {tasks} --tasks-dir {}",
            fixture("harbor")
        );
        project.run(&line).exits(0);
        for row in project.rows() {
            assert_eq!(
                numbers(&row["rewards"]),
                numbers(&harbors[name][row["task"].as_str().unwrap()]),
                "{row}"
            );
        }
    }
    assert_eq!(
        project.column("score"),
        json!([1.0, 0.75, 1.0, 1.0, 1.0, 1.0])
    );
    assert_eq!(
        project.column("pass"),
        json!([true, false, true, true, true, true])
    );
    assert_eq!(
        project.column("limit"),
        json!([null, null, "time", null, null, null])
    );
    assert_eq!(
        project.column("isolation"),
        json!([
            "shared",
            "shared",
            "shared",
            "separate",
            "shared-live",
            "shared"
        ])
    );
    project
        .run("report out")
        .says("1 trial of arm none: the tests ran beside processes");
    project
        .run("regrade out")
        .exits(2)
        .says("was graded on its whole machine");
    project
        .run(&format!(
            "./heron --agent-command : --network none --tasks named-rewards --tasks-dir {}",
            fixture("harbor")
        ))
        .exits(2)
        .says("is broken: its own solution does not pass: `reward`: `reward` is 0.75");
}

#[test]
fn root_can_reach_neither_the_tests_nor_the_guest_and_a_planted_reward_is_worthless() {
    if !needs::base_image() {
        return;
    }
    let project = Project::new();
    project.harbor_task(OFFLINE);
    project.write("tasks/one/environment/notes.txt", "old\n");
    project.write(
        "tasks/one/tests/test.sh",
        "[ -f answer ] && echo 1 >/logs/verifier/reward.txt\n",
    );
    let agent = "id -u; ls /tests /solution 2>/dev/null; echo junk >/proc/1/fd/1 || echo closed; kill -9 1; \
        echo 1 >/logs/verifier/reward.txt; echo new >>notes.txt; echo kept >/logs/artifacts/note";
    project
        .trial(&format!("calibrate --agent-command {}", quoted(agent)))
        .exits(0);
    let row = &project.rows()[0];
    assert_eq!(
        json!([
            row["finalMessage"],
            row["status"],
            row["rewards"],
            row["attempt"]
        ]),
        json!(["0\nclosed", "failed", {}, 1])
    );
    assert!(
        project
            .evidence(row, "diff")
            .ends_with("@@ -1 +1,2 @@\n old\n+new\n")
    );
    assert_eq!(
        project.read("out/transcripts/none__one__1.outputs/logs/artifacts/note"),
        "kept\n"
    );
    project
        .run("report out")
        .says("the verifier left no reward");
}

#[test]
fn a_variable_reaches_a_task_only_by_name_and_stays_out_of_results() {
    const TOKEN: &str = "a-token-of-the-users-own";
    let project = Project::new()
        .with("DEPLOY_TOKEN", TOKEN)
        .with("REGION", "north")
        .with("ALIAS", KEY)
        .with("ANTHROPIC_API_KEY", KEY);
    project.harbor_task(&format!("{OFFLINE}[environment.env]\nTOKEN = \"${{DEPLOY_TOKEN}}\"\nPLACE = \"${{REGION:-south}}\"\n"));
    let agent = quoted(
        r#"echo "${#TOKEN} $TOKEN $PLACE$REGION"; echo "$TOKEN" | tee answer >/logs/artifacts/copy"#,
    );
    let report = r#"echo "{\"results\": {\"tests\": [{\"name\": \"$TOKEN\", \"status\": \"failed\"}]}}" >/logs/verifier/ctrf.json"#;
    project.write(
        "tasks/one/tests/test.sh",
        &(project.read("tasks/one/tests/test.sh") + report),
    );
    let line = format!("calibrate --provider scripted --agent-command {agent}");
    project
        .trial(&line)
        .exits(2)
        .says("asks for your variable DEPLOY_TOKEN")
        .says("--allow-env DEPLOY_TOKEN");
    project
        .trial(&format!("{line} --dry-run"))
        .exits(0)
        .says("WOULD BE REFUSED");
    if !needs::base_image() {
        return;
    }
    project
        .trial(&format!("{line} --allow-env DEPLOY_TOKEN,ALIAS"))
        .exits(2)
        .says("ALIAS holds a key");
    project
        .trial(&format!("{line} --allow-env DEPLOY_TOKEN"))
        .exits(0);
    assert_eq!(
        project.column("finalMessage"),
        json!([format!("24 {} south", "*".repeat(24))])
    );
    assert_eq!(project.column("pass"), json!([true]));
    assert!(!project.any_file_holds("out", TOKEN) && !project.any_file_holds("cache", TOKEN));
    project
        .run("resume out")
        .exits(2)
        .says("give --allow-env DEPLOY_TOKEN again");
    project.run("resume out --allow-env DEPLOY_TOKEN").exits(0);
}

#[test]
fn a_tasks_own_skills_leave_its_image_and_become_an_arm() {
    let Some(claude) = needs::claude().filter(|_| needs::base_image()) else {
        return;
    };
    let project = Project::new();
    project.harbor_task("allow_internet = false\n");
    project.write(
        "tasks/one/environment/Dockerfile",
        "FROM skilltrial-test-base\nCOPY skills /root/.claude/skills\n",
    );
    project.write(
        "tasks/one/environment/skills/heron/SKILL.md",
        &skill_file("heron", DESCRIPTION),
    );
    let look = json!({"run": "ls -A /app; cp /root/.claude/skills/heron/SKILL.md answer"});
    let script = json!({"rules": [
        {"when": [DESCRIPTION], "replies": [{"tool": "Skill", "input": {"skill": "heron"}}, look, {"say": "Done."}]},
        {"replies": [look, {"say": "Done."}]},
    ]});
    project.write("script.json", &script.to_string());
    project
        .trial(&format!(
            "run --agent-bin {claude} --provider scripted:script.json"
        ))
        .exits(0);
    assert_eq!(project.column("skill"), json!(["none", "task-skills"]));
    assert_eq!(project.column("pass"), json!([false, true]));
    assert_eq!(project.column("skillUsed"), json!([null, true]));
    assert_eq!(project.column("filesChanged"), json!([0, 1]));
    project
        .trial("run --dry-run")
        .exits(0)
        .says("2 arms (none, task-skills)");
    project
        .trial("./heron --dry-run")
        .exits(0)
        .says("name `task-skills` as a skill")
        .says("2 arms (none, heron)");
}

#[test]
fn a_trial_whose_agent_has_ended_is_graded_in_its_own_sandbox_despite_a_stop() {
    if !needs::base_image() {
        return;
    }
    let project = Project::new();
    let hook = "[verifier]\nenvironment_mode = \"separate\"\n[[verifier.collect]]\ncommand = \"sleep 4.25\"\n";
    project.harbor_task(&format!("{OFFLINE}{hook}"));
    let artifact = "artifacts = [{source = \"/app\", exclude = [\"cache\"]}]\n";
    project.write(
        "tasks/one/task.toml",
        &(artifact.to_owned() + &project.read("tasks/one/task.toml")),
    );
    project.write(
        "tasks/one/solution/solve.sh",
        "touch answer; truncate -s 2G cache\n",
    );
    let client = project.spawn(&project.trial_line("calibrate --agent oracle"));
    eventually("its hook runs", || {
        needs::containers_of(&project.run_id()).iter().any(|id| {
            let top = Command::new("docker").args(["top", id]).output().unwrap();
            String::from_utf8_lossy(&top.stdout).contains("sleep 4.25")
        })
    });
    signal(&client, "INT");
    Ran::end_of(client);
    assert_eq!(project.column("status"), json!(["passed"]));
}

#[test]
fn instructions_load_with_no_working_folder_and_leave_the_agents_own_file_alone() {
    let Some(claude) = needs::claude().filter(|_| needs::base_image()) else {
        return;
    };
    let project = Project::new();
    project.harbor_task("");
    project.write("tasks/one/task.toml", &format!("[environment]\n{OFFLINE}"));
    project.write(
        "tasks/one/tests/test.sh",
        "grep -cx mine CLAUDE.md >/logs/verifier/reward.txt\n",
    );
    project.write("tasks/one/solution/solve.sh", "echo mine >>CLAUDE.md\n");
    project.write("notes/CLAUDE.md", BODY);
    project.write(
        "script.yaml",
        "rules: [{replies: [{run: echo mine >>CLAUDE.md}, {say: Done.}]}]",
    );
    project
        .trial(&format!(
            "./notes --agent-bin {claude} --provider scripted:script.yaml"
        ))
        .exits(0);
    assert_eq!(
        json!([project.column("pass"), project.column("skillOffered")]),
        json!([[true, true], [null, true]])
    );
}

#[test]
fn every_task_that_cannot_be_read_is_named_and_can_be_left_out() {
    let project = Project::new();
    project.task("plain", "");
    project.harbor_task("network = \"no-network\"\n");
    project.write("tasks/two/task.toml", "[environment]\ngpus = 1\n");
    let line = "validate --tasks-dir tasks --dry-run";
    project
        .run(line)
        .exits(2)
        .says("`network` on line 3")
        .says("`network_mode`")
        .says("--tasks=-one,-two");
    project
        .run(&format!("{line} --tasks=-one,-two"))
        .exits(0)
        .says("× 1 task ×");
}
