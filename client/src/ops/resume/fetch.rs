//! Fetches a run from its coordinator into a new folder.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use skilltrial_coordinator::{stored_blobs, stored_spec};
use skilltrial_domain::{Digest, Problem};
use skilltrial_proto::{BlobTransfer, explain};

use crate::{
    Error,
    ops::{resume::options::ResumeOptions, run_names::usual_folder},
    plan::run_plan::{Draft, Workers},
    request::{
        options::{ClusterOptions, RunOptions},
        remote::Remote,
    },
    store::{reading::read_meta, run_folder::RunFolder, trust_record::TrustRecord},
};

/// Makes the folder of a run that was started elsewhere, unless it is here already.
pub(super) async fn fetch_run(
    remote: &Remote,
    run_id: &str,
    options: &ResumeOptions,
) -> Result<PathBuf, Error> {
    let digest = remote
        .run(run_id)
        .await?
        .and_then(|run| run.spec)
        .ok_or_else(|| remote.lacks(run_id))?;
    let usual = [Path::new("results").join(run_id), usual_folder(run_id)];

    let folder = options
        .out
        .clone()
        .or(usual.into_iter().find(|folder| holds_run(folder, &digest)))
        .unwrap_or_else(|| usual_folder(run_id));
    if holds_run(&folder, &digest) {
        return Ok(folder);
    }
    RunFolder::check_free(&folder)?;
    let draft = Draft::new()?;
    let blobs = BlobTransfer::new(draft.bundles.clone(), remote.link()?);
    download(&blobs, &digest).await?;
    let spec = stored_spec(&draft.bundles, &digest)?;
    for bundle in spec.bundles() {
        download(&blobs, bundle).await?;
    }
    let cluster = ClusterOptions::from(remote.clone());
    let plan = draft.into_plan(spec, Workers::Cluster(cluster.clone()));
    // Another release may have written the spec, and would not write it in the same bytes.
    let mut meta = plan.meta();
    meta.spec_hash = Some(digest.clone());
    let created = RunFolder::create(&folder, &meta, &plan)?;
    let copied =
        stored_blobs(&created.state()).and_then(|store| store.copy_from(&plan.bundles, &digest));
    copied.map_err(|error| Problem::unwritable(&folder, error))?;
    TrustRecord::write(
        &meta,
        &RunOptions {
            cluster: Some(cluster),
            ..RunOptions::default()
        },
    );
    Ok(folder)
}

fn holds_run(folder: &Path, spec_hash: &Digest) -> bool {
    read_meta(folder).is_ok_and(|meta| meta.spec_hash.as_ref() == Some(spec_hash))
}

async fn download(blobs: &BlobTransfer, digest: &Digest) -> anyhow::Result<()> {
    blobs
        .download(digest)
        .await
        .map_err(|status| anyhow!("the run cannot be fetched: {}", explain(&status)))?;
    Ok(())
}
