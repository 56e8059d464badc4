//! Reads the files that a run's rows name.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader},
    os::{fd::OwnedFd, unix::fs::FileExt},
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags, open, openat};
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
    transcripts: Option<(PathBuf, OwnedFd)>,
    audit: Option<File>,
    /// The start and length of each trial's lines in the audit.
    questions: HashMap<Trial, Vec<(u64, usize)>>,
}

impl TrialFiles {
    pub fn of(folder: &Path) -> Self {
        let transcripts = folder.join(TRANSCRIPTS);
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = open(&transcripts, flags, Mode::empty()).ok();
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
            transcripts: opened.map(|opened| (transcripts, opened)),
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
        let (file, size) = self.open(name)?;
        let mut bytes = vec![0; size];
        file.read_exact_at(&mut bytes, 0).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Where the file of that name is, if it may be read.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.open(name)?;
        let (folder, _) = self.transcripts.as_ref()?;
        Some(folder.join(Path::new(name).file_name()?))
    }

    /// Results come from strangers too, and their pages get published. So a name must lead to a
    /// plain file among the transcripts, and never to a key or to `state/`. Also returns its size.
    fn open(&self, name: &str) -> Option<(File, usize)> {
        let name = Path::new(name);
        if !name.parent()?.ends_with(TRANSCRIPTS) {
            return None;
        }
        let (_, folder) = self.transcripts.as_ref()?;
        // A named pipe must not make us wait for a writer.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(folder, name.file_name()?, flags, Mode::empty()).ok()?);
        let metadata = file.metadata().ok()?;
        let is_plain = metadata.is_file() && metadata.len() <= MAX_FILE_BYTES;
        is_plain.then_some((file, metadata.len() as usize))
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
