//! A coordinator and workers as processes of a test's own.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use crate::project::{Project, eventually};

/// It is killed when it is dropped.
pub struct Service {
    pub child: Child,
    log: PathBuf,
}

impl Service {
    pub fn start(project: &Project, mut command: Command) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let log = project.path(&format!(
            "service-{}.log",
            COUNT.fetch_add(1, Ordering::Relaxed)
        ));
        // What a killed service leaves goes with the project.
        command
            .env("TMPDIR", project.path(""))
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap());
        Self {
            child: command.spawn().unwrap(),
            log,
        }
    }

    /// With its URL. `rest` may name an address, or else the system picks one.
    pub fn coordinator(project: &Project, rest: &str) -> (Self, String) {
        let listen = if rest.contains("--listen") {
            ""
        } else {
            "--listen 127.0.0.1:0"
        };
        let service = Self::start(
            project,
            project.command(&format!("coordinator --data-dir data {listen} {rest}")),
        );
        let url = service.word_after("listening on ");
        (service, url)
    }

    /// In the process sandbox.
    pub fn worker(project: &Project, url: &str, rest: &str) -> Self {
        Self::start(
            project,
            project.command(&format!(
                "worker --coordinator {url} --sandbox process {rest}"
            )),
        )
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn wait_to_say(&self, text: &str) {
        eventually(&format!("{} has `{text}`", self.log.display()), || {
            self.log().contains(text)
        });
    }

    pub fn word_after(&self, text: &str) -> String {
        self.wait_to_say(text);
        let log = self.log();
        log.split_once(text)
            .unwrap()
            .1
            .split([',', '\n'])
            .next()
            .unwrap()
            .to_owned()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.log.display(), self.log());
        }
    }
}
