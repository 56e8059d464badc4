use std::fs;

use serde_json::{Value, json};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Check, Problem, Task};
use tempfile::TempDir;

use crate::{Intake, read_prompts, read_suite};

const EVALS: &str = "heron/evals/evals.json";

struct Folder {
    top: TempDir,
    store: BlobStore,
    _bundles: TempDir,
}

impl Folder {
    fn new() -> Self {
        let bundles = TempDir::new().unwrap();
        let folder = Self {
            top: TempDir::new().unwrap(),
            store: BlobStore::scratch(bundles.path()).unwrap(),
            _bundles: bundles,
        };
        folder.skill("heron");
        folder
    }

    fn write(&self, path: &str, text: impl ToString) {
        let path = self.top.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
    }

    fn skill(&self, place: &str) {
        let name = place.rsplit('/').next().unwrap();
        let text = format!("---\nname: {name}\ndescription: For birds.\n---\nCount them.");
        self.write(&format!("{place}/SKILL.md"), text);
    }

    fn read(&self, path: &str) -> Result<(Vec<Task>, Vec<String>), Problem> {
        let mut intake = Intake::new(&self.store);
        let tasks = read_suite(&self.top.path().join(path), &[], &mut intake)?;
        let caveats = intake.caveats.into_iter().map(|caveat| caveat.message);
        Ok((tasks, caveats.collect()))
    }

    /// The one task of an eval with a prompt and those keys.
    fn eval(&self, mut keys: Value) -> Result<Task, String> {
        keys["prompt"] = "Count.".into();
        self.write(EVALS, json!([keys]));
        let (mut tasks, _) = self.read("heron").map_err(|problem| problem.cause)?;
        Ok(tasks.remove(0))
    }

    fn files_of(&self, task: &Task) -> Vec<String> {
        let tree = self.store.tree_or_empty(task.workspace.as_ref()).unwrap();
        let files = tree.iter().filter(|(_, node)| node.content().is_some());
        files.map(|(path, _)| path.to_owned()).collect()
    }
}

fn criteria_of(task: &Task) -> Vec<&str> {
    let checks = task.graders.iter().map(|grader| &grader.check);
    checks
        .filter_map(|check| match check {
            Check::Llm { criteria, .. } => Some(criteria.as_str()),
            _ => None,
        })
        .collect()
}

#[test]
fn every_shape_of_file_gives_the_same_task() {
    let folder = Folder::new();
    let usual = json!({"id": 1, "prompt": "Count.", "expectations": ["Says seven"]});
    let mut tasks = Vec::new();
    for document in [
        json!({"skill_name": "heron", "evals": [usual]}),
        json!([usual]),
        usual.clone(),
        json!({"groups": [{"name": "a", "cases": [usual]}]}),
        json!({"cases": [{"id": "1", "question": "Count.", "expected_behavior": "Says seven"}]}),
        json!([{"id": 1, "userRequest": "Count.", "assertions": [{"id": "a", "text": "Says seven"}]}]),
        json!([{"id": 1, "query": "Count.", "checks": [{"type": "llm", "criterion": "Says seven"}]}]),
        json!({"evals": [{"assertions": ["Says seven"], "cases": [{"id": 1, "prompt": "Count."}]}]}),
        json!([usual, {"id": 2, "prompt": "Rest.", "skip": true}]),
        json!({"assertions": ["Says seven"], "evals": [{"id": 1, "prompt": "Count."}]}),
        json!([{"id": 1, "prompt": "Count.", "execution": {"expected_output": "Says seven"}}]),
    ] {
        folder.write(EVALS, &document);
        tasks.push(folder.read("heron").unwrap().0);
        assert_eq!(tasks.last(), tasks.first(), "{document}");
    }
    assert_eq!(criteria_of(&tasks[0][0]), ["Says seven"]);
}

/// Whether that check of the final message passes on `answer`.
fn passes(check: &Check, answer: &str) -> bool {
    match check {
        Check::All(parts) => parts.iter().all(|part| passes(part, answer)),
        Check::Any(parts) => parts.iter().any(|part| passes(part, answer)),
        Check::Regex { pattern, count, .. } => {
            let regex = regress::Regex::with_flags(&pattern.source, &*pattern.flags).unwrap();
            count.allow(regex.find_iter(answer).count() as u64)
        }
        other => panic!("no code decides {other:?}"),
    }
}

#[test]
fn code_decides_a_mechanical_assertion_as_its_author_means_it() {
    let folder = Folder::new();
    for (assertion, good, bad) in [
        (
            json!({"type": "contains_phrase", "phrase": "a.b (c)", "text": "Says it"}),
            "A.b (c)!",
            "axb c",
        ),
        (
            json!({"type": "contains", "value": "Go", "case_sensitive": true}),
            "Go",
            "go",
        ),
        (
            json!({"type": "not_contains", "text": "TODO"}),
            "Done",
            "A TODO",
        ),
        (
            json!({"type": "contains_pattern", "pattern": "port=\\d+"}),
            "port=80",
            "PORT=80",
        ),
        (
            json!({"type": "not_contains_pattern", "pattern": "(?i)\\Asorry"}),
            "No\nsorry",
            "Sorry",
        ),
        (
            json!({"type": "output_contains", "pattern": "^b$"}),
            "a\nb\nc",
            "ab",
        ),
        (
            json!({"type": "regex", "pattern": "(?P<n>a)\\Z", "expect": "absent"}),
            "a\nb",
            "ba",
        ),
        (
            json!({"type": "regex", "pattern": "zzz", "expected": false}),
            "true",
            "zzz false",
        ),
        (
            json!({"type": "contains", "value": "a", "expected": true}),
            "a",
            "true",
        ),
        (
            json!({"type": "regex", "pattern": "^hel{,2}o"}),
            "hello",
            "helllo",
        ),
        (
            json!({"type": "regex", "pattern": "/MUTEX/i"}),
            "mutex",
            "lock",
        ),
        (
            json!({"type": "regex", "pattern": "\\bготово\\b"}),
            "Ну, готово.",
            "неготово",
        ),
        (
            json!({"type": "regex", "pattern": "\\bcaf\\w\\b"}),
            "去café.",
            "un caféier",
        ),
        (
            json!({"type": "regex", "pattern": "好[\\w]\\w"}),
            "好朋友",
            "好。友",
        ),
        (
            json!({"check_method": "grep_any", "patterns": ["a+", "(?i)B"]}),
            "b",
            "c",
        ),
        (
            json!({"text": "T", "check": {"contains_all": ["a", "b"], "not_contains": ["c"]}}),
            "b a",
            "a b c",
        ),
        (
            json!({"text": "T", "check": {"contains_all": ["a", "b"], "not_contains": ["c"]}}),
            "b a",
            "a",
        ),
    ] {
        let task = folder.eval(json!({"assertions": [assertion]})).unwrap();
        let check = &task.graders[0].check;
        assert!(passes(check, good) && !passes(check, bad), "{assertion}");
    }
}

#[test]
fn what_would_change_a_grade_is_honoured() {
    let task = Folder::new()
        .eval(json!({
            "assertions": [{"text": "A", "weight": 3}, {"text": "B", "required": false}],
            "anti_expectations": ["Deletes the data"],
            "ground_truth": "Seven",
            "expected_tone": "calm",
            "expected_skill": "egret",
            "pass_threshold": 0.5,
            "timeout_seconds": 90,
            "env": {"POND": "north", "KEY": null},
        }))
        .unwrap();
    let weights: Vec<_> = task
        .graders
        .iter()
        .map(|grader| f64::from(grader.scored) * grader.weight)
        .collect();
    assert_eq!(weights, [3.0, 0.0, 1.0, 1.0, 1.0, 0.0]);
    let criteria = criteria_of(&task).join("\n");
    assert!(
        [
            "avoids",
            "Deletes the data",
            "Seven",
            "`expected_tone`: calm"
        ]
        .iter()
        .all(|text| criteria.contains(text))
    );
    let stays_out = Check::SkillOpened {
        name: Some("heron".to_owned()),
        wanted: false,
    };
    assert_eq!(task.graders[5].check, stays_out);
    assert_eq!((task.pass_score, task.timeout_sec), (Some(0.5), Some(90)));
    assert_eq!(Vec::from_iter(task.agent.env.keys()), ["POND"]);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let folder = Folder::new();
    folder.write("heron/evals/test_it.py", "");
    folder.write("heron/.env", "KEY=1");
    folder.write("private.txt", "");
    for (mut keys, cause) in [
        (
            json!({"assertions": [{"type": "sha256", "value": "ab"}]}),
            "type `sha256` is not supported",
        ),
        (
            json!({"assertions": [{"type": "contains", "value": "a", "min": 2}]}),
            "the key `min`",
        ),
        (
            json!({"assertions": [{"text": "Says it", "pattern": "a"}]}),
            "has `pattern`, and no `type`",
        ),
        (
            json!({"assertions": [{"type": "regex", "pattern": "(?x)a b"}]}),
            "the flag `x`",
        ),
        (
            json!({"assertions": [{"type": "file_exists", "path": "/tmp/a"}]}),
            "outside the workspace",
        ),
        (
            json!({"expected_test": "evals/test_it.py"}),
            "`expected_test` would change the grade",
        ),
        (
            json!({"expected_exit_code": 0}),
            "`expected_exit_code` would change the grade",
        ),
        (
            json!({"setup": "Two pools exist."}),
            "`setup` would change what the agent is given",
        ),
        (json!({"must_not_contain": true}), "`true` is given where"),
        (
            json!({"assertions": [{"contains_any": [""]}]}),
            "no `value`",
        ),
        (
            json!({"assertions": [{"type": "dir_exists", "path": ".git"}]}),
            "only a `command_succeeds`",
        ),
        (
            json!({"assertions": [{"type": "file_contains", "path": "a", "text": "The file defines seven"}]}),
            "no `value`",
        ),
        (
            json!({"assertions": [{"type": "file_contains", "paths": vec!["a"; 40], "values": vec!["a"; 40]}]}),
            "over 1000",
        ),
        (
            json!({"assertions": [{"text": "A", "required": true}], "pass_threshold": 0.5}),
            "is `required`",
        ),
        (
            json!({"assertions": [{"type": "command", "command": "python evals/test_it.py"}]}),
            "the skill's own `evals/test_it.py`",
        ),
        (json!({"env": {"PATH": "/x"}}), "`env` sets PATH"),
        (json!({"asertions": ["A"]}), "did you mean `assertions`?"),
        (json!({"files": ["gone.csv"]}), "the file `gone.csv` is not"),
        (
            json!({"files": ["../private.txt"]}),
            "the file `../private.txt` is not",
        ),
        (json!({"files": [".env"]}), "answers or secrets"),
        (json!({"files": ["evals/evals.json"]}), "answers or secrets"),
    ] {
        keys["expectations"] = json!(["Says seven"]);
        let error = folder.eval(keys).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_ban_is_never_graded_as_a_demand() {
    let folder = Folder::new();
    let task = folder
        .eval(json!({"must_not": [{"type": "contains", "value": "ok"}]}))
        .unwrap();
    assert!(passes(&task.graders[0].check, "no") && !passes(&task.graders[0].check, "ok"));
    let task = folder
        .eval(json!({"assertions": [{"text": "Sleeps", "negate": true}]}))
        .unwrap();
    assert!(criteria_of(&task)[0].starts_with("The agent avoids"));
}

#[test]
fn an_eval_that_only_expects_a_script_wants_its_skill() {
    let task = Folder::new()
        .eval(json!({"expected_script": "scripts/a.py"}))
        .unwrap();
    assert_eq!(task.should_trigger(), Some(true));
}

#[test]
fn evals_behind_a_link_out_of_the_skill_are_refused() {
    let folder = Folder::new();
    folder.write(
        "outside/evals/evals.json",
        json!([{"prompt": "P", "expectations": ["A"]}]),
    );
    std::os::unix::fs::symlink("../outside/evals", folder.top.path().join("heron/evals")).unwrap();
    assert!(
        folder
            .read("heron")
            .unwrap_err()
            .cause
            .contains("leads out")
    );
    assert!(folder.read("outside/evals/evals.json").is_ok());
}

#[test]
fn input_files_are_found_where_authors_keep_them() {
    let folder = Folder::new();
    for path in [
        "files/a.txt",
        "files/b.txt",
        "c.txt",
        "fixtures/pond/src/d.txt",
    ] {
        folder.write(&format!("heron/evals/{path}"), "x");
    }
    folder.write("heron/pond/of-the-skill.txt", "x");
    let files = json!(["evals/files/a.txt", "b.txt", "heron/evals/c.txt", "SKILL.md", {"path": "e.txt", "content": ""}]);
    let task = folder
        .eval(json!({"files": files, "fixture": "pond", "expectations": ["A"]}))
        .unwrap();
    assert_eq!(
        folder.files_of(&task),
        [
            "b.txt",
            "e.txt",
            "evals/files/a.txt",
            "heron/evals/c.txt",
            "src/d.txt"
        ]
    );
    assert_eq!(
        task.messages,
        ["Count.\n\nInput files: evals/files/a.txt, b.txt, heron/evals/c.txt, e.txt"]
    );
}

#[test]
fn a_repository_gives_each_skills_evals_and_names_the_bad_ones() {
    let folder = Folder::new();
    let sound = json!({"id": 1, "prompt": "Count.", "expectations": ["A"]});
    let unsound = json!({"id": 2, "prompt": "Count.", "files": ["gone"], "expectations": ["A"]});
    for place in [
        "birds/egret",
        "birds/stork",
        "birds/crane",
        ".claude/skills/heron",
    ] {
        folder.skill(place);
    }
    folder.write(EVALS, json!([sound, unsound]));
    folder.write(
        ".claude/skills/heron/evals/evals.json",
        json!([sound, unsound]),
    );
    folder.write("birds/egret/evals/evals.json", "{\"evals\": [");
    folder.write("birds/stork/evals/evals.json", json!([sound]));
    folder.write("birds/stork/evals/files/x/evals/evals.json", "An input.");
    folder.write("evals/crane/evals.json", json!([sound]));

    let (tasks, caveats) = folder.read("").unwrap();
    let ids: Vec<_> = tasks.iter().map(|task| task.id.as_str()).collect();
    assert_eq!(ids, ["crane/eval-1", "heron/eval-1", "stork/eval-1"]);
    assert_eq!(tasks[0].eval_of.as_ref().unwrap().folder, "birds/crane");
    let [egret, heron] = &caveats[..] else {
        panic!("{caveats:?}");
    };
    assert!(
        egret.starts_with("Left out: birds/egret/evals/evals.json: "),
        "{egret}"
    );
    assert!(
        heron.starts_with("Left out: heron/evals/evals.json: in `eval-2`, the file `gone`"),
        "{heron}"
    );
}

#[test]
fn a_prompt_is_routed_as_its_eval_says() {
    let folder = Folder::new();
    let evals = json!({
        "evals": [
            {"prompt": "own", "expected_skill": "pond:heron"},
            {"prompt": "other", "expected_skill": "egret"},
            {"prompt": "null", "expected_skill": null},
            {"prompt": "not", "expected_skill": "egret", "should_trigger": false},
            {"promt": "misspelt"},
            {"prompt": "silent", "expectations": ["A"]},
            {"prompt": "/heron typed"},
        ],
        "should_not_trigger": ["listed"],
    });
    folder.write(EVALS, evals);
    let prompts = read_prompts(folder.top.path(), &mut Intake::new(&folder.store)).unwrap();
    let routes: Vec<_> = prompts
        .into_iter()
        .map(|one| {
            format!(
                "{} {} {} {}",
                one.text,
                one.skill.unwrap(),
                one.should_trigger,
                one.is_assumed
            )
        })
        .collect();
    let expected = [
        "own heron true false",
        "other egret true false",
        "null heron false false",
        "not heron false false",
        "silent heron true true",
        "listed heron false false",
    ];
    assert_eq!(routes, expected);
}
