//! What both services need of their machine.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skilltrial_domain::Problem;

pub(super) fn no_data_folder() -> Problem {
    Problem::new(
        "this user has no home folder to keep data in",
        "name a folder with --data-dir",
    )
}

/// Each worker and each running trial holds a file open, and shells usually allow only 1,024.
pub(super) fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
}
