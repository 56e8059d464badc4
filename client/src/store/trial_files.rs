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
use skilltrial_report::{Row, TrialView};

use crate::store::run_folder::{JUDGE_AUDIT, TRANSCRIPTS};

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
        let is_folder = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_dir());
        let transcripts = Some(folder.join(TRANSCRIPTS)).filter(is_folder);
        let path = folder.join(JUDGE_AUDIT);
        let is_plain = path.symlink_metadata().is_ok_and(|it| it.is_file());
        let audit = is_plain.then(|| File::open(path).ok()).flatten();
        let (mut questions, mut start) = (HashMap::<_, Vec<_>>::new(), 0);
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
            transcripts,
            audit,
            questions,
        }
    }

    pub fn view(&self, row: &Row) -> TrialView {
        let read = |name: &str| {
            Some(String::from_utf8_lossy(&fs::read(self.path(name)?).ok()?).into_owned())
        };
        TrialView::of(row, self.questions_on(row), read)
    }

    /// Results come from strangers too, and their pages get published. So a name must lead to a
    /// plain file among the transcripts, and never to a key or to `state/`.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let name = Path::new(name);
        let is_among_them = name.parent()?.ends_with(TRANSCRIPTS);
        let path = self
            .transcripts
            .as_ref()
            .filter(|_| is_among_them)?
            .join(name.file_name()?);
        let is_plain = path
            .symlink_metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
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
        let read = |&(start, length): &(u64, usize)| {
            let mut line = vec![0; length];
            audit.read_exact_at(&mut line, start).ok()?;
            serde_json::from_slice(&line).ok()
        };
        self.questions
            .get(&trial)
            .into_iter()
            .flatten()
            .filter_map(read)
            .collect()
    }
}
