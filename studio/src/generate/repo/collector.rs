//! Gathers valid tasks: from commits first, since those are real work, and then from planted bugs.

use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{Error, RunOptions};
use skilltrial_domain::text::clip;

use super::{
    RepoTasks, Repository,
    bugs::Bugs,
    change::{Change, Checkout, Origin},
    commits::Commits,
    environment::Environment,
    prompts::{free_prompt, gives_away},
    rejection::{Reason, Rejection},
    screening::{Proof, Screening},
    test_runner::TestRunner,
};
use crate::generate::{
    Stage, checks,
    draft::{Draft, Form, RepoTests, TaskTexts},
    stage_runner::{Candidate, StageRunner},
};

/// For each task that is wanted, this many commits are tried at most, and as many bugs.
const TRIES_A_TASK: usize = 8;

/// Older commits fit the environment less and less, so the search ends after this many in a row are dropped.
const MOST_MISSES: usize = 12;

/// The most candidates that are tested side by side.
const BATCH: usize = 16;

/// A change whose task is valid.
pub(super) struct Found {
    pub candidate: Candidate,
    change: Change,
    /// Whether its draft has a prompt.
    has_prompt: bool,
}

pub(super) struct Collector<'a, 'b> {
    pub stages: &'a mut StageRunner<'b>,
    pub options: &'a RunOptions,
    pub repository: &'a Repository<'a>,
    pub head: &'a Checkout,
    pub environment: &'a Environment,
    pub rejections: Vec<Rejection>,
}

impl Collector<'_, '_> {
    pub async fn collect(&mut self, count: usize) -> Result<Vec<Found>, Error> {
        let language = self.environment.recipe.language;
        let mut found = Vec::new();
        let mut commits = Commits::new(&self.repository.history, language)?;
        let mut misses = 0;
        while found.len() < count
            && misses < MOST_MISSES
            && self.stages.records.len() < count * TRIES_A_TASK
        {
            let batch =
                commits.take(BATCH.min(count - found.len()), &self.stages.runner.bundles)?;
            if batch.is_empty() {
                break;
            }
            misses += batch.len();
            let valid = self.validate(batch).await?;
            if !valid.is_empty() {
                misses = 0;
            }
            found.extend(valid);
        }
        if found.len() == count {
            return Ok(found);
        }
        let mut bugs = Bugs::new(language, self.head);
        let most = self.stages.records.len() + count * TRIES_A_TASK;
        while found.len() < count && self.stages.records.len() < most {
            let batch = bugs.take(BATCH.min(count - found.len()));
            if batch.is_empty() {
                break;
            }
            found.extend(self.validate(batch).await?);
        }
        Ok(found)
    }

    /// Has an author write each commit's prompt. The other tasks keep the one that needs no model.
    pub async fn describe(&mut self, found: Vec<Found>) -> Result<RepoTasks, Error> {
        let mut work = Vec::new();
        for Found {
            candidate, change, ..
        } in &found
        {
            if let Origin::Commit { id, message, .. } = &change.origin {
                let mut blank = candidate.clone();
                blank.draft.texts = TaskTexts::default();
                let message = format!("{id}\n{}", clip(message, 10_000));
                let material = json!({"commitMessage": message});
                let request = blank.draft.writing_request(&["describe"], material);
                work.push((blank, request));
            }
        }
        let mut written = self.stages.write(Stage::Write, work).await?;
        let mut free = Vec::new();
        let language = self.environment.recipe.language;
        for old in found {
            let index = old.candidate.index;
            let new = written.iter().position(|new| new.index == index);
            match new {
                Some(at) if gives_away(&written[at].draft.texts.prompt, &old.change, language) => {
                    written.remove(at);
                    self.stages.log(
                        &old.candidate,
                        Stage::Write,
                        "its author's prompt gave the fix away",
                    );
                }
                Some(_) => continue,
                None => {}
            }
            if old.has_prompt {
                free.push(old.candidate);
            }
        }
        Ok(RepoTasks {
            written,
            free,
            ..RepoTasks::default()
        })
    }

    async fn validate(&mut self, changes: Vec<Change>) -> Result<Vec<Found>, Error> {
        let is_free = self.repository.is_free(self.options);
        let mut promising = Vec::new();
        for change in changes {
            if is_free && free_prompt(&change, &Proof::default()).is_none() {
                let candidate = self.register(&change);
                self.reject(&candidate, Reason::TooLongToQuote.with(None));
            } else {
                promising.push(change);
            }
        }
        let findings = self.screening().screen(&promising).await?;
        let mut found = Vec::new();
        for (change, finding) in promising.into_iter().zip(findings) {
            let mut candidate = self.register(&change);
            match finding.and_then(|proof| self.complete(&mut candidate.draft, &change, proof)) {
                Ok(has_prompt) => {
                    self.stages.log(&candidate, Stage::Validate, "valid");
                    found.push(Found {
                        candidate,
                        change,
                        has_prompt,
                    });
                }
                Err(rejection) => self.reject(&candidate, rejection),
            }
        }
        Ok(found)
    }

    fn screening(&self) -> Screening<'_> {
        let recipe = &self.environment.recipe;
        Screening {
            runner: TestRunner {
                batches: self.stages.runner,
                options: self.options,
                setup: self.repository.setup_of(recipe, self.head),
                recipe,
            },
            timeout_sec: 30 + 3 * self.environment.seconds,
        }
    }

    /// Its draft has no files yet.
    fn register(&mut self, change: &Change) -> Candidate {
        let (tag, origin) = match &change.origin {
            Origin::Commit { id, .. } => ("commit", format!("made from commit {id}")),
            Origin::Bug { description, .. } => ("planted", format!("planted at {description}")),
        };
        let candidate = self.stages.register(Draft {
            id: change.id.clone(),
            form: Form::History(RepoTests::default()),
            tags: vec!["generated", tag],
            texts: TaskTexts::default(),
            files: Tree::default(),
        });
        self.stages.log(&candidate, Stage::Write, origin);
        candidate
    }

    fn reject(&mut self, candidate: &Candidate, rejection: Rejection) {
        self.stages
            .log(candidate, Stage::Validate, format!("invalid: {rejection}"));
        self.rejections.push(rejection);
    }

    /// Gives a draft its files and keys. Returns whether it has a prompt.
    fn complete(
        &self,
        draft: &mut Draft,
        change: &Change,
        proof: Proof,
    ) -> Result<bool, Rejection> {
        let recipe = &self.environment.recipe;
        let prompt = free_prompt(change, &proof);
        let prompt = prompt.filter(|prompt| !gives_away(prompt, change, recipe.language));
        if prompt.is_none() && self.repository.is_free(self.options) {
            return Err(Reason::GivesAway.with(None));
        }
        let cluster = match &change.origin {
            Origin::Bug { cluster, .. } => Some(cluster.clone()),
            Origin::Commit { .. } => None,
        };
        let has_prompt = prompt.is_some();
        draft.texts = TaskTexts {
            title: change.title.clone(),
            prompt: prompt.unwrap_or_else(|| "To be written.".to_owned()),
            kind: cluster.is_some().then(|| "bugfix".to_owned()),
            ..TaskTexts::default()
        };
        draft.form = Form::History(RepoTests {
            test: recipe.command(&change.tests, &change.hidden),
            image: recipe.image.clone(),
            setup: self.repository.setup_of(recipe, self.head),
            // Trials share their machine, and a right fix may be slower than the reference.
            timeout_sec: (2 * self.screening().timeout_sec)
                .max(120)
                .next_multiple_of(60),
            known_failures: proof.known_failures,
            cluster,
        });
        draft.files = change.fixture().under("repo");
        draft.files.overlay(&change.hidden.under("hidden"));
        draft.files.overlay(&change.solution().under("solution"));
        match checks::load(self.stages.runner, draft) {
            Ok(_) => Ok(has_prompt),
            Err(flaw) => Err(Reason::Unreadable.with(Some(flaw))),
        }
    }
}
