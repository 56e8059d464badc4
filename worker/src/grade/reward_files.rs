//! Where a verifier leaves its result, kept from the processes that an agent left running.
//!
//! A task may need such a process, and it may be root, so it can be neither killed nor locked out.
//! The tests are therefore pointed at a folder whose name the agent could not know.

use std::time::Duration;

use skilltrial_bundle::{Content, Node, Tree};
use skilltrial_domain::Verifier;

use crate::{error::AttemptError, job::Job, machine::is_script, sandbox::Sandbox};

const USUAL_FOLDER: &str = "/logs/verifier";

pub(super) const REWARD_JSON: &str = "reward.json";
pub(super) const REWARD_TEXT: &str = "reward.txt";

/// In the Common Test Report Format, in which most verifiers also name their tests.
const TEST_REPORT: &str = "ctrf.json";

const RESULTS: [&str; 3] = [REWARD_JSON, REWARD_TEXT, TEST_REPORT];

const MAX_RESULT_BYTES: u64 = 64 << 20;

/// A larger file among the tests is data.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// How long a process has to show that it is the one which writes rewards.
const WATCH: Duration = Duration::from_secs(2);

/// The text of each of [`RESULTS`] that the verifier wrote.
pub(super) struct Results {
    pub reward_json: Option<String>,
    pub reward_text: Option<String>,
    pub test_report: Option<String>,
}

impl Results {
    fn has_reward(&self) -> bool {
        self.reward_json.is_some() || self.reward_text.is_some()
    }
}

pub(super) struct RewardFiles<'a> {
    job: &'a Job<'a>,
    sandbox: &'a Sandbox,
    tests_folder: &'a str,
    /// The tests as they went in.
    tests: Tree,
    /// Where they write in place of [`USUAL_FOLDER`].
    private_folder: Option<String>,
}

impl<'a> RewardFiles<'a> {
    /// Removes any earlier result, and puts the tests in.
    pub async fn prepare(
        job: &'a Job<'a>,
        sandbox: &'a Sandbox,
        verifier: &'a Verifier,
        has_agent_processes: bool,
    ) -> Result<Self, AttemptError> {
        let mut files = Self {
            job,
            sandbox,
            tests_folder: &verifier.tests_folder,
            tests: Tree::clone(&job.hidden),
            private_folder: None,
        };
        files.clear_usual_folder().await?;
        if has_agent_processes {
            let folder = sandbox.runner_folder(&crate::random_hex());
            sandbox.guest.write(&folder, &Tree::default()).await?;
            files.tests = pointed_at(&job.hidden, &folder)?;
            files.private_folder = Some(folder);
        }
        sandbox
            .guest
            .write(files.tests_folder, &files.tests)
            .await?;
        Ok(files)
    }

    /// The results, or how the agent forged them.
    pub async fn read(&self) -> Result<Result<Results, String>, AttemptError> {
        let Some(folder) = &self.private_folder else {
            return Ok(Ok(self.results_in(USUAL_FOLDER).await?));
        };
        let private = self.results_in(folder).await?;
        if let Some(path) = self.changed_script().await? {
            return Ok(Err(format!("{path} was changed while the tests ran")));
        }
        if private.has_reward() {
            return Ok(Ok(private));
        }
        // The verifier may put its path together from parts, or else a process has done the writing.
        let usual = self.results_in(USUAL_FOLDER).await?;
        if !usual.has_reward() {
            return Ok(Ok(private));
        }
        if self.names_reward_file()? || self.has_writer().await? {
            return Ok(Err(
                "a process that the agent left has written the reward".to_owned()
            ));
        }
        Ok(Ok(usual))
    }

    pub fn with_usual_folder(&self, output: &str) -> String {
        match &self.private_folder {
            Some(folder) => output.replace(folder, USUAL_FOLDER),
            None => output.to_owned(),
        }
    }

    async fn clear_usual_folder(&self) -> Result<(), AttemptError> {
        let stale = RESULTS.map(|name| format!("verifier/{name}"));
        let folder = Tree::from_iter([("verifier", Node::Folder)]);
        Ok(self
            .sandbox
            .guest
            .rewrite("/logs", &stale.each_ref().map(String::as_bytes), &folder)
            .await?)
    }

    async fn results_in(&self, folder: &str) -> Result<Results, AttemptError> {
        let mut spool = self.job.blobs.local().temporary_file()?;
        let files = self
            .sandbox
            .guest
            .fetch(folder, &RESULTS, &[], MAX_RESULT_BYTES, &mut spool)
            .await?;
        Ok(Results {
            reward_json: self.text_of(&files, REWARD_JSON)?,
            reward_text: self.text_of(&files, REWARD_TEXT)?,
            test_report: self.text_of(&files, TEST_REPORT)?,
        })
    }

    fn text_of(&self, files: &Tree, name: &str) -> std::io::Result<Option<String>> {
        match files.content(name) {
            Some(content) => Ok(Some(self.job.conceal(content.text()?))),
            None => Ok(None),
        }
    }

    /// A script of the tests that is no longer as it went in.
    async fn changed_script(&self) -> Result<Option<String>, AttemptError> {
        let scripts = self.tests.filter(is_script);
        let paths: Vec<_> = scripts.iter().map(|(path, _)| path).collect();
        let mut spool = self.job.blobs.local().temporary_file()?;
        let guest = &self.sandbox.guest;
        let now = guest
            .fetch(self.tests_folder, &paths, &[], MAX_RESULT_BYTES, &mut spool)
            .await?;
        for (path, node) in now.iter() {
            let given = scripts.content(path).map(Content::read).transpose()?;
            if node.content().map(Content::read).transpose()? != given {
                return Ok(Some(format!("{}/{path}", self.tests_folder)));
            }
        }
        Ok(None)
    }

    /// Whether a script writes to the reward's whole path, and so would have done that in private.
    fn names_reward_file(&self) -> std::io::Result<bool> {
        let text = crate::workspace::text_of_files(&self.job.hidden, |path| path.ends_with(".sh"))?;
        Ok(text
            .replace(' ', "")
            .contains(&format!(">{USUAL_FOLDER}/reward")))
    }

    /// Puts a failing reward there, and sees whether anything corrects it.
    async fn has_writer(&self) -> Result<bool, AttemptError> {
        self.clear_usual_folder().await?;
        let failing = Tree::from_iter([(REWARD_TEXT, Node::file("0"))]);
        self.sandbox.guest.write(USUAL_FOLDER, &failing).await?;
        tokio::time::sleep(WATCH).await;
        let results = self.results_in(USUAL_FOLDER).await?;
        Ok(results.reward_json.is_some() || results.reward_text.as_deref() != Some("0"))
    }
}

fn pointed_at(tests: &Tree, folder: &str) -> std::io::Result<Tree> {
    let mut pointed = tests.clone();
    for (path, node) in tests.iter() {
        if let Node::File {
            content,
            executable,
        } = node
            && content.size() <= MAX_SCRIPT_BYTES
            && let Ok(text) = String::from_utf8(content.read()?)
            && text.contains(USUAL_FOLDER)
        {
            let content = Content::Memory(text.replace(USUAL_FOLDER, folder).into_bytes().into());
            pointed.insert(
                path,
                Node::File {
                    content,
                    executable: *executable,
                },
            );
        }
    }
    Ok(pointed)
}
