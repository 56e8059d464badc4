//! The library's front door: prepare a run, start a coordinator and a worker or dial a cluster,
//! follow the run and write its folder.
//!
//! ```no_run
//! # async fn example() -> Result<(), skilltrial_client::Error> {
//! use skilltrial_client::{Client, RunOptions};
//!
//! let mut options = RunOptions::default();
//! options.skills = vec!["./my-skill".to_owned()];
//! let run = Client::default().run(&options).await?;
//! println!("{}", skilltrial_report::terminal(&run.summary));
//! # Ok(())
//! # }
//! ```

mod agents;
mod answers;
mod arms;
mod assets;
mod audit;
mod baseline;
mod builder;
mod cache;
mod catalogue;
mod changes;
mod comment;
mod credentials;
mod default_cap;
mod demo;
mod doctor;
mod dry_run;
mod embedded;
mod exports;
mod first_question;
mod follow;
mod gc;
mod generator;
mod images;
mod judge;
mod leaderboard;
mod local_worker;
mod login;
mod machines;
mod options;
mod project_file;
mod provider;
mod publish;
mod recording;
mod regrade;
mod rehearse;
mod remote;
mod reports;
mod required_tests;
mod resume;
mod run;
mod run_folder;
mod score_judge;
mod services;
mod setup;
mod side_comparison;
mod side_run;
mod skill_sets;
mod sources;
mod status;
mod stored_run;
mod suites;
mod task_fit;
mod trial_files;
mod trust_record;
mod validate;
mod variables;

use std::sync::Arc;

pub use agents::{install_tools, install_tools_with};
pub use assets::scratch;
pub use cache::kept_folder;
pub use comment::{Comment, CommentAction, CommentOptions};
pub use credentials::check_files as check_key_files;
use credentials::variable;
pub use dry_run::Planned;
pub use exports::Exports;
pub use gc::GcOptions;
pub use images::{default_image, full_name as full_image_name};
pub use leaderboard::LeaderboardOptions;
pub use login::{KeyName, SUBSCRIPTION_VARIABLE};
pub use options::{ClusterOptions, GeneratedTasks, RunOptions, SandboxKind};
pub use project_file::{PROJECT_FILE, PROJECT_FLAGS, Setting, read_project_file};
pub use remote::Remote;
pub use resume::ResumeOptions;
pub use run::FinishedRun;
pub use run_folder::{write_atomically, write_json};
pub use services::{CoordinatorOptions, WorkerOptions};
pub use side_comparison::{Prepared, SideComparison};
pub use side_run::{SideResult, SideResults, SideRun, stored_progress};
pub use skill_sets::{LEARNING_RECORD, LearningRecord, SHARED_SET, arm_id};
use skilltrial_domain::{Problem, Progress};
pub use skilltrial_formats::RegistryEntry;
use skilltrial_report::{Meta, Row, time_of};
pub use skilltrial_worker::sandbox::KubernetesSettings;
pub use sources::{FileChange, History};
pub use stored_run::StoredRun;
pub use suites::{HONESTY_TASK, new_task};
use tokio_util::sync::CancellationToken;

/// Why a command gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad input or a missing component. Nothing was spent.
    #[error(transparent)]
    Input(#[from] Problem),
    /// It was interrupted before any trial was paid for.
    #[error("interrupted; nothing was spent")]
    Interrupted,
    /// Something broke on the way.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// Something that happened on the way to a result.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Something that the user should know.
    Note(&'a str),
    /// A step of an image's build, or of its way to or from a registry.
    Building(&'a str),
    /// What became of one part of the work, such as a task that is being written.
    Step(&'a str),
    /// A stage of the work has begun.
    Stage {
        /// What it does.
        title: &'a str,
        /// Whether its spend is the scripted model's.
        scripted: bool,
    },
    /// Where the current stage stands.
    Progress(&'a Progress),
    /// A trial of the run itself has its result.
    Trial(&'a Row),
}

/// Runs commands, tells a listener how they go, and can be interrupted.
#[derive(Clone)]
pub struct Client {
    listener: Arc<dyn Fn(Event) + Send + Sync>,
    interrupted: CancellationToken,
    interrupted_again: CancellationToken,
    serves_live_view: bool,
    questions: Arc<tokio::sync::Mutex<first_question::Questions>>,
}

impl Default for Client {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Client {
    /// A client that calls `listener` with each event.
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let (interrupted, interrupted_again) = Default::default();
        Self {
            listener: Arc::new(listener),
            interrupted,
            interrupted_again,
            serves_live_view: false,
            questions: Arc::default(),
        }
    }

    /// The same client, which also says where a browser can watch each run.
    ///
    /// A run in this process is then served on a loopback port, under a path that can't be guessed.
    #[must_use]
    pub fn with_live_view(&self, wanted: bool) -> Self {
        Self {
            serves_live_view: wanted,
            ..self.clone()
        }
    }

    /// Stops the current command. It returns once its sandboxes are gone and its results saved.
    ///
    /// A run on a cluster is only left, and goes on. A worker drains, and stops at the second call.
    pub fn interrupt(&self) {
        if self.interrupted.is_cancelled() {
            self.interrupted_again.cancel();
        }
        self.interrupted.cancel();
    }

    /// Whether [`Self::interrupt`] has been called.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.is_cancelled()
    }

    /// The same client, whose events go to `listener` instead.
    #[must_use]
    pub fn with_listener(&self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            listener: Arc::new(listener),
            ..self.clone()
        }
    }

    /// Passes an event to the listener.
    pub fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    /// Tells the listener something that the user should know.
    pub fn note(&self, note: impl AsRef<str>) {
        self.tell(Event::Note(note.as_ref()));
    }
}

fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
