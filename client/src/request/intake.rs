//! Reads users' files so that no key, and nothing that holds answers, goes into a bundle.

use std::path::Path;

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{ArmKey, Problem, Task};
use skilltrial_formats::{Intake, read_suite, suite_root};

use crate::{
    Client,
    image_names::full_name,
    request::{credentials::check_files, options::RunOptions, withheld_keys::keys_to_withhold},
};

/// Reads users' files, keeping out of them what no agent may see, and passes on any notes.
pub(crate) fn read_with<T>(
    client: &Client,
    bundles: &BlobStore,
    options: &RunOptions,
    read: impl FnOnce(&mut Intake) -> Result<T, Problem>,
) -> Result<T, Problem> {
    check_files()?;
    let keys = keys_to_withhold();
    let mut intake = Intake::new(bundles);
    intake.secrets = keys.iter().map(String::as_str).collect();
    // A script holds the answers too.
    let mut providers = options.values_of(ArmKey::Provider);
    providers.extend(options.provider.clone());
    let scripts = providers
        .iter()
        .filter_map(|name| Some(Path::new(name.split_once(':')?.1)));
    let tasks = options.tasks_dir.as_deref().map(suite_root);
    let private = [tasks.as_deref(), options.out.as_deref()]
        .into_iter()
        .flatten()
        .chain(scripts);
    intake.private_paths = private
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    let read = read(&mut intake)?;
    intake.notes.dedup();
    for note in &intake.notes {
        client.note(note);
    }
    for caveat in &intake.caveats {
        client.note(&caveat.message);
    }
    Ok(read)
}

/// The tasks in `folder` that `ids` choose, with their images' full names.
pub(crate) fn read_folder(
    folder: &Path,
    ids: &[String],
    intake: &mut Intake,
) -> Result<Vec<Task>, Problem> {
    let mut tasks = read_suite(folder, ids, intake)?;
    for image in tasks.iter_mut().filter_map(|task| task.image.as_mut()) {
        *image = full_name(image);
    }
    Ok(tasks)
}
