//! A scratch folder with tasks, and the programs that are run in it.

use std::{
    fs,
    path::{Path, PathBuf, absolute},
    process::Command,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::Options;

/// The variables that programs get from our environment.
const INHERITED: [&str; 3] = ["PATH", "XDG_RUNTIME_DIR", "DOCKER_HOST"];

pub struct Harness {
    folder: TempDir,
    skilltrial: PathBuf,
    pub claude: Option<PathBuf>,
    pub peers: Option<PathBuf>,
    /// The default sandbox's image, which every container of the benchmark runs.
    pub image: String,
    /// How often each figure is measured.
    pub repeats: u32,
    is_smoke: bool,
}

impl Harness {
    /// It then has the demo's run in `demo`, and in `idle` a task that passes with nothing done.
    pub fn open(options: &Options) -> Result<Self> {
        let beside_us = std::env::current_exe()?.with_file_name("skilltrial");
        let mut harness = Self {
            folder: TempDir::with_prefix("skilltrial-bench")?,
            skilltrial: absolute(options.skilltrial.as_ref().unwrap_or(&beside_us))?,
            claude: options.claude.as_ref().map(absolute).transpose()?,
            peers: options.peers.as_ref().map(absolute).transpose()?,
            image: String::new(),
            repeats: if options.smoke { 1 } else { options.repeats },
            is_smoke: options.smoke,
        };
        harness.run("demo --sandbox docker --trials 1 --out demo")?;
        let images = harness.json("demo/meta.json")?["images"].take();
        harness.image = images
            .as_object()
            .and_then(|all| all.keys().next())
            .context("no image")?
            .clone();
        harness.task("idle", "Do nothing.")?;
        Ok(harness)
    }

    pub fn hardware(&self) -> Result<String> {
        let memory: f64 = proc_field("/proc/meminfo", "MemTotal")
            .trim_end_matches(" kB")
            .parse()?;
        let format = "Linux {{.KernelVersion}}, Docker {{.ServerVersion}} with {{.Driver}} and cgroup v{{.CgroupVersion}}";
        let engine = output(Command::new("docker").args(["info", "--format", format]))?;
        Ok(format!(
            "{} cores of {}, {:.0} GiB, {}. Medians of {}, with their range. {}",
            std::thread::available_parallelism()?,
            proc_field("/proc/cpuinfo", "model name"),
            memory / f64::from(1 << 20),
            engine.trim(),
            self.repeats,
            if self.is_smoke {
                "SMOKE TEST: the figures mean nothing."
            } else {
                ""
            },
        ))
    }

    /// `real`, except in a smoke test.
    pub fn size(&self, real: u32, smoke: u32) -> u32 {
        if self.is_smoke { smoke } else { real }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        Ok(fs::write(path, content)?)
    }

    pub fn clear(&self, relative: &str) {
        let _ = fs::remove_dir_all(self.path(relative));
    }

    pub fn json(&self, relative: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.path(relative))?)?)
    }

    /// Writes a task in the folder `place`, whose one hidden test always passes.
    pub fn task(&self, place: &str, prompt: &str) -> Result<()> {
        let id = place.rsplit('/').next().unwrap_or(place);
        let keys = format!(
            "id: {id}\ntitle: T\nkind: bugfix\nprompt: {prompt}\ntest: sh .skillarena-hidden/test.sh\n"
        );
        self.write(&format!("{place}/task.yaml"), keys)?;
        self.write(&format!("{place}/repo/README.md"), "A task.\n")?;
        self.write(&format!("{place}/hidden/test.sh"), "echo 'ok - passes'\n")
    }

    /// A program with these words, and with none of the user's keys or settings.
    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(shlex::split(line).expect("our lines are well quoted"));
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("HOME", self.path("home"));
        for (name, value) in std::env::vars() {
            if INHERITED.contains(&name.as_str()) {
                command.env(name, value);
            }
        }
        command
    }

    pub fn skilltrial(&self, line: &str) -> Command {
        self.command(&self.skilltrial, line)
    }

    pub fn run(&self, line: &str) -> Result<String> {
        output(&mut self.skilltrial(line))
    }

    /// The rows in `out`, which must be so many, and all passes: a failure can be quick.
    pub fn passes(&self, count: u32) -> Result<Vec<Value>> {
        let text = fs::read_to_string(self.path("out/results.jsonl"))?;
        let rows = text
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<Vec<Value>, _>>()?;
        let passed = rows.iter().filter(|row| row["pass"] == true).count();
        ensure!(
            passed == count as usize,
            "{passed} of {count} trials passed:\n{text}"
        );
        self.clear("out");
        Ok(rows)
    }
}

/// The value of a `name: value` line in `file`.
fn proc_field(file: &str, name: &str) -> String {
    let text = fs::read_to_string(file).unwrap_or_default();
    let field = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_once(':'));
    field
        .map_or("unknown", |(_, value)| value.trim())
        .to_owned()
}

/// What it prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let name = format!(
        "{:?} {:?}",
        command.get_program(),
        Vec::from_iter(command.get_args())
    );
    let ran = command
        .output()
        .with_context(|| format!("cannot start {name}"))?;
    let stdout = String::from_utf8_lossy(&ran.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "{name} failed:\n{stdout}{stderr}");
    Ok(stdout)
}

/// Milliseconds since 1970, by the clock that containers share with us.
pub fn now_ms() -> f64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs_f64()
        * 1000.0
}
