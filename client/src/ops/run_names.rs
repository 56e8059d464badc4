//! Chooses a run's id and folder.

use std::path::{Path, PathBuf};

use skilltrial_domain::{
    Problem, RunSpec,
    text::{clip, slug},
};

use crate::{
    request::options::RunOptions,
    store::{layout::META, run_folder::RunFolder},
};

impl RunOptions {
    /// The folder that these options name, if it holds a run.
    ///
    /// [`Client::run`](crate::Client::run) goes on with that one.
    pub fn earlier_run(&self) -> Option<PathBuf> {
        self.named_folder()
            .filter(|folder| folder.join(META).is_file())
    }

    fn named_folder(&self) -> Option<PathBuf> {
        self.out
            .clone()
            .or(self.run_id.as_deref().map(usual_folder))
    }
}

pub(super) async fn check_name_is_free(options: &RunOptions) -> Result<(), Problem> {
    if let Some(folder) = options.named_folder() {
        RunFolder::check_free(&folder)?;
    }
    if let Some((cluster, id)) = options.cluster.as_ref().zip(options.run_id.as_ref())
        && cluster.coordinator.run(id).await?.is_some()
    {
        let remedy = format!(
            "choose another --run-id, or fetch that run with `skilltrial resume {id} --collect --coordinator {}`",
            cluster.coordinator.url
        );
        return Err(Problem::new(
            format!("the coordinator already has a run `{id}`"),
            remedy,
        ));
    }
    Ok(())
}

pub(crate) fn usual_folder(run_id: &str) -> PathBuf {
    Path::new("results").join(slug(run_id))
}

/// Makes a name that other users of a coordinator are unlikely to have taken.
pub(crate) fn with_random_tail(name: &str) -> String {
    format!("{}-{:06x}", clip(name, 200), rand::random::<u32>() >> 8)
}

/// The run's id and folder. A made-up name that is taken gets a number.
pub(super) fn name_run(
    options: &RunOptions,
    spec: &RunSpec,
    label: Option<&str>,
) -> (String, PathBuf) {
    if let Some(id) = &options.run_id {
        return (
            id.clone(),
            options.out.clone().unwrap_or_else(|| usual_folder(id)),
        );
    }

    let minute = jiff::Timestamp::now()
        .strftime("%Y-%m-%d-%H-%M")
        .to_string();
    let label = label
        .or((spec.arms.len() > 2).then_some("all"))
        .or(spec.arms.last().map(|arm| &*arm.id));
    let parts = [
        Some(&*minute),
        label,
        Some(spec.agent.kind.name()),
        spec.agent.model.as_deref(),
    ];
    let base = parts
        .into_iter()
        .flatten()
        .map(slug)
        .collect::<Vec<_>>()
        .join("-");
    let base = if options.cluster.is_some() {
        with_random_tail(&base)
    } else {
        base
    };
    if let Some(out) = &options.out {
        return (base, out.clone());
    }
    let results = Path::new("results");
    let mut id = base.clone();
    let mut number = 1;
    while results.join(&id).exists() {
        number += 1;
        id = format!("{base}-{number}");
    }
    let folder = results.join(&id);
    (id, folder)
}
