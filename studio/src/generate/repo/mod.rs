//! Makes tasks of a repository: of its commits, and of bugs that its own tests catch.

mod attempt;
mod bugs;
mod change;
mod collector;
mod commits;
mod copies;
mod environment;
mod inline_tests;
mod layout;
mod mutation;
mod prompts;
mod recipe;
mod rejection;
mod screening;
mod test_files;
mod test_runner;

use std::path::Path;

use change::Checkout;
use collector::Collector;
pub(super) use environment::MOST_MENDS;
use environment::Search;
use layout::Ecosystem;
use recipe::RecipeFile;
use rejection::common_reasons;
use skilltrial_bundle::Tree;
use skilltrial_client::{
    Client, Error, RunOptions,
    internal::{History, open_history},
};
use skilltrial_domain::{Digest, Problem};

use super::{
    GenerateOptions, Generation,
    draft::SETUP_FILES,
    stage_runner::{Candidate, StageRunner},
};

/// How far back commits are looked for.
const DEPTH: u32 = 1000;

pub(super) struct Repository<'a> {
    pub history: History<'a>,
    file: RecipeFile,
    is_shallow: bool,
    how: &'a GenerateOptions,
}

/// A repository's valid tasks.
#[derive(Default)]
pub(super) struct RepoTasks {
    /// Those whose prompts an author wrote.
    pub written: Vec<Candidate>,
    /// Those whose prompts need no review.
    pub free: Vec<Candidate>,
    /// The files that they share.
    pub shared: Tree,
}

impl<'a> Repository<'a> {
    pub fn open(
        client: &'a Client,
        path: &Path,
        how: &'a GenerateOptions,
    ) -> Result<Self, Problem> {
        Ok(Self {
            history: open_history(client, path, DEPTH)?,
            file: RecipeFile::read(path)?,
            is_shallow: path.join(".git/shallow").exists(),
            how,
        })
    }

    /// All of it that its suite depends on. A recipe that we wrote follows from the rest.
    pub fn digest(&self) -> Digest {
        // This tuple names stored folders, so its shape must not change.
        let commit = (self.history.head(), &self.how.test_command);
        let own_recipe = if self.file.is_edited {
            self.file.recipe.as_ref()
        } else {
            None
        };
        if own_recipe.is_none() && self.how.repo_setup.is_none() && !self.is_shallow {
            return Digest::of_json(&commit);
        }
        Digest::of_json(&(commit, own_recipe, &self.how.repo_setup, self.is_shallow))
    }

    fn is_free(&self, options: &RunOptions) -> bool {
        self.how.is_free(options)
    }

    /// Up to `count` tasks. No model is asked about one that is not valid.
    pub async fn tasks(
        &self,
        stages: &mut StageRunner<'_>,
        options: &RunOptions,
        count: usize,
        record: &mut Generation,
    ) -> Result<RepoTasks, Error> {
        let bundles = &stages.runner.bundles;
        let files = self.history.files(self.history.head(), bundles)?;
        let head = Checkout::new(&files, bundles).map_err(anyhow::Error::from)?;
        let client = &stages.runner.client;
        if self.is_shallow {
            client.note(
                "the clone is shallow; `git fetch --unshallow` gives more commits to make tasks of",
            );
        }
        if head.files.has(".gitmodules") {
            client.note(
                "the repository's submodules are left out, so tests that need them will fail",
            );
        }
        let named = self.file.recipe.as_ref().map(|recipe| recipe.language);
        let Some(language) = named.or_else(|| Ecosystem::of_repository(&head.files)) else {
            let cause = "it has no tests in Python, JavaScript, TypeScript, Go or Rust";
            record.obstacle = Some(cause.to_owned());
            return Ok(RepoTasks::default());
        };
        let search = Search {
            batches: stages.runner,
            repository: self,
            head: &head,
            options,
        };
        let environment = search.find(language).await?;
        record.test_command = Some(environment.recipe.test.clone());

        let mut collector = Collector {
            repository: self,
            head: &head,
            environment: &environment,
            rejections: Vec::new(),
            stages,
            options,
        };
        let found = collector.collect(count).await?;
        record.common_reasons = common_reasons(&collector.rejections);
        let mut tasks = RepoTasks::default();
        if self.is_free(options) {
            tasks.free = found.into_iter().map(|found| found.candidate).collect();
        } else {
            tasks = collector.describe(found).await?;
        }
        if stages.records.is_empty() {
            record.obstacle = Some(format!(
                "none of its last {DEPTH} commits changes a test and a little code, and no bug could be planted"
            ));
        }
        if self.setup_of(&environment.recipe, &head).is_some() {
            tasks.shared = head.files.under(SETUP_FILES);
        }
        Ok(tasks)
    }
}
