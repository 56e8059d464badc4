//! Reads the files that a run's rows name.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use skilltrial_domain::Transcript;
use skilltrial_report::{Row, TrialView};

use crate::store::layout::{JUDGE_AUDIT, TRANSCRIPTS};

/// Four times what a worker keeps of a transcript.
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Trial {
    skill: String,
    task: String,
    trial: u32,
}

pub(crate) struct TrialFiles {
    /// Unset if the folder is missing, or is a link.
    transcripts: Option<PathBuf>,
    audit: Option<File>,
    /// The start and length of each trial's lines in the audit.
    questions: HashMap<Trial, Vec<(u64, usize)>>,
}

impl TrialFiles {
    pub fn of(folder: &Path) -> Self {
        let transcripts = folder.join(TRANSCRIPTS);
        let is_folder = transcripts
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir());
        let path = folder.join(JUDGE_AUDIT);
        let is_plain = path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file());
        let audit = if is_plain {
            File::open(path).ok()
        } else {
            None
        };
        let mut questions = HashMap::<_, Vec<_>>::new();
        let mut start = 0;
        for line in audit
            .iter()
            .flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok))
        {
            if let Ok(trial) = serde_json::from_slice(&line) {
                questions
                    .entry(trial)
                    .or_default()
                    .push((start, line.len()));
            }
            start += line.len() as u64 + 1;
        }
        Self {
            transcripts: is_folder.then_some(transcripts),
            audit,
            questions,
        }
    }

    pub fn view(&self, row: &Row) -> TrialView {
        TrialView::of(row, self.questions_on(row), |name| self.text(name))
    }

    pub fn steps_of(&self, row: &Row) -> Option<Transcript> {
        serde_json::from_str(&self.text(row.steps.as_deref()?)?).ok()
    }

    fn text(&self, name: &str) -> Option<String> {
        let bytes = fs::read(self.path(name)?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Results come from strangers too, and their pages get published. So a name must lead to a
    /// plain file among the transcripts, and never to a key or to `state/`.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let name = Path::new(name);
        if !name.parent()?.ends_with(TRANSCRIPTS) {
            return None;
        }
        let path = self.transcripts.as_ref()?.join(name.file_name()?);
        let is_plain = path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES);
        is_plain.then_some(path)
    }

    /// Each question to the judge, with its votes.
    pub fn questions_on(&self, row: &Row) -> Vec<Value> {
        let Some(audit) = &self.audit else {
            return Vec::new();
        };
        let trial = Trial {
            skill: row.skill.clone(),
            task: row.task.clone(),
            trial: row.trial,
        };

        self.questions
            .get(&trial)
            .into_iter()
            .flatten()
            .filter_map(|&(start, length)| read_json_at(audit, start, length))
            .collect()
    }
}

fn read_json_at(file: &File, start: u64, length: usize) -> Option<Value> {
    let mut line = vec![0; length];
    file.read_exact_at(&mut line, start).ok()?;
    serde_json::from_slice(&line).ok()
}
