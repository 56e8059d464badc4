//! A user's folder, and the binary run in it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const KEY: &str = "sk-dummy-key-that-no-sandbox-may-see";
pub const DESCRIPTION: &str = "Explains the heron method of finishing. Use for any task.";
pub const BODY: &str = "The heron method is to stand very still, and then to write the answer.";

/// Passes when the workspace has a file called `answer`.
const TEST: &str =
    "if [ -f answer ]; then echo 'ok - answered'; else echo 'not ok - answered'; fi\n";

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    /// Has the skill `./heron` and, in `./tasks`, the task `one`.
    pub fn new() -> Self {
        let project = Self {
            folder: TempDir::with_prefix("project").unwrap(),
            env: Vec::new(),
        };
        project.write("heron/SKILL.md", &skill_file("heron", DESCRIPTION));
        project.task("one", "");
        project
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Adds a task, with `extra` lines in its `task.yaml`.
    pub fn task(&self, id: &str, extra: &str) {
        let yaml = format!(
            "id: {id}\ntitle: T\nkind: bugfix\nprompt: Answer {id}.\ntest: sh .skillarena-hidden/test.sh\n{extra}"
        );
        self.write(&format!("tasks/{id}/task.yaml"), &yaml);
        self.write(&format!("tasks/{id}/repo/README.md"), "A task.\n");
        self.write(&format!("tasks/{id}/hidden/test.sh"), TEST);
        self.write(&format!("tasks/{id}/solution/answer"), "42\n");
    }

    /// Adds a task for `--agent-command sh`, whose prompt is therefore what the agent does.
    pub fn shell_task(&self, id: &str, script: &str, test: &str, files: &[(&str, &str)]) {
        let prompt = format!("{script}\nexit 0");
        let yaml = json!({"id": id, "title": id, "kind": "bugfix", "prompt": prompt, "test": test});
        self.write(&format!("shell/{id}/task.yaml"), &yaml.to_string());
        files
            .iter()
            .for_each(|(path, text)| self.write(&format!("shell/{id}/{path}"), text));
    }

    /// Runs each [`Self::shell_task`] once, and returns the rows by task.
    pub fn run_shell_tasks(&self, flags: &str) -> Value {
        let line =
            format!("calibrate --tasks-dir shell --agent-command sh --trials 1 --out out {flags}");
        let ran = self.run(&line);
        assert!(self.path("out/results.jsonl").exists(), "{}", ran.stderr);
        self.rows()
            .into_iter()
            .map(|row| (row["task"].as_str().unwrap().to_owned(), row))
            .collect()
    }

    /// Puts a Harbor task, which passes when `/app/answer` exists, in place of the task `one`.
    pub fn harbor_task(&self, environment: &str) {
        let _ = fs::remove_dir_all(self.path("tasks/one"));
        self.write(
            "tasks/one/task.toml",
            &format!("[environment]\nworkdir = \"/app\"\n{environment}"),
        );
        self.write("tasks/one/instruction.md", "Answer one.\n");
        self.write("tasks/one/solution/solve.sh", "touch answer\n");
        self.write(
            "tasks/one/tests/test.sh",
            "ls answer | wc -l >/logs/verifier/reward.txt\n",
        );
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// A file that starts with `#!` is made executable.
    pub fn write(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    /// A name that no other test's run has.
    pub fn run_id(&self) -> String {
        self.folder
            .path()
            .file_name()
            .unwrap()
            .to_string_lossy()
            .into_owned()
    }

    /// The binary with these words, and none of the tester's keys or settings.
    pub fn command(&self, line: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_skilltrial"), line)
    }

    /// The same for any other program.
    pub fn program(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.folder.path())
            .env_clear();
        let is_needed = |name: &str| {
            ["PATH", "HOME", "TMPDIR", "XDG_RUNTIME_DIR"].contains(&name)
                || name.starts_with("DOCKER_")
        };
        command.envs(std::env::vars().filter(|(name, _)| is_needed(name)));
        command
            .env("SKILLTRIAL_IGNORE_AGENT_SETTINGS", "1")
            .env("SKILLTRIAL_CACHE", self.path("cache"))
            .env("SKILLTRIAL_CONFIG", self.path("config"));
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::from(self.command(line).output().unwrap())
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(line)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// An agent for the process sandbox. It counts its starts, and on a task called `slow` it
    /// waits until the project has a file called `go`.
    pub fn gated_agent(&self) -> String {
        let starts = self.path("starts");
        let go = self.path("go");
        let script = format!(
            "echo >>{starts:?}; if grep -q slow; then until [ -f {go:?} ]; do sleep 0.05; done; fi; touch answer"
        );
        format!("--agent-command {}", quoted(&script))
    }

    /// The lines of a file that may not exist yet.
    pub fn lines_in(&self, relative: &str) -> usize {
        fs::read_to_string(self.path(relative))
            .unwrap_or_default()
            .lines()
            .count()
    }

    /// The words for one trial of each arm on `./tasks`, into `./out`.
    pub fn trial_line(&self, rest: &str) -> String {
        let trials = if rest.contains("--trials") {
            ""
        } else {
            "--trials 1"
        };
        format!(
            "{rest} {trials} --tasks-dir tasks --out out --run-id {}",
            self.run_id()
        )
    }

    /// Runs [`Self::trial_line`] afresh.
    pub fn trial(&self, rest: &str) -> Ran {
        let _ = fs::remove_dir_all(self.path("out"));
        self.run(&self.trial_line(rest))
    }

    /// The rows in `./out`: the baseline's first, and then by arm, task and trial.
    pub fn rows(&self) -> Vec<Value> {
        let mut rows: Vec<Value> = self
            .read("out/results.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        rows.sort_by_key(|row| {
            (
                row["skill"] != "none",
                ["skill", "task", "trial"].map(|key| row[key].to_string()),
            )
        });
        rows
    }

    /// One field of every row.
    pub fn column(&self, field: &str) -> Value {
        self.rows().iter().map(|row| row[field].clone()).collect()
    }

    /// A file that a row names.
    pub fn evidence(&self, row: &Value, field: &str) -> String {
        self.read(&format!("out/{}", row[field].as_str().unwrap()))
    }

    /// Whether any file below a folder holds `text`.
    pub fn any_file_holds(&self, folder: &str, text: &str) -> bool {
        fn holds(path: &Path, text: &str) -> bool {
            match fs::read_dir(path) {
                Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), text)),
                Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
            }
        }
        holds(&self.path(folder), text)
    }
}

pub fn fixture(relative: &str) -> String {
    format!("{}/tests/fixtures/{relative}", env!("CARGO_MANIFEST_DIR"))
}

/// One of the programs that stand in for another's.
pub fn mock(name: &str) -> String {
    format!("{}/tests/mocks/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn skill_file(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n\n{BODY}\n")
}

pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap().into_owned()
}

pub fn signal(child: &Child, name: &str) {
    let line = format!("kill -{name} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &line])
            .status()
            .unwrap()
            .success()
    );
}

/// Waits for something that is bound to happen. The limit only keeps a failure from hanging.
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    for tries in 1..3100 {
        if happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(tries.min(100)));
    }
    panic!("gave up waiting until {what}");
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    pub fn end_of(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
