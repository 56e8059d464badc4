//! Finds a recipe with which the repository's own tests pass. A model may mend one that fails.

use std::{collections::BTreeSet, fs, slice};

use serde::{Deserialize, Serialize};
use serde_json::json;
use skilltrial_bundle::Tree;
use skilltrial_client::{Error, Event, RunOptions, internal::write_json};
use skilltrial_domain::{HIDDEN_FOLDER, Problem, SetupScript};

use super::{
    Repository,
    attempt::{Attempt, best_of},
    change::Checkout,
    layout::Ecosystem,
    recipe::Recipe,
    test_runner::TestRunner,
};
use crate::{
    batches::{BatchRunner, SessionRequest},
    prompt::Prompt,
};

/// A recipe is proved on this many files of tests at most, from all over the repository.
const SAMPLE_FILES: usize = 20;

/// For each of those files.
const PROOF_LIMIT_SEC: u64 = 600;

/// What the tests are taken to need where the image is the user's own.
const ASSUMED_SECONDS: u64 = 30;

pub(in crate::generate) const MOST_MENDS: u32 = 2;

/// A recipe that works.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Environment {
    pub recipe: Recipe,
    /// How long the sample of its tests took.
    pub seconds: u64,
}

pub(super) struct Search<'a> {
    pub batches: &'a mut BatchRunner,
    pub options: &'a RunOptions,
    pub repository: &'a Repository<'a>,
    pub head: &'a Checkout,
}

#[derive(Deserialize)]
struct Mended {
    setup: String,
    test: String,
}

impl Repository<'_> {
    /// What runs in a copy of `head`: the user's `--setup`, and then the recipe's.
    pub(super) fn setup_of(&self, recipe: &Recipe, head: &Checkout) -> Option<SetupScript> {
        Some(SetupScript {
            script: recipe.setup_after(self.how.repo_setup.as_deref())?,
            files: head.digest.clone(),
        })
    }
}

impl Search<'_> {
    /// A generation that goes on keeps the environment that it began with.
    pub async fn find(mut self, language: Ecosystem) -> Result<Environment, Error> {
        let path = self.batches.folder.join("environment.json");
        if let Ok(bytes) = fs::read(&path)
            && let Ok(environment) = serde_json::from_slice(&bytes)
        {
            return Ok(environment);
        }
        let mut candidates = self.candidates(language)?;
        let environment = if self.is_users_own() {
            Environment {
                recipe: candidates.remove(0),
                seconds: ASSUMED_SECONDS,
            }
        } else {
            self.prove(candidates).await?
        };
        write_json(&path, &environment).map_err(|error| Problem::unwritable(&path, error))?;
        Ok(environment)
    }

    /// Whether the tests run in an image or on a machine that the user has made ready.
    fn is_users_own(&self) -> bool {
        let has_image = self.options.image.is_some() && !self.repository.file.is_edited;
        has_image || self.options.has_no_images()
    }

    fn candidates(&self, language: Ecosystem) -> Result<Vec<Recipe>, Problem> {
        let Repository {
            file, history, how, ..
        } = self.repository;
        let mut recipes = Vec::from_iter(file.recipe.clone());
        if !file.is_edited {
            recipes.extend(Recipe::candidates(
                language,
                &self.head.files,
                &history.date()?,
            ));
        }
        let mut distinct = Vec::new();
        for mut recipe in recipes {
            if let Some(command) = &how.test_command {
                recipe.test.clone_from(command);
            }
            if self.options.image.is_some() || self.options.has_no_images() {
                recipe.image = None;
            }
            if self.is_users_own() {
                recipe.setup = None;
            }
            if !distinct.contains(&recipe) {
                distinct.push(recipe);
            }
        }
        Ok(distinct)
    }

    async fn prove(&mut self, candidates: Vec<Recipe>) -> Result<Environment, Error> {
        let file = &self.repository.file;
        let mut attempts = Vec::new();
        for recipe in candidates {
            attempts.push(self.attempt(recipe).await?);
            if attempts.iter().any(Attempt::is_good) {
                break;
            }
        }
        for number in 1..=MOST_MENDS {
            let best = best_of(&attempts);
            if best.is_usable() || file.is_edited || self.repository.is_free(self.options) {
                break;
            }
            let latest = if number == 1 {
                best
            } else {
                &attempts[attempts.len() - 1]
            };
            let Some(mended) = self.mend(latest, number).await? else {
                break;
            };
            attempts.push(self.attempt(mended).await?);
        }
        let best = best_of(&attempts);
        let place = file.path.display();
        let written = file.write(&best.recipe);
        if let Err(problem) = &written {
            self.batches
                .client
                .note(format!("the recipe was not saved: {problem}"));
        }
        if !best.is_usable() {
            let cause = format!("the repository's tests do not run: {}", best.with_output());
            let remedy = format!("fix `setup` or `test` in {place}, and run the command again");
            return Err(Problem::new(cause, remedy).into());
        }
        let result = best.summary();
        let mut note = format!("in the repository's environment, {result}");
        if written.is_ok() {
            note += &format!("; its recipe is in {place}, to edit and commit");
        }
        self.batches.client.note(note);
        Ok(Environment {
            recipe: best.recipe.clone(),
            seconds: best.seconds,
        })
    }

    async fn attempt(&self, recipe: Recipe) -> Result<Attempt, Error> {
        let runner = TestRunner {
            batches: self.batches,
            options: self.options,
            setup: self.repository.setup_of(&recipe, self.head),
            recipe: &recipe,
        };
        let mut tasks = Vec::new();
        for command in sample_commands(&recipe, &self.head.files) {
            let nothing = Tree::default();
            let mut task = runner.task(Some(self.head), &nothing, command, PROOF_LIMIT_SEC)?;
            task.id = format!("repository-{}", tasks.len() + 1);
            tasks.push(task);
        }
        let title = "running the repository's own tests";
        let found = runner.run_afresh(title, tasks, 1).await?;
        let attempt = Attempt::new(recipe, found);
        let step = format!("with this recipe, {}", attempt.summary());
        self.batches.client.tell(Event::Step(&step));
        Ok(attempt)
    }

    /// `None` if the model gives no usable answer.
    async fn mend(&mut self, failed: &Attempt, number: u32) -> Result<Option<Recipe>, Error> {
        let material = json!({
            "setup": failed.recipe.setup,
            "test": failed.recipe.test,
            "failure": failed.with_output(),
        });
        let prompt = Prompt::named("repo/environment", material);
        let request = SessionRequest::new("environment", prompt, self.head.files.under("repo"));
        let label = format!("environment-{number}");
        let title = "mending the repository's set-up";
        let read = SessionRequest::read_reply::<Mended>;
        let answer = self.batches.ask_one(&label, title, request, read).await?;
        Ok(answer.ok().map(|mended| Recipe {
            setup: Some(mended.setup).filter(|setup| !setup.trim().is_empty()),
            test: self
                .repository
                .how
                .test_command
                .clone()
                .unwrap_or(mended.test),
            ..failed.recipe.clone()
        }))
    }
}

/// One for each file of the sample, so that they run side by side, and one that hangs spoils no other.
fn sample_commands(recipe: &Recipe, files: &Tree) -> BTreeSet<String> {
    let mut tests = recipe.language.tests_in(files);
    if tests.is_empty() {
        // A Rust project may have all of its tests among its code.
        tests.push("");
    }
    let step = tests.len().div_ceil(SAMPLE_FILES);
    let mut commands = BTreeSet::new();
    for test in tests.into_iter().step_by(step).map(str::to_owned) {
        let command = recipe.command(slice::from_ref(&test), &Tree::default());
        commands.insert(format!("mkdir -p {HIDDEN_FOLDER} && {command}"));
    }
    commands
}
