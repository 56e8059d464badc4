//! Every write to the store.

use rusqlite::{Params, Transaction, params};
use skilltrial_domain::{Digest, Evidence, Progress, TrialId, TrialResult, Usd};
use skilltrial_proto::{to_document, v1::Attempt};

use super::{FAULTS_TO_RETRY, Place, Standing, THE_ATTEMPT};
use crate::{
    now_ms,
    packs::PackId,
    schedule::{LeaseBudget, Settled, WorkerId},
};

/// Something to remember.
pub(crate) enum Change {
    Submitted {
        run_id: String,
        spec: Digest,
        is_check: bool,
    },
    /// The run has a larger spec from now on.
    Grown {
        run_id: String,
        spec: Digest,
    },
    /// An attempt that another run made. With no position, its trial is tried again.
    Reused {
        run_id: String,
        record: Box<TrialResult>,
        position: Option<u64>,
    },
    Standing {
        run_id: String,
        standing: Standing,
    },
    Leased {
        attempt: Attempt,
        worker: WorkerId,
        lease_budget: LeaseBudget,
    },
    /// Its worker has reported, so it is not lost, whatever it was.
    Spent {
        attempt: Attempt,
        lease_budget: LeaseBudget,
    },
    Settled {
        run_id: String,
        settled: Box<Settled>,
    },
    Ended {
        run_id: String,
        progress: Box<Progress>,
    },
    /// The run is to go on, and the faults among its results are results no longer.
    Reopened {
        run_id: String,
    },
    /// A fault that was taken back is its trial's result again.
    Restored {
        attempt: Attempt,
        position: u64,
    },
    Removed {
        run_id: String,
    },
    /// Evidence for a run that can't take it now.
    Parked {
        attempt: Attempt,
        evidence: Box<Evidence>,
    },
    /// The last progress of a run that has ended has changed after all.
    Amended {
        run_id: String,
        progress: Box<Progress>,
    },
    /// A blob is in a pack. Its newest place counts, so that a common blob keeps no old pack alive.
    Packed {
        digest: Digest,
        place: Place,
    },
    PacksRemoved(Vec<PackId>),
}

impl Change {
    pub(super) fn apply(&self, store: &Transaction) -> rusqlite::Result<usize> {
        match self {
            Self::Submitted {
                run_id,
                spec,
                is_check,
            } => execute(
                store,
                "INSERT INTO runs (id, spec, is_check, submitted_ms) VALUES (?, ?, ?, ?)",
                params![run_id, spec.as_str(), is_check, now_ms()],
            ),
            Self::Grown { run_id, spec } => execute(
                store,
                "UPDATE runs SET spec = ? WHERE id = ?",
                [spec.as_str(), run_id],
            ),
            Self::Reused {
                run_id,
                record,
                position,
            } => {
                let TrialId { round, task, arm } = record.trial;
                let document = to_document(record);
                execute(
                    store,
                    "INSERT INTO attempts (run, round, task, arm, number, worker, record, position)
                     VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    params![
                        run_id,
                        round,
                        task,
                        arm,
                        record.attempt,
                        record.worker,
                        document,
                        position
                    ],
                )
            }
            Self::Standing { run_id, standing } => execute(
                store,
                "UPDATE runs SET standing = ? WHERE id = ?",
                [&to_document(standing), run_id],
            ),
            Self::Leased {
                attempt,
                worker,
                lease_budget,
            } => {
                let Attempt {
                    run_id,
                    round,
                    task,
                    arm,
                    number,
                } = attempt;
                let WorkerId { name, key } = worker;
                let granted = amount(lease_budget.granted);
                execute(
                    store,
                    "INSERT INTO attempts (run, round, task, arm, number, worker, worker_key, granted)
                     VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    params![run_id, round, task, arm, number, name, key, granted],
                )
            }
            Self::Spent {
                attempt,
                lease_budget,
            } => {
                let Attempt {
                    run_id,
                    round,
                    task,
                    arm,
                    number,
                } = attempt;

                let spent = amount(lease_budget.spent);
                let granted = amount(lease_budget.granted);
                execute(
                    store,
                    &format!(
                        "UPDATE attempts SET spent = ?6, granted = ?7, is_lost = 0 WHERE {THE_ATTEMPT}"
                    ),
                    params![run_id, round, task, arm, number, spent, granted],
                )
            }
            Self::Settled { run_id, settled } => {
                let Settled {
                    record,
                    position,
                    lease_budget,
                    is_lost,
                    ..
                } = &**settled;
                let TrialResult {
                    trial: TrialId { round, task, arm },
                    attempt,
                    ..
                } = record;
                let record = to_document(record);
                let spent = amount(lease_budget.spent);
                execute(
                    store,
                    &format!(
                        "UPDATE attempts SET record = ?6, position = ?7, spent = ?8, is_lost = ?9,
                         parked = NULL WHERE {THE_ATTEMPT}"
                    ),
                    params![
                        run_id, round, task, arm, attempt, record, position, spent, is_lost
                    ],
                )
            }
            Self::Ended { run_id, progress } => execute(
                store,
                "UPDATE runs SET ended = ?, ended_ms = ? WHERE id = ?",
                params![to_document(progress), now_ms(), run_id],
            ),
            Self::Reopened { run_id } => reopen(store, run_id),
            Self::Restored { attempt, position } => {
                let Attempt {
                    run_id,
                    round,
                    task,
                    arm,
                    number,
                } = attempt;
                execute(
                    store,
                    &format!("UPDATE attempts SET position = ?6 WHERE {THE_ATTEMPT}"),
                    params![run_id, round, task, arm, number, position],
                )
            }
            Self::Removed { run_id } => {
                execute(store, "DELETE FROM attempts WHERE run = ?", [run_id])?;
                execute(store, "DELETE FROM runs WHERE id = ?", [run_id])
            }
            Self::Parked { attempt, evidence } => execute(
                store,
                &format!("UPDATE attempts SET parked = ?6 WHERE {THE_ATTEMPT}"),
                params![
                    attempt.run_id,
                    attempt.round,
                    attempt.task,
                    attempt.arm,
                    attempt.number,
                    to_document(evidence)
                ],
            ),
            Self::Amended { run_id, progress } => execute(
                store,
                "UPDATE runs SET ended = ? WHERE id = ?",
                [&to_document(progress), run_id],
            ),
            Self::Packed { digest, place } => {
                let Place { frame, start, size } = place;
                execute(
                    store,
                    "INSERT OR REPLACE INTO packed VALUES (?, ?, ?, ?, ?, ?)",
                    params![
                        digest.as_str(),
                        frame.pack.0,
                        frame.start,
                        frame.size,
                        start,
                        size
                    ],
                )
            }
            Self::PacksRemoved(packs) => execute(
                store,
                "DELETE FROM packed WHERE pack IN (SELECT value FROM json_each(?))",
                [to_document(&Vec::from_iter(
                    packs.iter().map(|pack| pack.0),
                ))],
            ),
        }
    }
}

fn reopen(store: &Transaction, run_id: &str) -> rusqlite::Result<usize> {
    let take_back =
        format!("UPDATE attempts SET position = NULL, is_taken_back = 1 WHERE {FAULTS_TO_RETRY}");
    let taken_back = execute(store, &take_back, [run_id])?;
    if taken_back > 0 {
        let mut query = store.prepare(
            "SELECT rowid FROM attempts WHERE run = ? AND position IS NOT NULL ORDER BY position",
        )?;
        let kept: Vec<i64> = query
            .query_map([run_id], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        for (position, row) in (1..).zip(kept) {
            execute(
                store,
                "UPDATE attempts SET position = ? WHERE rowid = ?",
                [position, row],
            )?;
        }
    }
    execute(
        store,
        "UPDATE runs SET ended = NULL, revision = revision + ? WHERE id = ?",
        params![taken_back > 0, run_id],
    )
}

fn execute(store: &Transaction, statement: &str, values: impl Params) -> rusqlite::Result<usize> {
    store.prepare_cached(statement)?.execute(values)
}

/// A number that SQLite refuses would let one worker's report stop the coordinator.
fn amount(usd: Usd) -> i64 {
    i64::try_from(usd.0).unwrap_or(i64::MAX)
}
