//! Features made of runs. Whatever needs an agent is a run on a coordinator, and so has sandboxes,
//! budgets and a cluster.
//!
//! ```no_run
//! # async fn example() -> Result<(), skilltrial_client::Error> {
//! use skilltrial_client::{Client, RunOptions};
//! use skilltrial_studio::{AblateOptions, AuditOptions, GenerateOptions, Studio, lint};
//!
//! let mut options = RunOptions::default();
//! options.skills = vec!["./my-skill".to_owned()];
//! let studio = Studio::new(&Client::default());
//! let generation = studio.generate(&options, &GenerateOptions::default()).await?;
//! println!("{}", generation.terminal());
//!
//! let findings = lint::lint(&["./my-skill".into()], &lint::LintOptions::default())?;
//! println!("{}", findings.terminal());
//!
//! let audit = studio.audit(&options, &AuditOptions::default()).await?;
//! println!("{}", audit.dossier.terminal());
//!
//! // On the scenarios that the audit wrote.
//! options.tasks_dir = Some(audit.folder);
//! let ablation = studio.ablate(&options, &AblateOptions::default()).await?;
//! for section in &ablation.findings.sections {
//!     println!("{}: {:?}", section.section.title, section.worth);
//! }
//! # Ok(())
//! # }
//! ```

mod ablate;
mod agent;
mod audit;
mod batch_names;
mod batches;
mod comparison;
mod errors;
mod files;
mod generate;
mod learn;
mod lint_page;
mod metrics;
mod pipeline;
mod prices;
mod prompt;
mod released;
mod scenarios;
mod sharpen;
mod skill_text;
mod stored_batches;
mod study;
mod task_folder;
mod triggers;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

pub use ablate::{AblateOptions, Ablation, PartAblation, PartEffect, SectionEffect, Worth};
pub use audit::{
    Assessment, Audit, AuditOptions, DimensionScore, Failure, FirstRound, Group, SecondRound,
    Status,
};
pub use generate::{
    Domain, Finding, GenerateOptions, Generation, MAX_COUNT, MAX_FREE_COUNT, Stage, TaskRecord,
};
pub use learn::{
    LearnOn, LearnOptions, LearnedSet, Learning, MAX_ROUNDS, Method, MethodResult, Round,
};
pub use lint_page::lint_dossier;
pub use metrics::{ArmMetrics, Mean, Metrics, MetricsOptions};
pub use pipeline::Studied;
pub use scenarios::{MAX_SCENARIOS, Requirement, ScenarioRecord, Scenarios};
pub use sharpen::{CardRow, Gain, Iteration, MAX_ITERATIONS, SharpenOptions, Sharpening};
use skilltrial_client::{Client, Event};
pub use skilltrial_lint as lint;
pub use study::{JudgeCheck, Score, Section, StudyOptions, StudyPlan};
pub use triggers::{
    Collision, MAX_WRITTEN_PROMPTS, PromptResult, Route, SkillRouting, Triggers, TriggersOptions,
};

/// Carries out the features, through a client.
#[derive(Clone)]
pub struct Studio {
    /// For the many runs that lead up to a result, which would all make the same notes.
    side_client: Client,
    /// For a run that the user asked for. It does not repeat those.
    client: Client,
}

impl Studio {
    /// A studio that tells that client's listener how things go, and is interrupted with it.
    pub fn new(client: &Client) -> Self {
        let side_notes = Notes::default();
        Self {
            side_client: without_repeats(client, side_notes.clone(), true).with_live_view(false),
            client: without_repeats(client, side_notes, false),
        }
    }
}

type Notes = Arc<Mutex<HashSet<String>>>;

/// A client that leaves out the notes in `known`. With `remembers`, it adds its own to them.
fn without_repeats(client: &Client, known: Notes, remembers: bool) -> Client {
    let user = client.clone();
    client.with_listener(move |event| {
        let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Event::Note(note) = event {
            if known.contains(note) {
                return;
            }
            if remembers {
                known.insert(note.to_owned());
            }
        }
        user.tell(event);
    })
}
