//! The rows of the run that a browser is looking at.

use std::io::Read;

use anyhow::Context;
use skilltrial_domain::{Digest, EvidenceFiles, RunSpec, RunStatus, TrialResult};
use skilltrial_report::{Live, Meta, ReportPage, Row, TrialView, evidence_part};

use crate::{blobs::Blobs, service::Service, store::Store, stored_spec};

/// A coordinator holds no run in memory but this one, so its size is bounded.
const MAX_TRIALS: u64 = 20_000;

const RESULTS_PER_READ: u64 = 256;

pub(super) struct Watched {
    status: RunStatus,
    spec: RunSpec,
    meta: Meta,
    rows: Vec<Row>,
    /// Those of each row.
    files: Vec<EvidenceFiles>,
}

impl Watched {
    /// Reads only the results that `earlier` lacks, if it is of the same run.
    pub fn up_to_date(
        earlier: Option<Self>,
        run: RunStatus,
        service: &Service,
    ) -> anyhow::Result<Self> {
        let mut watched = match earlier.filter(|earlier| is_same_revision(&earlier.status, &run)) {
            Some(earlier) => Self {
                status: run,
                ..earlier
            },
            None => {
                let spec = stored_spec(
                    &service.blobs.loose,
                    run.spec.as_ref().context("it has no spec")?,
                )?;
                Self {
                    meta: Meta::of(&spec),
                    status: run,
                    spec,
                    rows: Vec::new(),
                    files: Vec::new(),
                }
            }
        };
        let Self {
            status: RunStatus { id, progress, .. },
            spec,
            meta,
            rows,
            files,
        } = &mut watched;
        meta.note_progress(progress);
        if let Some(platform) = &progress.platform {
            meta.note_platform(spec, platform);
        }
        let store = Store::reader(&service.blobs.store_file)?;
        while progress.finished <= MAX_TRIALS && (rows.len() as u64) < progress.finished {
            let count = RESULTS_PER_READ.min(progress.finished - rows.len() as u64);
            let documents = store.results(id, rows.len() as u64, count)?;
            anyhow::ensure!(
                !documents.is_empty(),
                "the run has just been resumed or removed"
            );
            for document in documents {
                let result: TrialResult = serde_json::from_str(&document)?;
                meta.observe(spec, &result);
                rows.push(Row::new(spec, &result).context("a result is of another run")?);
                files.push(result.evidence.files);
            }
        }
        Ok(watched)
    }

    pub fn page(&self, live: Live) -> ReportPage {
        let rows = (self.status.progress.finished <= MAX_TRIALS).then_some(&self.rows[..]);
        ReportPage::live(&self.status, live, &self.meta, rows)
    }

    /// `None` for a part that a resume has renumbered.
    pub fn evidence(&self, part: &str, blobs: &Blobs) -> Option<String> {
        let index: usize = part
            .strip_prefix(&format!("{}-", self.status.progress.revision))?
            .parse()
            .ok()?;
        let mut row = self.rows.get(index)?.clone();
        let files = &self.files[index];
        row.steps = name_of(&files.steps);
        row.transcript = name_of(&files.transcript);
        row.diff = name_of(&files.diff);
        row.test_output = name_of(&files.test_output);
        let audit = name_of(&files.judge_audit)
            .and_then(|name| read_text(blobs, &name))
            .unwrap_or_default();
        let judge = audit
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let view = TrialView::of(&row, judge, |name| read_text(blobs, name));
        Some(evidence_part(&view))
    }
}

fn is_same_revision(a: &RunStatus, b: &RunStatus) -> bool {
    a.spec == b.spec
        && a.progress.started_ms == b.progress.started_ms
        && a.progress.revision == b.progress.revision
}

fn name_of(blob: &Option<Digest>) -> Option<String> {
    blob.as_ref().map(Digest::to_string)
}

fn read_text(blobs: &Blobs, name: &str) -> Option<String> {
    let digest = Digest::try_from(name.to_owned()).ok()?;
    let mut bytes = Vec::new();
    blobs.read(&digest).ok()?.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
