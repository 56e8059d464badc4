//! Refuses a service's folder whose parts do not belong together.

use std::{fs, io::ErrorKind, path::Path};

use skilltrial_bundle::entries_of;
use skilltrial_domain::Problem;

use crate::{BLOBS_FOLDER, Bucket, PACKS_FOLDER, STORE_FILE};

/// Names the bucket that has the folder's packs.
const BUCKET_FILE: &str = "blob-store";

/// A new store would know no run, and the next clean-up would remove all their evidence.
pub(crate) fn check_store(data_dir: &Path) -> Result<(), Problem> {
    if data_dir.join("client.lock").exists() {
        return Err(Problem::at(
            data_dir,
            "belongs to a run's folder",
            "choose another --data-dir",
        ));
    }
    let store = data_dir.join(STORE_FILE);
    let has_store = store.metadata().is_ok_and(|file| file.len() > 0);
    let mut blobs = [BLOBS_FOLDER, PACKS_FOLDER]
        .into_iter()
        .flat_map(|name| entries_of(&data_dir.join(name)));
    if !has_store && blobs.next().is_some() {
        return Err(Problem::at(
            &store,
            "is missing or empty, although there are blobs of runs beside it",
            "restore it from a backup, or choose an empty --data-dir",
        ));
    }
    Ok(())
}

/// A bucket is tried only when it is new, so that one that is down stops no restart.
pub(crate) async fn check_bucket(data_dir: &Path, bucket: Option<&Bucket>) -> Result<(), Problem> {
    let record = data_dir.join(BUCKET_FILE);
    let earlier = match fs::read_to_string(&record) {
        Ok(earlier) => earlier.trim().to_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        Err(error) => return Err(Problem::unreadable(&record, error)),
    };
    match bucket {
        Some(bucket) if earlier.is_empty() => {
            bucket.try_out().await.map_err(|error| {
                Problem::new(
                    format!("the blob store {bucket} can't be used: {error}"),
                    "check its address, that the bucket exists, and that the key may read, write and delete in it",
                )
            })?;
            fs::write(&record, format!("{bucket}\n"))
                .map_err(|error| Problem::unwritable(&record, error))
        }
        _ if bucket.map(Bucket::to_string).unwrap_or_default() == earlier => Ok(()),
        _ => Err(Problem::at(
            &record,
            format!("says that the evidence of these runs is in {earlier}"),
            format!(
                "give that as --blob-store; or copy its objects to the new store or to {PACKS_FOLDER}/, and remove this file"
            ),
        )),
    }
}
