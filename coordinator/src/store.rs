//! The durable record of runs and attempts, in SQLite.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Transaction, params};
use rusqlite_migration::{M, Migrations};
use skilltrial_domain::{Digest, Progress, TrialId, TrialResult};
use skilltrial_proto::{to_document, v1::Attempt};

use crate::schedule::Settled;

/// Never edit a migration that has been released; add another.
const MIGRATIONS: &[M] = &[M::up(include_str!("../migrations/1.sql"))];

/// Something to remember.
pub(crate) enum Change {
    Submitted { run_id: String, spec: Digest },
    Leased { attempt: Attempt, worker: String },
    Settled { run_id: String, settled: Box<Settled> },
    Ended { run_id: String, progress: Progress },
}

pub(crate) struct StoredRun {
    pub spec: Digest,
    pub ended: Option<Progress>,
}

pub(crate) struct Store(Connection);

impl Store {
    /// A store from a later release is refused, and left as it is.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        Ok(Self(connection))
    }

    /// Stores all of the changes, or none.
    pub fn commit(&mut self, changes: &[Change]) -> rusqlite::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let transaction = self.0.transaction()?;
        changes.iter().try_for_each(|change| apply(&transaction, change).map(drop))?;
        transaction.commit()
    }

    pub fn run(&self, run_id: &str) -> anyhow::Result<Option<StoredRun>> {
        let mut query = self.0.prepare_cached("SELECT spec, ended FROM runs WHERE id = ?")?;
        let row = query.query_row([run_id], |row| <(String, Option<String>)>::try_from(row));
        let Some((spec, ended)) = row.optional()? else { return Ok(None) };
        let ended = ended.as_deref().map(serde_json::from_str).transpose()?;
        Ok(Some(StoredRun { spec: spec.try_into()?, ended }))
    }

    pub fn results(&self, run_id: &str, skip: u64, count: u64) -> anyhow::Result<Vec<String>> {
        let mut query = self.0.prepare_cached(
            "SELECT record FROM attempts WHERE run = ? AND position > ? ORDER BY position LIMIT ?",
        )?;
        let rows = query.query_map(params![run_id, skip, count], |row| row.get(0))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

fn apply(transaction: &Transaction, change: &Change) -> rusqlite::Result<usize> {
    match change {
        Change::Submitted { run_id, spec } => transaction
            .prepare_cached("INSERT INTO runs (id, spec) VALUES (?, ?)")?
            .execute([run_id, spec.as_str()]),
        Change::Leased { attempt: Attempt { run_id, round, task, arm, number }, worker } => {
            transaction
                .prepare_cached(
                    "INSERT INTO attempts (run, round, task, arm, number, worker) VALUES (?, \
                     ?, ?, ?, ?, ?)",
                )?
                .execute(params![run_id, round, task, arm, number, worker])
        }
        Change::Settled { run_id, settled } => {
            let Settled { record, position } = &**settled;
            let TrialResult { trial: TrialId { round, task, arm }, attempt, .. } = record;
            transaction
                .prepare_cached(
                    "UPDATE attempts SET record = ?, position = ?
                     WHERE run = ? AND round = ? AND task = ? AND arm = ? AND number = ?",
                )?
                .execute(params![to_document(record), position, run_id, round, task, arm, attempt])
        }
        Change::Ended { run_id, progress } => transaction
            .prepare_cached("UPDATE runs SET ended = ? WHERE id = ?")?
            .execute([&to_document(progress), run_id]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finish(number: u32, position: u64) -> [Change; 2] {
        let record = TrialResult { attempt: number, ..TrialResult::default() };
        let attempt = Attempt::new("run", record.trial, number);
        let settled = Box::new(Settled { record, position: Some(position) });
        [
            Change::Leased { attempt, worker: "w".into() },
            Change::Settled { run_id: "run".into(), settled },
        ]
    }

    #[test]
    fn a_trial_keeps_its_one_result_across_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.sqlite");
        let mut store = Store::open(&path).unwrap();
        let spec = Digest::from_hash(&[1; 32]);
        store.commit(&[Change::Submitted { run_id: "run".into(), spec: spec.clone() }]).unwrap();
        store.commit(&finish(1, 1)).unwrap();
        assert!(store.commit(&finish(2, 2)).is_err());
        drop(store);

        let store = Store::open(&path).unwrap();
        assert_eq!(store.run("run").unwrap().unwrap().spec, spec);
        assert_eq!(store.results("run", 0, 10).unwrap().len(), 1);
    }

    #[test]
    fn a_store_from_a_later_release_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Connection::open(file.path()).unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(Store::open(file.path()).is_err());
    }
}
