//! What the judge is shown for each grader that it decides.

use std::io;

use skilltrial_domain::{Check, Grader, Target, Transcript};
use skilltrial_llm::judge::ProducedFile;

use super::{Finding, Subject, blind, documents, judge::JudgeSession, produced, rules};

/// What several graders of one trial share.
#[derive(Default)]
pub(super) struct JudgeInputs {
    transcript: Transcript,
    files: Vec<ProducedFile>,
}

impl JudgeInputs {
    pub async fn gather(subject: &Subject<'_>, graders: &[&Grader]) -> io::Result<Self> {
        let Subject {
            job,
            work,
            transcript,
            ..
        } = *subject;
        let targets: Vec<_> = graders
            .iter()
            .filter_map(|grader| focus_of(&grader.check))
            .collect();
        let mut inputs = Self::default();
        if !targets.is_empty() {
            inputs.transcript = blind::without_installation(job, transcript, &work.graded)?;
        }
        if targets.into_iter().any(comes_with_files) {
            inputs.files =
                produced::files(&job.workspace, &job.without_secrets(&work.changes)).await?;
        }
        Ok(inputs)
    }

    /// The judge's finding, or why it has none.
    pub async fn ask(
        &self,
        judge: &mut JudgeSession<'_>,
        subject: &Subject<'_>,
        grader: &Grader,
    ) -> Result<Finding, String> {
        let (criteria, reference) = match &grader.check {
            Check::Baseline {
                criteria,
                reference,
            } => (criteria, Some(reference)),
            Check::Llm { criteria, .. } => (criteria, None),
            _ => return Err("no judge decides its type".to_owned()),
        };
        let focus = focus_of(&grader.check).unwrap_or(&Target::Trace);
        let work = if let Target::File(path) = focus
            && let Some(content) = subject.work.graded.content(path)
        {
            let path = path.clone();
            let content = content.clone();
            let converting =
                tokio::task::spawn_blocking(move || documents::text_of(&path, &content));
            let text = converting.await.map_err(io::Error::other).flatten();
            subject
                .job
                .conceal(text.map_err(|error| error.to_string())?)
        } else {
            let blinded = Subject {
                transcript: &self.transcript,
                ..*subject
            };
            match rules::read(&blinded, focus)? {
                Ok(work) => work,
                Err(finding) => return Ok(finding),
            }
        };
        let files = if comes_with_files(focus) {
            &self.files[..]
        } else {
            &[]
        };
        let vote = judge
            .grade(&grader.name, criteria, reference, &work, files)
            .await?;
        Ok(Finding::new(vote.answers == [true], vote.evidence))
    }
}

fn focus_of(check: &Check) -> Option<&Target> {
    match check {
        // An agent's raw output lists the skills and plugins that it has.
        Check::Llm {
            focus: Target::RawTrace,
            ..
        }
        | Check::Baseline { .. } => Some(&Target::Trace),
        Check::Llm { focus, .. } => Some(focus),
        _ => None,
    }
}

/// A grader that asks about one reply or one file gets only that.
fn comes_with_files(focus: &Target) -> bool {
    matches!(focus, Target::Trace | Target::Files | Target::FileList)
}
