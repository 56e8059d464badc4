//! The durable record of runs and attempts, in SQLite.

mod blobs;
mod changes;

use std::path::Path;

pub(crate) use blobs::Place;
pub(crate) use changes::Change;
use rusqlite::{Connection, OpenFlags, Row, params};
use rusqlite_migration::{M, Migrations};
use serde::{Deserialize, Serialize};
use skilltrial_domain::{Digest, Ending, Evidence, Platform, Progress, TrialId, Usd};
use skilltrial_proto::v1::Attempt;

use crate::schedule::{LeaseBudget, StoredAttempt, WorkerId};

/// Never edit a migration that has been released; add another.
const MIGRATIONS: &[M] = &[
    M::up(include_str!("../../migrations/1.sql")),
    M::up(include_str!("../../migrations/2.sql")),
    M::up(include_str!("../../migrations/3.sql")),
];

/// An ungraded trial is not among them: its agent has had its chance, and its evidence can be graded
/// again.
const FAULTS_TO_RETRY: &str =
    "run = ? AND position IS NOT NULL AND record ->> '$.evidence.outcome.fault.kind' != 'ungraded'";

const ATTEMPT_COLUMNS: &str =
    "round, task, arm, number, worker, worker_key, spent, granted, record,
    position IS NOT NULL, is_lost, is_taken_back";

const THE_ATTEMPT: &str = "run = ?1 AND round = ?2 AND task = ?3 AND arm = ?4 AND number = ?5";

/// What has become of a run, where its spec and attempts do not show it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Standing {
    pub stopping: Option<Ending>,
    /// Unset: the spec's, unless it `has_no_cap`.
    pub cap: Option<Usd>,
    pub has_no_cap: bool,
    pub platform: Option<Platform>,
}

pub(crate) struct StoredRun {
    pub id: String,
    pub spec: Digest,
    pub ended: Option<Progress>,
    pub standing: Standing,
    pub revision: u32,
    pub submitted_ms: u64,
}

pub(crate) struct Store(Connection);

impl Store {
    /// A store from a later release is refused, and left as it is.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut connection = Connection::open(path)?;
        let version: usize =
            connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        anyhow::ensure!(
            version <= MIGRATIONS.len(),
            "a later release of skilltrial wrote it"
        );
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        Ok(Self(connection))
    }

    /// A second connection, for long reads that must not hold the first up.
    pub fn reader(path: &Path) -> rusqlite::Result<Self> {
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map(Self)
    }

    /// Stores all of the changes, or none.
    pub fn commit(&mut self, changes: &[Change]) -> rusqlite::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let transaction = self.0.transaction()?;
        for change in changes {
            change.apply(&transaction)?;
        }
        transaction.commit()
    }

    pub fn run(&self, run_id: &str) -> anyhow::Result<Option<StoredRun>> {
        Ok(self.runs("id = ?", [run_id])?.pop())
    }

    /// Their ids, which can be read even of a damaged one.
    pub fn unended_runs(&self) -> rusqlite::Result<Vec<String>> {
        let mut query = self
            .0
            .prepare("SELECT id FROM runs WHERE ended IS NULL ORDER BY rowid")?;
        query.query_map([], |row| row.get(0))?.collect()
    }

    /// What a run's columns alone tell of its progress.
    pub fn bare_progress(&self, run_id: &str) -> rusqlite::Result<Progress> {
        let query =
            "SELECT count(position), total(spent), (SELECT revision FROM runs WHERE id = ?1)
            FROM attempts WHERE run = ?1";
        self.0.query_row(query, [run_id], |row| {
            Ok(Progress {
                finished: row.get(0)?,
                spent: Usd(row.get::<_, f64>(1)? as u64),
                revision: row.get(2)?,
                ..Progress::default()
            })
        })
    }

    pub fn latest_ended_runs(&self, count: u32) -> anyhow::Result<Vec<StoredRun>> {
        self.runs(
            "ended IS NOT NULL AND NOT is_check ORDER BY ended_ms DESC LIMIT ?",
            [count],
        )
    }

    /// The checks that ended before the first time, and the other runs before the second.
    pub fn runs_ended_before(
        &self,
        checks_ms: u64,
        runs_ms: u64,
    ) -> anyhow::Result<Vec<StoredRun>> {
        self.runs(
            "ended IS NOT NULL AND ended_ms < iif(is_check, ?, ?)",
            [checks_ms, runs_ms],
        )
    }

    fn runs(&self, filter: &str, values: impl rusqlite::Params) -> anyhow::Result<Vec<StoredRun>> {
        let mut query = self.0.prepare_cached(&format!(
            "SELECT id, spec, ended, standing, revision, submitted_ms FROM runs WHERE {filter}"
        ))?;
        query.query_and_then(values, read_run)?.collect()
    }

    pub fn has_fault_to_retry(&self, run_id: &str) -> rusqlite::Result<bool> {
        self.0
            .prepare(&format!("SELECT 1 FROM attempts WHERE {FAULTS_TO_RETRY}"))?
            .exists([run_id])
    }

    pub fn results(&self, run_id: &str, skip: u64, count: u64) -> anyhow::Result<Vec<String>> {
        let mut query = self.0.prepare_cached(
            "SELECT record FROM attempts WHERE run = ? AND position > ? ORDER BY position LIMIT ?",
        )?;
        let rows = query.query_map(params![run_id, skip, count], |row| row.get(0))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Hands a run's attempts to `take`, one at a time and in the order that they were leased.
    pub fn attempts(
        &self,
        run_id: &str,
        take: impl FnOnce(&mut dyn Iterator<Item = anyhow::Result<StoredAttempt>>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut query = self.0.prepare_cached(&format!(
            "SELECT {ATTEMPT_COLUMNS} FROM attempts WHERE run = ? ORDER BY rowid"
        ))?;
        take(&mut query.query_and_then([run_id], read_attempt)?)
    }

    pub fn attempt(&self, attempt: &Attempt) -> anyhow::Result<Option<StoredAttempt>> {
        let mut query = self.0.prepare_cached(&format!(
            "SELECT {ATTEMPT_COLUMNS} FROM attempts WHERE {THE_ATTEMPT}"
        ))?;
        let key = params![
            attempt.run_id,
            attempt.round,
            attempt.task,
            attempt.arm,
            attempt.number
        ];
        query.query_and_then(key, read_attempt)?.next().transpose()
    }

    /// The attempts whose evidence came while their run was set aside.
    pub fn parked(&self, run_id: &str) -> anyhow::Result<Vec<(StoredAttempt, Evidence)>> {
        let mut query = self.0.prepare_cached(&format!(
            "SELECT {ATTEMPT_COLUMNS}, parked FROM attempts WHERE run = ? AND parked IS NOT NULL"
        ))?;
        let parked = query.query_and_then([run_id], |row| {
            let evidence = serde_json::from_str(&row.get::<_, String>("parked")?)?;
            Ok((read_attempt(row)?, evidence))
        })?;
        parked.collect()
    }
}

fn read_run(row: &Row) -> anyhow::Result<StoredRun> {
    Ok(StoredRun {
        id: row.get(0)?,
        spec: row.get::<_, String>(1)?.try_into()?,
        ended: document(row, 2)?,
        standing: document(row, 3)?.unwrap_or_default(),
        revision: row.get(4)?,
        submitted_ms: row.get(5)?,
    })
}

fn read_attempt(row: &Row) -> anyhow::Result<StoredAttempt> {
    Ok(StoredAttempt {
        trial: TrialId {
            round: row.get(0)?,
            task: row.get(1)?,
            arm: row.get(2)?,
        },
        number: row.get(3)?,
        worker: WorkerId {
            name: row.get(4)?,
            key: row.get(5)?,
        },
        lease_budget: LeaseBudget {
            spent: Usd(row.get(6)?),
            granted: Usd(row.get(7)?),
        },
        record: document(row, 8)?,
        is_result: row.get(9)?,
        is_lost: row.get(10)?,
        is_taken_back: row.get(11)?,
    })
}

fn document<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> anyhow::Result<Option<T>> {
    Ok(row
        .get_ref(column)?
        .as_str_or_null()?
        .map(serde_json::from_str)
        .transpose()?)
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::TrialResult;
    use skilltrial_proto::to_document;

    use super::*;
    use crate::schedule::Settled;

    fn finish(number: u32, position: u64) -> [Change; 2] {
        let record = TrialResult {
            attempt: number,
            ..TrialResult::default()
        };
        let attempt = Attempt::new("run", record.trial, number);
        let lease_budget = LeaseBudget {
            spent: Usd(u64::MAX),
            granted: Usd(0),
        };
        let settled = Box::new(Settled {
            record,
            position: Some(position),
            retry_after: None,
            lease_budget,
            is_lost: false,
        });
        [
            Change::Leased {
                attempt,
                worker: WorkerId::default(),
                lease_budget,
            },
            Change::Settled {
                run_id: "run".into(),
                settled,
            },
        ]
    }

    #[test]
    fn a_trial_keeps_its_one_result_across_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.sqlite");
        let mut store = Store::open(&path).unwrap();
        let spec = Digest::from_hash(&[1; 32]);
        let run_id = "run".to_owned();
        store
            .commit(&[Change::Submitted {
                run_id,
                spec: spec.clone(),
                is_check: false,
            }])
            .unwrap();
        store.commit(&finish(1, 1)).unwrap();
        assert!(store.commit(&finish(2, 2)).is_err());
        drop(store);

        let store = Store::open(&path).unwrap();
        assert_eq!(store.run("run").unwrap().unwrap().spec, spec);
        assert_eq!(store.results("run", 0, 10).unwrap().len(), 1);
    }

    #[test]
    fn a_store_of_the_first_format_opens_whole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut old = Connection::open(file.path()).unwrap();
        Migrations::from_slice(&MIGRATIONS[..1])
            .to_latest(&mut old)
            .unwrap();
        let record = to_document(&TrialResult {
            attempt: 1,
            ..TrialResult::default()
        });
        old.execute("INSERT INTO runs VALUES ('run', ?, NULL)", ["a".repeat(64)])
            .unwrap();
        old.execute(
            "INSERT INTO attempts VALUES ('run', 1, 0, 1, 1, 'w', ?, 1)",
            [&record],
        )
        .unwrap();
        old.execute(
            "INSERT INTO attempts VALUES ('run', 1, 0, 0, 1, 'w', NULL, NULL)",
            [],
        )
        .unwrap();
        drop(old);

        let store = Store::open(file.path()).unwrap();
        assert_eq!(store.unended_runs().unwrap(), ["run"]);
        assert_eq!(store.results("run", 0, 10).unwrap(), [record]);
        let mut seen = Vec::new();
        store
            .attempts("run", |attempts| {
                seen.extend(
                    attempts
                        .flatten()
                        .map(|attempt| (attempt.trial.arm, attempt.is_result)),
                );
                Ok(())
            })
            .unwrap();
        assert_eq!(seen, [(1, true), (0, false)]);
    }

    #[test]
    fn a_store_from_a_later_release_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Connection::open(file.path())
            .unwrap()
            .pragma_update(None, "user_version", 99)
            .unwrap();
        assert!(Store::open(file.path()).is_err());
    }
}
