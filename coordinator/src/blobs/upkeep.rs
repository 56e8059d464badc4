//! Packs the evidence that came as files, moves packs to the bucket, and removes what no run needs.

use std::{
    collections::{HashSet, VecDeque},
    fs, io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use skilltrial_bundle::{BlobStore, trim};
use skilltrial_domain::{Digest, Removed};
use skilltrial_proto::COMPRESSION_LEVEL;
use tokio::{sync::mpsc::UnboundedReceiver, task::spawn_blocking, time::sleep};
use tracing::{info, warn};

use super::{Blobs, places_in};
use crate::{
    owner::Owner,
    packs::{PackFile, PackId, Packs},
    store::{Change, Store},
    stored_spec,
};

/// A blob that nothing names yet may belong to a run or a result that is on its way.
const UPLOAD_GRACE: Duration = Duration::from_secs(3600);

const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);
const RETENTION_INTERVAL: Duration = Duration::from_secs(3600);

/// So that one commit stays short.
const ATTEMPTS_IN_A_PACK: usize = 2000;

/// The files of one attempt, which are compressed together.
type Group = Vec<Digest>;

#[derive(Clone)]
pub(crate) struct Upkeep {
    pub owner: Owner,
    pub blobs: Arc<Blobs>,
}

impl Upkeep {
    /// Never returns. With `retention`, runs are removed that long after their end.
    pub async fn run(
        self,
        packs: Arc<Packs>,
        backlog: UnboundedReceiver<Group>,
        retention: Option<Duration>,
    ) {
        tokio::join!(
            self.keep_packing(&packs, backlog),
            keep_moving(&packs),
            self.keep_pruning(retention)
        );
    }

    async fn keep_packing(&self, packs: &Arc<Packs>, mut backlog: UnboundedReceiver<Group>) {
        let blobs = self.blobs.clone();
        let mut groups = blocking(move || loose_evidence(&blobs))
            .await
            .unwrap_or_else(|error| {
                warn!("earlier evidence stays unpacked: {error:#}");
                VecDeque::new()
            });
        loop {
            while let Ok(group) = backlog.try_recv() {
                groups.push_back(group);
            }
            if groups.is_empty() {
                sleep(PAUSE).await;
                continue;
            }
            let batch = Vec::from_iter(groups.iter().take(ATTEMPTS_IN_A_PACK).cloned());
            match self.pack(packs.clone(), batch).await {
                Ok(count) => drop(groups.drain(..count)),
                Err(error) => {
                    warn!("evidence could not be packed, and stays as it is: {error:#}");
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    /// Returns how many of the groups it is done with. A file goes only once the store names its
    /// copy, so a kill at any point loses nothing.
    async fn pack(&self, packs: Arc<Packs>, groups: Vec<Group>) -> anyhow::Result<usize> {
        let blobs = self.blobs.clone();
        let (count, changes) = blocking(move || Ok(write_pack(&blobs, &packs, &groups)?)).await?;
        let mut files = Vec::new();
        for change in &changes {
            if let Change::Packed { digest, .. } = change {
                files.push(self.blobs.loose.path(digest));
            }
        }
        self.commit(changes).await?;
        blocking(move || {
            for file in files {
                let _ = fs::remove_file(file);
            }
            Ok(count)
        })
        .await
    }

    async fn commit(&self, changes: Vec<Change>) -> anyhow::Result<()> {
        let committed = self.owner.call(|state| {
            state.remember(changes);
            Ok(())
        });
        Ok(committed.await?)
    }

    async fn keep_pruning(&self, retention: Option<Duration>) {
        while retention.is_some() {
            match self.prune(retention).await {
                Ok(Removed { runs: 0, .. }) => {}
                Ok(Removed { runs, bytes, .. }) => {
                    info!("old runs removed: {runs}, with {bytes} bytes")
                }
                Err(error) => warn!("old runs could not be removed: {error:#}"),
            }
            sleep(RETENTION_INTERVAL).await;
        }
    }

    /// Removes old checks, the runs that ended more than `age` ago, and the blobs that no run needs.
    pub async fn prune(&self, age: Option<Duration>) -> anyhow::Result<Removed> {
        let runs = self
            .owner
            .call(move |state| state.remove_old_runs(age))
            .await?;
        let naming = self.blobs.naming.lock().await;
        let blobs = self.blobs.clone();
        let (mut removed, unused) = blocking(move || remove_unused_files(&blobs)).await?;
        drop(naming);
        removed.runs = runs;
        if let Some(packing) = &self.blobs.packing
            && !unused.is_empty()
        {
            // The store forgets a pack last, so that the next time finishes a removal that failed.
            for pack in &unused {
                removed.bytes += packing.packs.remove(*pack).await?;
                removed.files += 1;
            }
            self.commit(vec![Change::PacksRemoved(unused)]).await?;
        }
        Ok(removed)
    }
}

async fn keep_moving(packs: &Packs) {
    let mut is_failing = false;
    while packs.bucket.is_some() {
        let moved = packs.move_to_bucket().await;
        match &moved {
            Err(error) if !is_failing => {
                warn!("the blob store fails, so evidence waits on this disk: {error}")
            }
            Ok(()) if is_failing => info!("the blob store works again"),
            _ => {}
        }
        is_failing = moved.is_err();
        sleep(PAUSE).await;
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    spawn_blocking(work).await?
}

/// What an earlier process left unpacked. An input of a run stays a file, so that no trial waits
/// for the bucket.
fn loose_evidence(blobs: &Blobs) -> anyhow::Result<VecDeque<Group>> {
    let store = Store::reader(&blobs.store_file)?;
    let files = blobs.loose.files(&inputs_of_runs(blobs, &store)?)?;
    let names = files.iter().filter_map(|file| file.file_name()?.to_str());
    let mut loose: HashSet<_> = names
        .filter_map(|name| Digest::try_from(name.to_owned()).ok())
        .collect();
    let mut groups = VecDeque::new();
    store.evidence(|files| {
        let group = Group::from_iter(files.digests().filter_map(|digest| loose.take(digest)));
        if !group.is_empty() {
            groups.push_back(group);
        }
    })?;
    Ok(groups)
}

/// Packs the first groups, and returns how many, with the places of their blobs.
fn write_pack(
    blobs: &Blobs,
    packs: &Arc<Packs>,
    groups: &[Group],
) -> io::Result<(usize, Vec<Change>)> {
    blobs.check_room()?;
    let mut pack = PackFile::create(packs)?;
    let mut changes = Vec::new();
    let mut count = 0;
    while count < groups.len() && !pack.is_full() {
        changes.extend(write_frame(&blobs.loose, &mut pack, &groups[count])?);
        count += 1;
    }
    pack.sync()?;
    Ok((count, changes))
}

/// A file that is damaged stays where it is.
fn write_frame(loose: &BlobStore, pack: &mut PackFile, group: &Group) -> io::Result<Vec<Change>> {
    let mut files = Vec::new();
    for digest in group {
        if let Ok(file) = loose.open(digest) {
            files.push((digest.clone(), file.metadata()?.len(), file));
        }
    }
    // To read a blob, all before it must be decompressed.
    files.sort_by_key(|(_, size, _)| *size);
    let frame = pack.add(|pack| {
        let mut encoder = zstd::Encoder::new(pack, COMPRESSION_LEVEL)?;
        encoder.set_pledged_src_size(Some(files.iter().map(|(_, size, _)| size).sum()))?;
        for (_, _, file) in &mut files {
            io::copy(file, &mut encoder)?;
        }
        encoder.finish().map(drop)
    })?;
    Ok(places_in(
        frame,
        files.into_iter().map(|(digest, size, _)| (digest, size)),
    ))
}

/// Also returns the packs that can go.
fn remove_unused_files(blobs: &Blobs) -> anyhow::Result<(Removed, Vec<PackId>)> {
    let spare_since = SystemTime::now() - UPLOAD_GRACE;
    let store = Store::reader(&blobs.store_file)?.frozen()?;
    let mut used = inputs_of_runs(blobs, &store)?;
    store.evidence(|files| used.extend(files.digests().cloned()))?;
    let mut packs = store.packs(&used)?;
    for pack in blobs
        .packing
        .iter()
        .flat_map(|packing| packing.packs.local())
    {
        packs.entry(pack).or_default();
    }
    packs.retain(|pack, is_used| !*is_used && pack.begun() < spare_since);
    let removed = trim(blobs.loose.files(&used)?, 0, spare_since);
    Ok((removed, packs.into_keys().collect()))
}

/// Every run's spec and bundles.
fn inputs_of_runs(blobs: &Blobs, store: &Store) -> anyhow::Result<HashSet<Digest>> {
    let mut inputs = HashSet::new();
    for (digest, has_ended) in store.specs()? {
        match stored_spec(&blobs.loose, &digest) {
            Ok(spec) => inputs.extend(spec.bundles().into_iter().cloned()),
            Err(error) if has_ended && is_lost(&error) => {}
            Err(error) => {
                return Err(error.context("a damaged run may need them; mend or cancel it"));
            }
        }
        inputs.insert(digest);
    }
    Ok(inputs)
}

fn is_lost(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(
        kind,
        Some(io::ErrorKind::NotFound | io::ErrorKind::InvalidData)
    )
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::{Evidence, EvidenceFiles, TrialResult};

    use super::*;
    use crate::{Coordinator, Settings, packs::Frame};

    #[tokio::test]
    async fn a_pack_goes_once_no_run_needs_any_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let opened = Coordinator::open_service(folder.path(), Settings::default()).await;
        let coordinator = opened.unwrap();
        let upkeep = coordinator.service.upkeep();
        let [used, beside, unused, lost_spec] =
            [1, 2, 3, 4].map(|byte| Digest::from_hash(&[byte; 32]));
        let mut changes = Vec::new();
        for (pack, digest) in [(1, used.clone()), (1, beside), (2, unused)] {
            fs::write(folder.path().join(format!("packs/{pack}.pack")), "old").unwrap();
            let frame = Frame {
                pack: PackId(pack),
                start: 0,
                size: 3,
            };
            changes.extend(places_in(frame, [(digest, 1)].into_iter()));
        }
        let files = EvidenceFiles {
            diff: Some(used),
            ..EvidenceFiles::default()
        };
        let record = Box::new(TrialResult {
            evidence: Evidence {
                files,
                ..Evidence::default()
            },
            ..TrialResult::default()
        });
        let run_id = "run".to_owned();
        changes.extend([
            Change::Submitted {
                run_id: run_id.clone(),
                spec: lost_spec,
                is_check: false,
            },
            Change::Reused {
                run_id: run_id.clone(),
                record,
                position: Some(1),
            },
            Change::Ended {
                run_id,
                progress: Box::default(),
            },
        ]);
        upkeep.commit(changes).await.unwrap();
        sleep(Duration::from_millis(5)).await;

        let packs = &upkeep.blobs.packing.as_ref().unwrap().packs;
        upkeep.prune(Some(Duration::from_secs(60))).await.unwrap();
        assert_eq!(packs.local(), [PackId(1)]);
        assert_eq!(upkeep.prune(Some(Duration::ZERO)).await.unwrap().runs, 1);
        assert_eq!(packs.local(), []);
    }
}
