//! Which blobs the runs need, and where the packed ones are.

use std::collections::{BTreeMap, HashSet};

use rusqlite::OptionalExtension;
use skilltrial_domain::{Digest, EvidenceFiles};

use super::{Store, document};
use crate::packs::{Frame, PackId};

/// Where a blob is in a pack.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub frame: Frame,
    /// In what the frame decompresses to.
    pub start: u64,
    pub size: u64,
}

impl Store {
    pub fn place_of(&self, digest: &Digest) -> rusqlite::Result<Option<Place>> {
        let mut query = self.0.prepare_cached(
            "SELECT pack, frame_start, frame_size, start, size FROM packed WHERE digest = ?",
        )?;
        let place = query.query_row([digest.as_str()], |row| {
            Ok(Place {
                frame: Frame {
                    pack: PackId(row.get(0)?),
                    start: row.get(1)?,
                    size: row.get(2)?,
                },
                start: row.get(3)?,
                size: row.get(4)?,
            })
        });
        place.optional()
    }

    /// Every run's spec, and whether the run has ended.
    pub fn specs(&self) -> anyhow::Result<Vec<(Digest, bool)>> {
        let mut query = self.0.prepare("SELECT spec, ended IS NOT NULL FROM runs")?;
        let specs = query.query_and_then([], |row| {
            Ok((row.get::<_, String>(0)?.try_into()?, row.get(1)?))
        })?;
        specs.collect()
    }

    /// Hands `take` the files of each attempt.
    pub fn evidence(&self, mut take: impl FnMut(EvidenceFiles)) -> anyhow::Result<()> {
        let mut query = self.0.prepare(
            "SELECT coalesce(record -> '$.evidence.files', parked -> '$.files') FROM attempts",
        )?;
        for files in query.query_and_then([], |row| document(row, 0))? {
            if let Some(files) = files? {
                take(files);
            }
        }
        Ok(())
    }

    /// Each pack that has a blob, and whether any of its blobs is among `used`.
    pub fn packs(&self, used: &HashSet<Digest>) -> anyhow::Result<BTreeMap<PackId, bool>> {
        let mut query = self.0.prepare("SELECT digest, pack FROM packed")?;
        let mut rows = query.query([])?;
        let mut packs = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let digest = Digest::try_from(row.get::<_, String>(0)?)?;
            *packs.entry(PackId(row.get(1)?)).or_default() |= used.contains(&digest);
        }
        Ok(packs)
    }

    /// Makes all its reads from now on see one moment, until it is dropped.
    pub fn frozen(self) -> rusqlite::Result<Self> {
        self.0.execute_batch("BEGIN")?;
        Ok(self)
    }
}
