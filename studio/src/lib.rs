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
mod audit;
mod batches;
mod comparison;
mod generate;
mod hand;
mod learn;
mod lint_page;
mod metrics;
mod prompt;
mod released;
mod scenarios;
mod sessions;
mod sharpen;
mod skill_text;
mod stops;
mod study;
mod task_folder;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

pub use ablate::{AblateOptions, Ablation, SectionEffect, Worth};
pub use audit::{
    Assessment, Audit, AuditOptions, DimensionScore, Failure, FirstRound, Group, SecondRound,
    Status,
};
pub use generate::{Domain, Finding, GenerateOptions, Generation, MAX_COUNT, Stage, TaskRecord};
pub use learn::{
    LearnOn, LearnOptions, LearnedSet, Learning, MAX_ROUNDS, Method, MethodResult, Round,
};
pub use lint_page::lint_dossier;
pub use metrics::{ArmMetrics, Mean, Metrics, MetricsOptions};
pub use scenarios::{MAX_SCENARIOS, Requirement, ScenarioRecord, Scenarios};
pub use sharpen::{CardRow, Gain, Iteration, MAX_ITERATIONS, SharpenOptions, Sharpening};
use skilltrial_client::{Client, Event};
pub use skilltrial_lint as lint;
pub use study::{JudgeCheck, Score, Section, Studied, StudyOptions, StudyPlan};

/// Carries out the features, through a client.
#[derive(Clone)]
pub struct Studio {
    /// For the many runs that lead up to a result, which would all make the same notes.
    backstage: Client,
    /// For a run that the user asked for. It does not repeat those.
    client: Client,
}

impl Studio {
    /// A studio that tells that client's listener how things go, and is interrupted with it.
    pub fn new(client: &Client) -> Self {
        let said = Arc::new(Mutex::new(HashSet::new()));
        let without_repeats = |remembers: bool| {
            let user = client.clone();
            let said = said.clone();
            client.with_listener(move |event| {
                let mut said = said.lock().unwrap_or_else(PoisonError::into_inner);
                match event {
                    Event::Note(note) if said.contains(note) => return,
                    Event::Note(note) if remembers => drop(said.insert(note.to_owned())),
                    _ => {}
                }
                user.tell(event);
            })
        };
        Self {
            backstage: without_repeats(true).with_live_view(false),
            client: without_repeats(false),
        }
    }
}
