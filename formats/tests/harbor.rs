//! Tasks in Harbor's format and its dialects.

use std::{fs, path::Path};

use serde_json::{Value, json};
use skilltrial_bundle::{BlobStore, Node};
use skilltrial_domain::{Digest, GradingPlace, Problem, Task};
use skilltrial_formats::{Intake, read_skill, read_suite, suite_root};
use tempfile::TempDir;

type Files<'a> = &'a [(&'a str, &'a str)];

const SKILL: &str = "---\nname: pdf\ndescription: Fills forms.\n---\nUse the form's own fields.\n";
const COMPOSE: &str = "environment/docker-compose.yaml";
const DOCKERFILE: &str = "environment/Dockerfile";

/// As a file's text: the task goes without that file.
const ABSENT: &str = "absent";

const PLAIN: Files = &[
    ("task.toml", ""),
    ("instruction.md", "Do it.\n"),
    (DOCKERFILE, "FROM base\n"),
    ("tests/test.sh", "#!/bin/sh\ntest\n"),
];

struct Suite {
    scratch: TempDir,
    store: BlobStore,
}

impl Suite {
    /// A plain task in each of `folders`, with `changes`.
    fn of(folders: &[&str], changes: Files) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let kept = PLAIN
            .iter()
            .filter(|(file, _)| changes.iter().all(|(own, _)| own != file));
        for (file, text) in kept.chain(changes).filter(|(_, text)| *text != ABSENT) {
            for folder in folders {
                let path = scratch.path().join("suite").join(folder).join(file);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, text).unwrap();
            }
        }
        Self {
            store: BlobStore::scratch(&scratch.path().join("blobs")).unwrap(),
            scratch,
        }
    }

    fn read(&self, path: &str) -> Result<(Vec<Task>, Vec<String>), Problem> {
        let mut intake = Intake::new(&self.store);
        let tasks = read_suite(
            &self.scratch.path().join("suite").join(path),
            &[],
            &mut intake,
        )?;
        Ok((tasks, intake.notes))
    }

    /// A bundle's paths, marked as `ls -F` marks them.
    fn list(&self, digest: Option<&Digest>) -> String {
        let tree = self.store.tree(digest.unwrap()).unwrap();
        let marked = tree.iter().map(|(path, node)| match node {
            Node::Folder => format!("{path}/"),
            Node::File {
                executable: true, ..
            } => format!("{path}*"),
            _ => path.to_owned(),
        });
        marked.collect::<Vec<_>>().join(" ")
    }
}

fn read(changes: Files) -> (Task, Vec<String>, Suite) {
    let suite = Suite::of(&["t"], changes);
    let (mut tasks, notes) = suite.read("").unwrap();
    (tasks.remove(0), notes, suite)
}

fn context(task: &Task) -> Option<&Digest> {
    Some(&task.environment.as_ref()?.build.as_ref()?.context)
}

/// Checks the task's JSON at each pointer that `expected` has as a key. Returns the notes.
#[track_caller]
fn check(changes: Files, expected: Value) -> Vec<String> {
    let (task, notes, _) = read(changes);
    let task = json!(task);
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(
            task.pointer(pointer).unwrap_or(&Value::Null),
            value,
            "{pointer} of {changes:?}"
        );
    }
    notes
}

#[track_caller]
fn refused(changes: Files, complaint: &str) {
    let problem = Suite::of(&["t"], changes).read("").unwrap_err();
    let text = problem.with_remedy();
    assert!(
        text.contains("suite/t") && text.contains(complaint),
        "{changes:?}: {text}"
    );
}

fn host(name: &str, default: Option<&str>) -> Value {
    json!({"host": {"name": name, "default": default}})
}

#[test]
fn a_bare_task_has_harbors_defaults() {
    let instruction = "<!-- a CANARY -->\n# canary 2\n\n  Do it.\n# canary\n";
    let expected = json!({
        "/kind": "case", "/cluster": "t", "/messages": ["  Do it.\n# canary"], "/timeoutSec": null,
        "/image": null, "/workspace": null, "/solution": null, "/graders/0/name": "reward",
        "/network": {"start": "public", "agent": "public", "grading": "public"},
        "/environment/build/timeoutSec": 600, "/environment/cpus": null,
        "/verifier": {
            "solutionFolder": "/solution", "solutionEnv": {}, "testsFolder": "/tests", "user": null,
            "env": {}, "timeoutSec": 600, "collect": [], "place": "shared", "scoring": "reward",
            "artifacts": [{"path": "/logs/artifacts", "exclude": []}],
        },
    });
    let solution = ("task.toml", "solution.env.A = '${A}'");
    assert!(check(&[("instruction.md", instruction), solution], expected).is_empty());
}

#[test]
fn every_setting_is_read() {
    let settings = r#"
        version = "1.0"
        artifacts = ["out.txt", {source = "/logs/artifacts/", exclude = ["*.tmp"], service = "main"}]
        task = {name = "A poem", id = "x"}
        metadata = {tags = ["a", "b"], tgas = 1979-05-27}
        evaluation.required_files = ["/o/poem.md"]
        agent = {timeout_sec = 0.5, user = 1000, disallowed_tools = ["WebFetch"], colour = 1}
        solution = {timeout_sec = 9, env = {A = "${B:-}"}}
        [verifier]
        timeout_sec = 90
        user = "judge"
        env = {A = "${B}", B = "${C:-x:-y}", C = "a${B}", D = "$B", E = "${A}${B}"}
        collect = [{command = "dump", user = 0}]
        [environment]
        cpus = 0.5
        memory = "1.5g"
        storage_mb = 99
        gpus = 0
        os = "Linux"
        mcp_servers = []
        workdir = "/app/"
        required_env = ["TOKEN"]
        healthcheck = {command = "up", interval_sec = 0.25}
    "#;
    let expected = json!({
        "/title": "A poem", "/tags": ["a", "b"], "/timeoutSec": 1, "/agent/deniedTools": ["WebFetch"],
        "/environment/user": "1000", "/environment/cpus": 0.5, "/environment/memoryMb": 1536,
        "/environment/storageMb": 99, "/environment/workdir": "/app",
        "/environment/env": {"TOKEN": host("TOKEN", None)},
        "/environment/healthCheck": {"command": "up", "intervalMs": 250, "timeoutMs": 30_000,
            "startPeriodMs": 0, "startIntervalMs": 5000, "retries": 3},
        "/verifier/timeoutSec": 90, "/verifier/user": "judge",
        "/verifier/env": {"A": host("B", None), "B": host("C", Some("x:-y")),
            "C": {"text": "a${B}"}, "D": {"text": "$B"}, "E": {"text": "${A}${B}"}},
        "/verifier/solutionEnv":
            {"A": host("B", Some("")), "DEBIAN_FRONTEND": {"text": "noninteractive"}},
        "/verifier/collect": [{"command": "dump", "user": "0", "timeoutSec": 60}],
        "/verifier/artifacts": [{"path": "out.txt", "exclude": []},
            {"path": "/logs/artifacts", "exclude": ["*.tmp"]}, {"path": "/o/poem.md", "exclude": []}],
    });
    let notes = check(
        &[("task.toml", settings), ("solution/solve.sh", "")],
        expected,
    );
    assert!(
        matches!(&notes[..], [note] if note.ends_with("`colour` is ignored")),
        "{notes:?}"
    );
}

#[test]
fn each_phase_has_its_own_network() {
    for (settings, expected) in [
        ("environment.allow_internet = false", "none none none"),
        (
            "environment = {allow_internet = false, network_mode = 'public'}",
            "public public public",
        ),
        (
            "agent = {network_mode = 'allowlist', allowed_hosts = ['a.io']}",
            "public allowlist public",
        ),
        (
            "environment.network_mode = 'allowlist'\nverifier.network_mode = 'public'",
            "none none public",
        ),
        (
            "environment.allow_internet = false\n[verifier.environment]",
            "none none public",
        ),
        (
            "environment.allow_internet = false\nverifier.environment_mode = 'separate'",
            "none none none",
        ),
    ] {
        let network = read(&[("task.toml", settings)]).0.network;
        assert_eq!(
            network.phases().map(|access| access.name()).join(" "),
            expected,
            "{settings}"
        );
    }
}

#[test]
fn a_separate_verifier_has_its_image_or_its_build() {
    let separate = "verifier.environment_mode = 'separate'\n[environment]\ncpus = 3\n";
    let prebuilt = format!("{separate}docker_image = 'task'");
    let built = ("tests/Dockerfile", "FROM judge");
    for (changes, expected) in [
        (
            &[("task.toml", separate)][..],
            ("Dockerfile", Some(3.0), true),
        ),
        (&[("task.toml", &prebuilt)], ("task", Some(3.0), true)),
        (
            &[("task.toml", &prebuilt), built],
            ("Dockerfile test.sh*", Some(3.0), false),
        ),
        (
            &[
                ("task.toml", "verifier.environment.docker_image = 'own'"),
                built,
            ],
            ("own", None, false),
        ),
    ] {
        let (task, _, suite) = read(changes);
        let GradingPlace::Separate { image, environment } = task.verifier.unwrap().place else {
            panic!("{changes:?}");
        };
        let build = environment
            .build
            .map(|build| suite.list(Some(&build.context)));
        assert_eq!(
            (
                &*image.xor(build).unwrap(),
                environment.cpus,
                task.hidden.is_some()
            ),
            expected
        );
    }
}

#[test]
fn shipped_skills_reach_no_image_and_no_workspace() {
    let prebuilt = ("task.toml", "environment.docker_image = 'prebuilt'");
    let pdf = "environment/skills/pdf/SKILL.md";
    let csv = "environment/skills/csv/SKILL.md";
    let copies = (
        DOCKERFILE,
        "FROM b\nCOPY ./skills/pdf/ /s\n# COPY skills/csv /s\n",
    );
    let (task, notes, suite) = read(&[prebuilt, copies, (pdf, SKILL), (csv, SKILL)]);
    assert_eq!((&task.image, notes.len()), (&None, 0));
    assert_eq!(suite.list(context(&task)), "Dockerfile skills/ skills/pdf/");
    let [skill] = &task.own_skills[..] else {
        panic!()
    };
    assert_eq!(
        (&*skill.id, skill.kind.name()),
        ("task-skills", "skills-dir")
    );
    assert_eq!(
        suite.list(skill.bundle.as_ref()),
        "csv/ csv/SKILL.md pdf/ pdf/SKILL.md"
    );

    let data = ("environment/data", "");
    let (task, notes, suite) = read(&[prebuilt, (DOCKERFILE, ABSENT), (pdf, SKILL), data]);
    assert_eq!(suite.list(task.workspace.as_ref()), "data");
    assert!(notes[0].contains("its image may hold skills"));

    for (change, files, note) in [
        (
            (DOCKERFILE, "FROM b\nCOPY skills /s"),
            "Dockerfile skills/",
            "",
        ),
        ((DOCKERFILE, "FROM b\nCOPY . /app"), "Dockerfile", ""),
        (
            ("task.toml", "environment.skills_dir = '/s'"),
            "Dockerfile",
            "may hold skills",
        ),
        (
            ("environment/skills/a.csv", ""),
            "Dockerfile skills/ skills/a.csv",
            "the task's data",
        ),
        (
            ("environment/SKILL.md", SKILL),
            "Dockerfile SKILL.md",
            "the baseline too",
        ),
    ] {
        let (task, notes, suite) = read(&[change]);
        assert_eq!(
            (&*suite.list(context(&task)), task.own_skills.len()),
            (files, 0)
        );
        assert!(
            notes.concat().contains(note) && notes.is_empty() == note.is_empty(),
            "{notes:?}"
        );
    }
}

#[test]
fn harborignore_filters_as_git_does() {
    let (task, _, suite) = read(&[
        (".harborignore", "a.py"),
        ("tests/.harborignore", "*.log\r\n/cache/\r\n"),
        ("tests/sub/.harborignore", "!kept.log"),
        ("tests/a.py", ""),
        ("tests/a.log", ""),
        ("tests/cache/x", ""),
        ("tests/sub/b.log", ""),
        ("tests/sub/kept.log", ""),
        ("tests/sub/cache/x", ""),
    ]);
    let files = "a.py sub/ sub/cache/ sub/cache/x sub/kept.log test.sh*";
    assert_eq!(suite.list(task.hidden.as_ref()), files);
}

#[test]
fn how_files_are_saved_and_named_changes_nothing() {
    let clean = [
        ("task.toml", "[agent]\n\ntimeout_sec = 5\n"),
        ("instruction.md", "# canary\nDo\nit.\n"),
        (DOCKERFILE, "FROM b\nCOPY skills /s\n"),
        ("environment/skills/pdf/SKILL.md", SKILL),
        (COMPOSE, "services:\n  main:\n    environment: [A=b]\n"),
        ("tests/test.sh", "#!/bin/sh\ntest\n"),
        ("solution/solve.sh", "#!/bin/sh\nsolve\n"),
    ];
    let saved = clean.map(|(file, text)| {
        let file = file.to_uppercase().replace("PDF", "pdf");
        (file, format!("\u{feff}{}", text.replace('\n', "\r\n")))
    });
    let saved = saved.iter().map(|(file, text)| (&**file, &**text));
    let saved: Vec<_> = saved
        .chain(PLAIN.iter().map(|(file, _)| (*file, ABSENT)))
        .collect();
    assert_eq!(read(&saved).0, read(&clean).0);

    let patch = "#!/bin/sh\necho 'line\r\n'\n";
    let (task, _, suite) = read(&[("solution/solve.sh", patch)]);
    let solution = suite.store.tree(&task.solution.unwrap()).unwrap();
    assert_eq!(solution.content("solve.sh").unwrap().text().unwrap(), patch);
}

#[test]
fn a_compose_file_gives_only_its_variables() {
    let compose = r#"
services:
  main:
    build: {context: "${CONTEXT_DIR}"}
    image: ${MAIN_IMAGE_NAME}
    command: [sh, -c, sleep infinity]
    deploy: {resources: {limits: {cpus: "${CPUS}", memory: "${MEMORY}"}}}
    environment: ["A=${X}", "B=${X:-d}", C, D=5$$, E=$OWN, "TOKEN=${TOKEN}", CLAUDE_CODE_USE_VERTEX=1]
    volumes: ["${HOST_AGENT_LOGS_PATH}:/logs/agent", "${HOME}/.config:/c:ro"]
"#;
    let settings = "environment = {required_env = ['TOKEN'], env.OWN = 'o'}";
    let changes = [(COMPOSE, compose), ("task.toml", settings)];
    let env = json!({"A": host("X", Some("")), "B": host("X", Some("d")), "C": host("C", Some("")),
        "D": {"text": "5$"}, "E": {"text": "o"}, "OWN": {"text": "o"}, "TOKEN": host("TOKEN", None)});
    check(&changes, json!({"/environment/env": env}));
    let (_, notes) = Suite::of(&["a", "b"], &changes).read("").unwrap();
    assert!(
        notes.len() == 2 && notes[0].contains("${HOME}/.config is not mounted"),
        "{notes:?}"
    );
}

#[test]
fn benchflows_layout_is_read() {
    let document = "---\nagent: {timeout_sec: 30, prompt_prefix: Mind.}\nsandbox: {gpus: 0}\n\
        verifier: {type: test-script, service: main, judge: {model: m}}\noracle: {env: {A: b}}\n\
        ---\nFor authors.\n\n## Prompt\n\nDo it.\n\\## prompt\n";
    let strategy = "---\nverifier: {strategies: {a: {type: script, command: ./test.sh}}}\n---\n";
    let changes = [
        ("task.toml", ABSENT),
        ("task.md", document),
        ("verifier/test.sh", ""),
        ("verifier/verifier.md", strategy),
        ("oracle/solve.sh", ""),
    ];
    let expected = json!({
        "/messages": ["Mind.\n\nDo it.\n## prompt"], "/timeoutSec": 30, "/environment/memoryMb": 2048,
        "/verifier/testsFolder": "/verifier", "/verifier/solutionFolder": "/oracle",
        "/verifier/solutionEnv/A/text": "b",
        "/verifier/collect/0/command": "[ -e /tests ] || ln -sfn /verifier /tests",
    });
    assert!(check(&changes, expected).is_empty());
}

#[test]
fn tasks_are_found_at_any_depth_and_instances_share_a_cluster() {
    let folders = [
        "tasks/poem/poem-1",
        "tasks/poem/poem-12",
        "tasks/x/y/z-1",
        "templates/new",
    ];
    let suite = Suite::of(&folders, &[]);
    let found = |path| {
        let tasks = suite.read(path).unwrap().0.into_iter();
        tasks
            .map(|task| format!("{}:{}", task.id, task.cluster))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(found(""), "poem-1:poem poem-12:poem z-1:z-1");
    assert_eq!(found("tasks/poem/poem-1"), "poem-1:poem");
    assert!(suite_root(&suite.scratch.path().join("suite")).ends_with(Path::new("suite/tasks")));
}

#[test]
fn a_task_inside_a_skill_stays_out_of_it() {
    let suite = Suite::of(&["checks"], &[("../SKILL.md", SKILL)]);
    let folder = suite.scratch.path().join("suite");
    let skill = read_skill(folder.to_str().unwrap(), &mut Intake::new(&suite.store)).unwrap();
    assert_eq!(suite.list(skill.bundle.as_ref()), "suite/SKILL.md");
}

#[test]
fn what_would_run_wrongly_is_refused_by_name() {
    for (settings, complaint) in [
        (
            "\n[enviroment]",
            "`enviroment` on line 2; did you mean `environment`?",
        ),
        (
            "[environment]\ncpus = 1\n# cpu = 1\ncpu = 2",
            "`cpu` on line 4",
        ),
        (
            "[agent]\ntimeout_sec = nan",
            "seconds on line 2: `timeout_sec = nan`",
        ),
        ("agent.timeout_sec = '5m'", "expected a number on line 1"),
        ("verifier.timeout_sec = 0", "0 is not between"),
        ("environment.memory_mb = -1", "-1 is not between"),
        ("environment.memory = '2GB'", "G, M or K"),
        (
            "environment = {memory = '2G', memory_mb = 512}",
            "`memory` and `memory_mb` differ",
        ),
        (
            "environment.workdir = 'app'",
            "`workdir` is a relative path",
        ),
        ("environment.healthcheck.retries = 1", "no `command`"),
        ("agent.user = -1", "expected a name"),
        ("artifacts = ['../x']", "without `..`"),
        ("agent.network_mode = 'none'", "`no-network`"),
        ("agent.allowed_hosts = ['a.io']", "no `network_mode`"),
        (
            "agent.allowed_hosts = ['a.io:80']",
            "`a.io:80` is not a host",
        ),
        (
            "verifier = {environment_mode = 'shared', environment = {}}",
            "remove one",
        ),
        ("[[steps]]\nname = 'a'", "`steps` asks for"),
        ("environment.gpus = 1", "`gpus` asks for"),
        ("verifier.environment.tpu.type = 'v4'", "`tpu` asks for"),
        ("environment.os = 'windows'", "Windows"),
        (
            "[[environment.mcp_servers]]\nname = 'a'",
            "`mcp_servers` asks for",
        ),
        (
            "artifacts = [{source = '/a', service = 'db'}]",
            "`service` asks for",
        ),
        (
            "verifier.collect = [{command = 'a', service = 'db'}]",
            "`service` asks for",
        ),
    ] {
        refused(&[("task.toml", settings)], complaint);
    }
    for (services, complaint) in [
        (
            "{main: {}, db: {image: db}}",
            "`services.db` asks for a sidecar",
        ),
        ("{main: {privileged: true}}", "`privileged`"),
        ("{main: {command: serve}}", "`command`"),
        ("{main: {build: {args: {A: b}}}}", "`build`"),
        ("{main: {volumes: ['./data:/data']}}", "./data:/data"),
        ("{main: {environment: {A: 'x${B}'}}}", "`A` mixes"),
        ("[main]", "`services`"),
    ] {
        refused(&[(COMPOSE, &format!("services: {services}"))], complaint);
    }
    for (document, complaint) in [
        ("---\nscenes: [a]\n---\nP", "`scenes`"),
        ("---\nverifier: {type: llm-judge}\n---\nP", "`type`"),
        (
            "---\nsandbox: {setup_commands: [a]}\n---\nP",
            "`setup_commands`",
        ),
        ("---\n---\nP\n## role:critic\nQ", "`## role:critic`"),
        ("---\n\nagnet: {}\n---\nP", "`agnet` on line 3"),
        ("P", "has no front matter"),
    ] {
        refused(&[("task.toml", ABSENT), ("task.md", document)], complaint);
    }
    let needs_skill = (DOCKERFILE, "FROM b\nCOPY skills/a/SKILL.md /");
    for (changes, complaint) in [
        (&[("task.toml", ABSENT)][..], "has no task.toml"),
        (
            &[("task.toml", ABSENT), ("task.yaml", "instruction: Do it.")],
            "Terminal-Bench 1",
        ),
        (
            &[("instruction.md", "# canary\n")],
            "instruction.md: is empty",
        ),
        (&[("tests/test.sh", ABSENT)], "has no tests/test.sh"),
        (
            &[("tests/.harborignore", "*.sh")],
            ".harborignore leaves it out",
        ),
        (&[(DOCKERFILE, ABSENT)], "has no image"),
        (
            &[needs_skill, ("environment/skills/a/SKILL.md", SKILL)],
            "the baseline must not have",
        ),
    ] {
        refused(changes, complaint);
    }
}
