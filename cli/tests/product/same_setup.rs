//! Results of different set-ups are never pooled or reused, and a refusal blames the right value.

use serde_json::json;

use crate::{
    project::{KEY, Project, eventually, signal},
    provider::Provider,
    services::Service,
};

const FREE: &str =
    "./heron --tasks-dir tasks --agent builtin --provider scripted --judge none --sandbox process";

fn write_price(project: &Project, file: &str, dollars: u32) {
    let prices = format!("version: 1\nmodels:\n  mine: {{input: {dollars}, output: {dollars}}}\n");
    project.write(file, &prices);
}

#[test]
fn other_prices_keep_shards_apart_and_a_run_from_resuming() {
    let project = Project::new();
    write_price(&project, "cheap.yaml", 1);
    write_price(&project, "dear.yaml", 100);
    let line = format!("{FREE} --model mine --trials 2");
    project
        .run(&format!("{line} --shard 1/2 --prices cheap.yaml --out s1"))
        .exits(0);
    project
        .run(&format!("{line} --shard 2/2 --prices dear.yaml --out s2"))
        .exits(0);
    project
        .run("report s1 s2 --out merged")
        .exits(2)
        .says("Price of mine");
    project.run("compare s1 s2").exits(0).says("Price of mine");
    project
        .run(&format!("{line} --shard 1/2 --prices dear.yaml --out s1"))
        .exits(2)
        .says("the price of mine has changed");
    project
        .run(&format!("{line} --shard 1/2 --prices cheap.yaml --out s1"))
        .exits(0);
}

fn project_with_sections() -> Project {
    let project = Project::new();
    let sections = "# Stand\nStand still.\n\n# Write\nWrite the answer.\n";
    project.write(
        "heron/SKILL.md",
        &format!("---\nname: heron\ndescription: Use for any task.\n---\n{sections}"),
    );
    project
}

#[test]
fn a_study_is_not_paid_for_again_for_the_same_address_or_another_models_price() {
    let provider = Provider::serving(json!({"rules": [{"replies": [{"say": "Done."}]}]}));
    let project = project_with_sections()
        .with("ANTHROPIC_API_KEY", KEY)
        .with("ANTHROPIC_BASE_URL", &provider.url);
    let line = "ablate ./heron --tasks-dir tasks --agent builtin --judge anthropic:claude-haiku-5-5 --sandbox process --trials 1 --json";
    let first = project.run(line).json();
    let requests = provider.requests().len();
    assert!(requests > 0);
    write_price(&project, "prices.yaml", 1);
    for more in [
        format!("--base-url {}", provider.url),
        format!("--judge-base-url {}", provider.url),
        "--prices prices.yaml".to_owned(),
    ] {
        assert_eq!(
            project.run(&format!("{line} {more}")).json()["folder"],
            first["folder"]
        );
        assert_eq!(provider.requests().len(), requests, "{more}");
    }
    project.write(
        "prices.yaml",
        &project
            .read("prices.yaml")
            .replace("mine", "claude-sonnet-5-5"),
    );
    project
        .run(&format!("{line} --prices prices.yaml"))
        .exits(2)
        .says("the price of claude-sonnet-5-5 has changed");
}

#[test]
fn a_study_of_another_set_up_gets_another_folder_or_a_refusal() {
    let project = project_with_sections();
    let line = format!("ablate {FREE} --trials 1");
    let usual = project
        .run(&format!("{line} --dry-run --json"))
        .exits(0)
        .json();
    project.run(&format!("{line} --out out"));
    for (other, field) in [
        (line.replace("process", "docker"), "the sandbox"),
        (format!("{line} --timeout 77"), "the time limit"),
    ] {
        let plan = project
            .run(&format!("{other} --dry-run --json"))
            .exits(0)
            .json();
        assert_ne!(plan["folder"], usual["folder"]);
        project
            .run(&format!("{other} --out out"))
            .exits(2)
            .says(&format!("{field} has changed since its study began"));
    }
}

#[test]
fn a_study_refuses_an_agent_on_path_that_has_been_updated() {
    let project = project_with_sections();
    let path = std::env::var("PATH").unwrap();
    let path = format!("{}:{path}", project.path("bin").display());
    let project = project.with("PATH", &path);
    let program = format!(
        "#!/bin/sh\ncase \"$*\" in *--version) echo 1.2.3; exit ;; esac\ncat {}/../worker/tests/recordings/opencode/skill-plugin-mcp.jsonl\n",
        env!("CARGO_MANIFEST_DIR")
    );
    project.write("bin/opencode", &program);
    project.write("bin/rg", "#!/bin/sh\n");
    let line = format!(
        "ablate {} --trials 1 --out out",
        FREE.replace("builtin", "opencode")
    );
    project.run(&line).exits(0);

    let refusal = "the agent's executable has changed since its study began";
    project.write("bin/opencode", &format!("{program}# A later build.\n"));
    project.run(&line).exits(2).says(refusal);
    // A record without the hash leaves it to the runs.
    let mut record = project.json("out/study.json");
    for role in ["tested", "writer"] {
        record["setups"][role]["agentHash"] = json!(null);
    }
    project.write("out/study.json", &record.to_string());
    project.run(&line).exits(2).says(refusal);

    project.write("bin/opencode", &program);
    project.run(&line).exits(0);
}

#[test]
fn a_study_refuses_workers_that_have_another_address() {
    let script = json!({"rules": [{"replies": [{"say": "Done."}]}]});
    let first = Provider::serving(script.clone());
    let second = Provider::serving(script);
    let project = project_with_sections().with("ANTHROPIC_API_KEY", KEY);
    let (_coordinator, url) = Service::coordinator(&project, "");
    let mut worker = Service::worker(&project, &url, &format!("--base-url {}", first.url));
    let line = format!(
        "ablate ./heron --tasks-dir tasks --agent builtin --judge none --coordinator {url} --out out"
    );
    for _ in 0..2 {
        project.run(&format!("{line} --trials 1")).exits(0);
    }

    signal(&worker.child, "TERM");
    worker.child.wait().unwrap();
    let _worker = Service::worker(&project, &url, &format!("--base-url {}", second.url));
    eventually("the second worker has joined", || {
        let status = project.run(&format!("status --coordinator {url} --json"));
        status.stdout.contains(&second.url)
    });
    for trials in [1, 2] {
        project
            .run(&format!("{line} --trials {trials}"))
            .exits(2)
            .says("the provider's address has changed since its study began")
            .says("give the workers the address that they had then");
    }
    assert!(second.requests().is_empty());
}

#[test]
fn a_value_from_the_project_file_is_blamed_on_its_line() {
    let project = Project::new();
    project
        .run(&format!("{FREE} --trials 1 --out out"))
        .exits(0);
    project.write("skilltrial.toml", "timeout = 77\n");
    project
        .run(&format!("{FREE} --trials 1 --out out"))
        .exits(2)
        .says("it was `900`, and is now `77`")
        .says("--timeout comes from line 1 of skilltrial.toml");
    project.write("skilltrial.toml", "trials = 1\nmodel = \"sonnet\"\n");
    let ran = project
        .run(&FREE.replace("builtin", "codex"))
        .exits(2)
        .says("--model comes from line 2 of skilltrial.toml");
    assert!(!ran.stderr.contains("leave the task out"));
}

#[test]
fn a_run_does_not_go_on_under_another_default_model() {
    let project = Project::new();
    project
        .run(&format!("{FREE} --trials 1 --out out"))
        .exits(0);
    project.run("resume out").exits(0);
    let mut meta = project.json("out/meta.json");
    meta["model"] = json!("an-earlier-default");
    project.write("out/meta.json", &meta.to_string());
    project
        .run("resume out")
        .exits(2)
        .says("began on `an-earlier-default`");
}

#[test]
fn trigger_queries_never_take_the_baseline_from_other_tasks() {
    let project = Project::new();
    project.write(
        "tasks/evals.json",
        r#"[{"query": "Use the heron method.", "should_trigger": true}]"#,
    );
    project
        .run(&format!("{FREE} --out out"))
        .exits(2)
        .says("run the two kinds of task separately");
    project
        .run(&format!("{FREE} --tasks one --trials 1 --out out"))
        .exits(0);
    assert_eq!(project.column("skill"), json!(["none", "heron"]));
}

#[test]
fn a_cluster_asks_its_first_question_once_and_a_regrade_is_not_billed_for_it() {
    let provider = Provider::serving(json!({"rules": [{"replies": [{"say": "Done."}]}]}));
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, &format!("--base-url {}", provider.url));
    project
        .trial(&format!(
            "./heron --agent builtin --judge none --coordinator {url}"
        ))
        .exits(0);
    assert_eq!(provider.questions().len(), 1);
    let trials: f64 = project
        .rows()
        .iter()
        .map(|row| row["costUsd"].as_f64().unwrap())
        .sum();
    assert!(project.json("out/meta.json")["spentUsd"].as_f64().unwrap() > trials + 1e-9);
    project
        .run("regrade out --sandbox process --out again")
        .exits(0);
    assert_eq!(project.json("again/meta.json")["spentUsd"], 0.0);
}
