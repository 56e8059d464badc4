//! The names of skilltrial's own images.

use sha2::{Digest, Sha256};

/// The images that skilltrial builds itself, the default first: each one's name, its Dockerfile,
/// and the script that makes it where there is no registry.
pub(crate) const OWN_IMAGES: [(&str, &str, &str); 2] = [
    (
        "skilltrial-sandbox",
        include_str!("../../images/sandbox/Dockerfile"),
        "build-offline.sh",
    ),
    (
        "skilltrial-sandbox-go",
        include_str!("../../images/sandbox-go/Dockerfile"),
        "build-go-offline.sh",
    ),
];

/// The name of the default sandbox image. It changes with its Dockerfile.
pub fn default_image() -> String {
    full_name(OWN_IMAGES[0].0)
}

/// Gives the name of one of skilltrial's own images its tag. Any other name stays as it is.
pub fn full_name(name: &str) -> String {
    match OWN_IMAGES.iter().find(|(own, ..)| *own == name) {
        Some((_, dockerfile, _)) => {
            format!(
                "{name}:{}",
                &format!("{:x}", Sha256::digest(dockerfile))[..12]
            )
        }
        None => name.to_owned(),
    }
}

/// Whether it is the default image of this release or of another.
pub(crate) fn is_a_default_image(name: &str) -> bool {
    name.split_once(':')
        .is_some_and(|(repository, _)| repository == OWN_IMAGES[0].0)
}

pub(crate) fn is_own_image(name: &str) -> bool {
    OWN_IMAGES.iter().any(|(own, ..)| full_name(own) == name)
}
