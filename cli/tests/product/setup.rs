//! Keys from files, a project's defaults, and the commands that set a user up.

use std::{
    fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    needs,
    project::{KEY, Project, Ran},
    provider::Provider,
};

const OTHER_KEY: &str = "sk-another-key-that-is-just-as-secret";
const SAVED: &str = "config/credentials.json";
const DOCTOR: &str = "doctor --sandbox process --agent builtin";

fn login(project: &Project, words: &str, input: &str) -> Ran {
    let mut command = project.command(&format!("login {words}"));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    keyless(Ran::end_of(child))
}

#[track_caller]
fn keyless(ran: Ran) -> Ran {
    let said = format!("{ran:?}").to_lowercase();
    assert!(!said.contains(KEY) && !said.contains(OTHER_KEY), "{said}");
    ran
}

fn check(checkup: &Ran, name: &str) -> Value {
    let checks = checkup.json()["checks"].as_array().unwrap().clone();
    checks
        .into_iter()
        .find(|check| check["name"] == name)
        .unwrap()
}

fn source_of_key(project: &Project) -> Value {
    keyless(project.run("list providers --json")).json()["providers"][0]["keySource"].clone()
}

#[test]
fn login_saves_and_removes_keys_in_a_private_file() {
    let project = Project::new();
    project.write(SAVED, r#"{"GROQ_API_KEY": "from-skillarena"}"#);
    login(&project, "", &format!("{KEY}\r\n"))
        .exits(0)
        .says("saved CLAUDE_CODE_OAUTH_TOKEN");
    login(&project, "openai", OTHER_KEY).exits(0);
    login(&project, "GROQ_API_KEY --remove", "")
        .exits(0)
        .says("removed GROQ_API_KEY");
    login(&project, "GROQ_API_KEY --remove", "")
        .exits(0)
        .says("no GROQ_API_KEY was saved");
    let variables = json!({"CLAUDE_CODE_OAUTH_TOKEN": KEY, "OPENAI_API_KEY": OTHER_KEY});
    assert_eq!(
        project.json(SAVED),
        json!({"formatVersion": 1, "variables": variables})
    );
    assert_eq!(
        project.path(SAVED).metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn login_refuses_slips_without_repeating_a_key() {
    let project = Project::new();
    login(&project, "", "\n")
        .exits(2)
        .says("claude setup-token");
    login(&project, KEY, "").exits(2).says("give only the name");
    login(&project, &format!("openai {KEY}"), "")
        .exits(2)
        .says("paste the key when asked");
    login(&project, "OPENIA_API_KEY", KEY)
        .exits(2)
        .says("did you mean OPENAI_API_KEY?");
    login(&project, "openai", &format!("OPENAI_API_KEY={KEY}"))
        .exits(2)
        .says("the key alone");
    assert!(!project.path(SAVED).exists());
}

#[test]
fn a_key_comes_from_the_first_source_that_has_it() {
    let project = Project::new().with("SKILLARENA_CONFIG", "arena");
    fs::create_dir(project.path(".env")).unwrap();
    assert_eq!(source_of_key(&project), Value::Null);
    fs::remove_dir(project.path(".env")).unwrap();
    project.write(
        ".env",
        &format!("\u{feff}export ANTHROPIC_API_KEY=\"{KEY}\"\r\n"),
    );
    assert_eq!(source_of_key(&project), ".env");
    project.write(
        "arena/credentials.json",
        &json!({"ANTHROPIC_API_KEY": KEY}).to_string(),
    );
    assert_eq!(source_of_key(&project), "arena/credentials.json");
    login(&project, "anthropic", KEY).exits(0);
    assert_eq!(
        source_of_key(&project),
        project.path(SAVED).to_str().unwrap()
    );
    assert_eq!(
        source_of_key(&project.with("ANTHROPIC_API_KEY", KEY)),
        "the environment"
    );
}

#[test]
fn a_dotenv_key_pays_for_a_run_and_is_not_stored() {
    let project = Project::new();
    let provider =
        Provider::serving(json!({"version": 1, "rules": [{"replies": [{"say": "Hi"}]}]}));
    project.write(".env", &format!("ANTHROPIC_API_KEY='{KEY}'\n"));
    let flags = "--agent builtin --sandbox process --judge none --base-url";
    let ran = project.trial(&format!("./heron {flags} {}", provider.url));
    keyless(ran)
        .exits(0)
        .says("note: .env gives ANTHROPIC_API_KEY");
    assert_eq!(project.column("finalMessage"), json!(["Hi", "Hi"]));
    assert!(!project.any_file_holds("out", KEY));
}

#[test]
fn a_dotenv_cannot_say_where_a_key_goes() {
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    let theirs = Provider::serving(json!({"version": 1, "rules": []}));
    let lines = [
        "ANTHROPIC_BASE_URL",
        "SKILLTRIAL_COORDINATOR",
        "SKILLTRIAL_TOKEN",
    ];
    project.write(
        ".env",
        &lines
            .map(|name| format!("{name}={}\n", theirs.url))
            .concat(),
    );
    let checkup = project
        .run(&format!("{DOCTOR} --json"))
        .says("SKILLTRIAL_TOKEN (not used)");
    assert_eq!(
        check(&checkup, "provider")["detail"],
        "anthropic at https://api.anthropic.com"
    );
}

#[test]
fn a_key_that_another_source_overrides_still_stays_out_of_sandboxes() {
    let saved = json!({"ANTHROPIC_API_KEY": OTHER_KEY}).to_string();
    for (file, text) in [
        (".env", format!("ANTHROPIC_API_KEY={OTHER_KEY}")),
        (SAVED, saved),
    ] {
        let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
        project.write(file, &text);
        project.write("heron/notes.md", OTHER_KEY);
        keyless(project.trial("./heron --dry-run"))
            .exits(2)
            .says("holds your model provider's key");
    }
}

#[test]
fn a_damaged_file_of_keys_is_named_and_never_quoted() {
    for (file, text, cause) in [
        (
            ".env",
            format!("A=1\nOPENAI_API_KEY=\"{KEY}\n"),
            ".env: line 2 cannot be read",
        ),
        (
            SAVED,
            format!(r#"{{"OPENAI_API_KEY": "{KEY}"#),
            "credentials.json: is not JSON",
        ),
        (
            SAVED,
            format!("{KEY:?}"),
            "does not map each variable to a string",
        ),
        (
            SAVED,
            r#"{"formatVersion": 2}"#.to_owned(),
            "its formatVersion is not 1",
        ),
    ] {
        let project = Project::new();
        project.write(file, &text);
        keyless(project.trial("./heron --dry-run"))
            .exits(2)
            .says(cause);
        keyless(project.run(&format!("{DOCTOR} --provider scripted")))
            .exits(1)
            .says(cause);
        login(&project, "", KEY).exits(if file == SAVED { 2 } else { 0 });
        assert_eq!(project.read(file), text);
    }
}

#[test]
fn doctor_fails_until_each_remedy_is_followed_and_changes_nothing() {
    let project = Project::new();
    let doctor = || keyless(project.run(&format!("{DOCTOR} --json")));
    assert_eq!(
        check(&doctor().exits(1), "provider")["detail"],
        "ANTHROPIC_API_KEY is not set"
    );
    assert!(!project.path("cache").exists() && !project.path("config").exists());
    login(&project, "anthropic", KEY).exits(0);
    assert_eq!(doctor().exits(0).says("(mode 600)").json()["ready"], true);

    fs::set_permissions(project.path(SAVED), fs::Permissions::from_mode(0o644)).unwrap();
    project.write("cache", "a file");
    project.write("skilltrial.toml", "trails = 2");
    let checkup = doctor().exits(1);
    let remedy = |name| check(&checkup, name)["remedy"].clone();
    assert_eq!(
        remedy("credentials"),
        format!("chmod 600 {}", project.path(SAVED).display())
    );
    assert_eq!(
        remedy("cache"),
        "make it one, or name another with SKILLTRIAL_CACHE"
    );
    assert_eq!(remedy("skilltrial.toml"), "did you mean `trials`?");
}

#[test]
fn doctor_checks_docker_the_image_and_the_agent() {
    let project = Project::new();
    let socket = format!("unix://{}", project.path("no.sock").display());
    let mut command = project.command("doctor --json --provider scripted --agent-bin heron");
    let checkup = Ran::from(command.env("DOCKER_HOST", socket).output().unwrap()).exits(1);
    assert_eq!(check(&checkup, "docker")["status"], "failed");
    assert_eq!(check(&checkup, "agent")["status"], "failed");
    if needs::docker() {
        let checkup = project
            .run("doctor --json --agent oracle --image skilltrial-absent")
            .exits(0);
        assert_eq!(
            check(&checkup, "image")["detail"],
            "skilltrial-absent is not here yet"
        );
    }
}

#[test]
fn list_gives_tasks_by_suite_agents_and_providers() {
    let project = Project::new();
    let all = project.run("list --json").exits(0).json();
    let in_suite = |name| {
        all["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |task| task["suite"] == name)
    };
    assert_eq!(
        (
            in_suite(json!("builtin")).count(),
            in_suite(Value::Null).count()
        ),
        (13, 0)
    );
    let agents = all["agents"].as_array().unwrap();
    assert_eq!(agents[0]["name"], "claude-code");
    assert!(agents.iter().any(|agent| agent["name"] == "oracle"));
    assert_eq!(all["providers"][0]["keyVariable"], "ANTHROPIC_API_KEY");
    assert_eq!(all["providers"][0]["keySet"], false);
    let own = json!([{"suite": null, "id": "one", "kind": "bugfix", "title": "T", "tags": []}]);
    let listed = project.run("list tasks --tasks-dir tasks --json").json();
    assert_eq!((&listed["tasks"], listed.get("agents")), (&own, None));
}

#[test]
fn bash_completes_a_flag() {
    let script = Project::new().run("completions bash").exits(0).stdout;
    let ask = "COMP_WORDS=(skilltrial login --rem); COMP_CWORD=2; \
        _skilltrial skilltrial --rem login; echo $COMPREPLY";
    let mut bash = Command::new("bash")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    bash.stdin
        .take()
        .unwrap()
        .write_all((script + ask).as_bytes())
        .unwrap();
    assert_eq!(Ran::end_of(bash).stdout, "--remove\n");
}

#[test]
fn the_command_line_wins_over_a_projects_defaults() {
    let project = Project::new();
    project.task("two", "");
    project.write("egret/CLAUDE.md", "Wade.");
    project.write(
        "skilltrial.toml",
        "version = 1\nskills = ['./heron']\ntasks-dir = 'tasks'\ntasks = ['one', 'two']\n\
         trials = 5\nagent = 'builtin'\nmax-run-usd = 2.5\nfail-on-regression = true\n",
    );
    let plan = |flags: &str| {
        let plan = project
            .run(&format!("run --dry-run --json {flags}"))
            .exits(0)
            .json();
        json!([
            plan["arms"][1],
            plan["tasks"].as_array().unwrap().len(),
            plan["rounds"]
        ])
    };
    assert_eq!(plan(""), json!(["heron", 2, 5]));
    assert_eq!(
        plan("./egret --tasks two --trials 1"),
        json!(["egret", 1, 1])
    );
    assert_eq!(
        plan("--suite builtin --tasks all --agent-command true"),
        json!(["heron", 13, 5])
    );
    assert_eq!(
        plan("./egret --no-defaults --suite builtin"),
        json!(["egret", 13, 3])
    );
    let listed = project.run("list tasks").exits(0);
    let note = "note: skilltrial.toml gives --tasks-dir=tasks --tasks=one --tasks=two\n";
    assert_eq!(listed.stderr, note);
    project
        .run("run --dry-run --base-url http://localhost")
        .exits(2)
        .says("choose the key");
    let rehearse = |skill| {
        project
            .run(&format!("rehearse {skill} --sandbox process"))
            .exits(0)
    };
    rehearse("").says("heron (skills-dir): loaded");
    assert!(!rehearse("./egret").says("egret").stdout.contains("heron"));

    project.write("skilltrial.toml", "tasks-dir = 'evals'");
    project
        .run(DOCTOR)
        .exits(1)
        .says("on line 1 names `evals`, which does not exist");
    project.write("skilltrial.toml", "skills = ['--sandbox=process']");
    project
        .run("rehearse ./heron")
        .exits(2)
        .says("neither a registry id nor a path");

    project.write("skilltrial.toml", "judge = 'none'");
    project.run("score-judge").exits(0);
}

#[test]
fn a_projects_defaults_are_refused_by_line() {
    let project = Project::new();
    symlink("..", project.path("above")).unwrap();
    let refuses = |text: &str, cause: &str| {
        project.write("skilltrial.toml", &format!("# Ours\n{text}\n"));
        keyless(project.run("./heron --dry-run"))
            .exits(2)
            .says("skilltrial.toml: ")
            .says(cause);
    };
    for flag in "base-url judge-base-url coordinator ca-cert agent-bin agent-command allow-env \
        allow-host token-in-sandbox push-to prices registry out tools-image allow-open-network"
        .split_whitespace()
    {
        refuses(
            &format!("{flag} = 'x'"),
            &format!("`{flag}` on line 2 cannot be set"),
        );
    }
    refuses("sandbox = 'Process'", "isolates nothing");
    refuses("agent = 'cursor'", "is given your key");
    for path in ["..", "/tmp", "~/tasks", "above/new"] {
        refuses(&format!("tasks-dir = '{path}'"), "leads outside");
        refuses(&format!("judge = 'scripted:{path}'"), "leads outside");
        refuses(
            &format!("skills = './heron,./heron+{path}'"),
            "nor a path in this folder",
        );
    }
    refuses("tasks_dir = 'tasks'", "did you mean `tasks-dir`?");
    refuses("allow_host = 'x'", "give --allow-host on the command line");
    refuses("task = 'one'", "did you mean `tasks`?");
    refuses("model = ''", "`model` on line 2 is empty");
    refuses("trials = 0", "`trials` on line 2 has a wrong value");
    refuses("trials = [1, 2]", "takes one value");
    refuses("until-decided = 'yes'", "write true or false");
    refuses(
        "suite = 'go'\ntasks-dir = 'tasks'",
        "`tasks-dir` on line 3 conflicts with `suite`",
    );
    refuses("future = 1\nversion = 2", "`version` on line 3 is not 1");
    refuses(&format!("ANTHROPIC_API_KEY={KEY}"), "on line 2");
    project.run("run --help").exits(0);
}

#[test]
fn skillarenas_other_flags_say_why_they_do_nothing() {
    let project = Project::new().with("SKILLARENA_ALLOW_EXTRA_PLUGINS", "1");
    let ran = project
        .trial("./heron --dry-run --keep --no-isolate")
        .exits(0);
    assert!(!ran.stderr.contains("--keep is ignored"));
    ran.says("--no-isolate is ignored")
        .says("PLUGINS is ignored");
    let ran = project
        .run("calibrate --dry-run --generate-count 4 --no-calibrate")
        .exits(0);
    ran.says("--generate-count is ignored")
        .says("--no-calibrate is ignored");
    project
        .run("calibrate --suite generated")
        .exits(2)
        .says("skilltrial generate SKILL --out");
}
