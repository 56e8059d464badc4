//! The steps that every study, `learn` and `metrics` go through: lock a folder, run batches under
//! one cap, and write the reports.
//!
//! Invariant: the cap, the reports and any error count all that the folder's batches have spent,
//! in this call or an earlier one.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::Serialize;
use skilltrial_bundle::FolderLock;
use skilltrial_client::{
    Client, Error, RunOptions, SandboxKind,
    internal::{write_atomically, write_json},
};
use skilltrial_domain::{Caveat, Problem, format};
use skilltrial_report::{Block, Dossier, GenerationCost, Headline, Summary, no_isolation};

use crate::{
    agent::ConfiguredAgent,
    batches::BatchRunner,
    errors::stopped,
    study::folder::{self, StudyFolder},
};

/// A study that has ended. As JSON, its findings are at the top.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Studied<Findings> {
    /// The version of this document.
    pub format_version: u32,
    /// Whether any of its models was the scripted one.
    pub scripted: bool,
    /// What it found.
    #[serde(flatten)]
    pub findings: Findings,
    /// The doubts about that.
    pub caveats: Vec<Caveat>,
    /// All that it spent.
    pub cost: GenerationCost,
    /// Its folder.
    pub folder: PathBuf,
    /// The same for people.
    #[serde(skip)]
    pub dossier: Dossier,
}

impl<Findings> Studied<Findings> {
    /// Whether its trials worked. They may still have been too easy or too hard to show anything.
    pub fn is_sound(&self) -> bool {
        !self.caveats.iter().any(|caveat| caveat.code.invalidates())
    }
}

/// What a command found, and how that is put to people. The pipeline adds the cost.
pub(crate) struct Report<Findings> {
    pub findings: Findings,
    pub title: String,
    pub facts: Vec<String>,
    pub headline: Headline,
    pub blocks: Vec<Block>,
    pub caveats: Vec<Caveat>,
}

/// One command at work in its locked folder.
pub(crate) struct Pipeline {
    command: String,
    folder: PathBuf,
    /// Unset: the command has no work for an agent.
    runner: Option<BatchRunner>,
    is_scripted: bool,
    is_notional: bool,
    _lock: FolderLock,
}

impl Pipeline {
    /// Locks `folder`, whatever it holds.
    pub fn lock(command: &str, folder: &Path) -> Result<Self, Problem> {
        Ok(Self {
            command: command.to_owned(),
            folder: folder.to_owned(),
            runner: None,
            is_scripted: false,
            is_notional: false,
            _lock: folder::lock(folder)?,
        })
    }

    /// Locks a study's folder, and marks it as that study's.
    pub async fn claim(folder: &StudyFolder) -> Result<Self, Problem> {
        folder.check_workers().await?;
        let pipeline = Self::lock(folder.command(), &folder.path)?;
        folder.write_record()?;
        Ok(pipeline)
    }

    /// The runner of its batches, which are kept in `folder`.
    pub fn open_runner(
        &mut self,
        client: &Client,
        generator: &ConfiguredAgent,
        folder: &Path,
    ) -> Result<&mut BatchRunner, Problem> {
        let mut runner = BatchRunner::open(client, generator, folder, GenerationCost::default())?;
        runner.count_earlier_batches();
        Ok(self.runner.insert(runner))
    }

    /// Findings about a scripted run, or a subscription's, are labelled as that run is.
    pub fn take_labels_of(&mut self, run: &Summary) {
        self.is_scripted |= run.scripted;
        self.is_notional |= run.notional;
    }

    pub fn cost(&self) -> GenerationCost {
        let mut cost = match &self.runner {
            Some(runner) => runner.cost(),
            None => GenerationCost::default(),
        };
        cost.scripted |= self.is_scripted;
        cost.notional |= self.is_notional;
        cost
    }

    /// Writes the reports, or says what had been spent when the work stopped.
    pub fn finish<Findings: Serialize>(
        self,
        report: Result<Report<Findings>, Error>,
    ) -> Result<Studied<Findings>, Error> {
        report
            .and_then(|report| self.conclude(report))
            .map_err(|error| stopped(&format!("`{}`", self.command), error, self.cost()))
    }

    fn conclude<Findings: Serialize>(
        &self,
        report: Report<Findings>,
    ) -> Result<Studied<Findings>, Error> {
        let cost = self.cost();
        let dossier = Dossier {
            title: report.title,
            facts: report.facts,
            cost,
            headline: report.headline,
            caveats: Vec::new(),
            blocks: report.blocks,
        };
        let studied = Studied {
            format_version: format::FINDINGS,
            scripted: cost.scripted,
            findings: report.findings,
            caveats: report.caveats.clone(),
            cost,
            folder: self.folder.clone(),
            dossier: dossier.with_caveats(report.caveats),
        };
        self.write(&studied)
            .map_err(|error| Problem::unwritable(&self.folder, error))?;
        Ok(studied)
    }

    fn write(&self, studied: &Studied<impl Serialize>) -> io::Result<()> {
        write_json(&self.folder.join(format!("{}.json", self.command)), studied)?;
        write_atomically(&self.folder.join("report.md"), &studied.dossier.markdown())?;
        write_atomically(&self.folder.join("index.html"), &studied.dossier.html())
    }
}

/// For a command whose agents ran outside any comparison.
pub(crate) fn caveat_of_sandbox(options: &RunOptions) -> Option<Caveat> {
    (options.sandbox == SandboxKind::Process).then(no_isolation)
}
