//! The names of skilltrial's own images.

use sha2::{Digest, Sha256};

/// An image that skilltrial builds itself.
pub(crate) struct OwnImage {
    repository: &'static str,
    pub dockerfile: &'static str,
    /// The script that makes it where there is no registry.
    pub offline_script: &'static str,
}

const DEFAULT: OwnImage = OwnImage {
    repository: "skilltrial-sandbox",
    dockerfile: include_str!("../../images/sandbox/Dockerfile"),
    offline_script: "build-offline.sh",
};

const GO: OwnImage = OwnImage {
    repository: "skilltrial-sandbox-go",
    dockerfile: include_str!("../../images/sandbox-go/Dockerfile"),
    offline_script: "build-go-offline.sh",
};

const RUST: OwnImage = OwnImage {
    repository: "skilltrial-sandbox-rust",
    dockerfile: include_str!("../../images/sandbox-rust/Dockerfile"),
    offline_script: "build-rust-offline.sh",
};

const OWN_IMAGES: [OwnImage; 3] = [DEFAULT, GO, RUST];

impl OwnImage {
    /// The one with that name and tag.
    pub fn named(name: &str) -> Option<Self> {
        OWN_IMAGES.into_iter().find(|own| own.full_name() == name)
    }

    fn full_name(&self) -> String {
        let hash = format!("{:x}", Sha256::digest(self.dockerfile));
        format!("{}:{}", self.repository, &hash[..12])
    }
}

/// The name of the default sandbox image. It changes with its Dockerfile.
pub fn default_image() -> String {
    DEFAULT.full_name()
}

/// Gives the name of one of skilltrial's own images its tag. Any other name stays as it is.
pub fn full_name(name: &str) -> String {
    match OWN_IMAGES.iter().find(|own| own.repository == name) {
        Some(own) => own.full_name(),
        None => name.to_owned(),
    }
}

/// Whether it is the default image of this release or of another.
pub(crate) fn is_a_default_image(name: &str) -> bool {
    name.split_once(':')
        .is_some_and(|(repository, _)| repository == DEFAULT.repository)
}

pub(crate) fn is_own_image(name: &str) -> bool {
    OwnImage::named(name).is_some()
}
