//! Runs a repository's tests in its environment, and keeps each finding.
//!
//! A flaky test could give another finding next time, and so send a resumed generation another way.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::anyhow;
use skilltrial_bundle::Tree;
use skilltrial_client::{
    Error, RunOptions,
    internal::{TestRun, TestRuns, full_image_name, run_tests, write_json},
};
use skilltrial_domain::{Digest, Grader, Problem, SetupScript, Task, Tests};

use super::{change::Checkout, recipe::Recipe};
use crate::batches::BatchRunner;

pub(super) struct TestRunner<'a> {
    pub batches: &'a BatchRunner,
    pub options: &'a RunOptions,
    pub recipe: &'a Recipe,
    pub setup: Option<SetupScript>,
}

impl TestRunner<'_> {
    /// One that runs `command` in `base`, with `hidden` at hand.
    pub fn task(
        &self,
        base: Option<&Checkout>,
        hidden: &Tree,
        command: String,
        timeout_sec: u64,
    ) -> anyhow::Result<Task> {
        Ok(Task {
            image: self.recipe.image.as_deref().map(full_image_name),
            setup: self.setup.clone(),
            messages: vec![String::new()],
            workspace: base.map(|base| base.digest.clone()),
            hidden: Some(self.batches.bundles.put_tree(hidden)?),
            graders: vec![Grader::default()],
            tests: Some(Tests {
                command,
                timeout_sec,
                ..Tests::default()
            }),
            ..Task::default()
        })
    }

    /// The `rounds` runs of each task, in their order. Equal tasks are run once.
    pub async fn run(
        &self,
        title: &str,
        tasks: Vec<Task>,
        rounds: u32,
    ) -> Result<Vec<Vec<TestRun>>, Error> {
        let mut ids = Vec::new();
        let mut due = BTreeMap::new();
        for task in tasks {
            let id = Digest::of_json(&(&task, rounds)).short().to_owned();
            if !self.path_of(&id).exists() {
                due.insert(
                    id.clone(),
                    Task {
                        id: id.clone(),
                        ..task
                    },
                );
            }
            ids.push(id);
        }
        if !due.is_empty() {
            let found = self
                .run_afresh(title, due.into_values().collect(), rounds)
                .await?;
            if let Some(cause) = found.unfit.values().next() {
                return Err(anyhow!("the repository's image is gone, and {cause}").into());
            }
            for (id, runs) in found.by_task {
                let path = self.path_of(&id);
                write_json(&path, &runs).map_err(|error| Problem::unwritable(&path, error))?;
            }
        }
        ids.iter().map(|id| self.read(id)).collect()
    }

    pub async fn run_afresh(
        &self,
        title: &str,
        tasks: Vec<Task>,
        rounds: u32,
    ) -> Result<TestRuns, Error> {
        let client = self
            .batches
            .client_with_title(&format!("{title}, for free"));
        run_tests(&client, self.options, &self.batches.bundles, tasks, rounds).await
    }

    fn path_of(&self, id: &str) -> PathBuf {
        self.batches.folder.join(format!("tested/{id}.json"))
    }

    fn read(&self, id: &str) -> Result<Vec<TestRun>, Error> {
        let path = self.path_of(id);
        let runs = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        Ok(runs.map_err(|error| Problem::at(&path, error, "remove it"))?)
    }
}
