//! Finds the mirrors and certificates with which this machine gets its packages.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use reqwest::Url;
use skilltrial_worker::image_setup::{CA_VARIABLES, PackageAccess, Route};

use crate::{Client, request::environment::environment};

const PIP_FILES: &[&str] = &[".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf"];

/// Cargo needs its mirror's address even offline, so that stays in the image, where agents can read it.
const CARGO_MIRROR: &str = "CARGO_MIRROR";

/// A shorter part of an address is taken for a name, and not for a token.
const MIN_TOKEN_CHARS: usize = 16;

/// A package manager's setting.
struct Setting {
    /// The variables that may hold it. A sandbox gets them all.
    variables: &'static [&'static str],
    /// Its key in `files`, which lie in the home folder unless they are absolute.
    key: &'static str,
    files: &'static [&'static str],
}

const SETTINGS: [Setting; 7] = [
    Setting {
        variables: &["PIP_INDEX_URL", "UV_DEFAULT_INDEX"],
        key: "index-url",
        files: PIP_FILES,
    },
    Setting {
        variables: &["PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"],
        key: "extra-index-url",
        files: PIP_FILES,
    },
    Setting {
        variables: &["PIP_TRUSTED_HOST", "UV_INSECURE_HOST"],
        key: "trusted-host",
        files: PIP_FILES,
    },
    Setting {
        variables: &["NPM_CONFIG_REGISTRY", "npm_config_registry"],
        key: "registry",
        files: &[".npmrc"],
    },
    Setting {
        variables: &["GOPROXY"],
        key: "GOPROXY",
        files: &[".config/go/env"],
    },
    Setting {
        variables: &["GOSUMDB"],
        key: "GOSUMDB",
        files: &[".config/go/env"],
    },
    Setting {
        variables: &[CARGO_MIRROR],
        key: "registry",
        files: &[".cargo/config.toml"],
    },
];

/// Where systems keep the certificates that they trust.
const SYSTEM_BUNDLES: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// A mirror's login or token is left out, unless its variable is among the `allowed` ones.
pub(crate) fn package_access(client: &Client, allowed: &BTreeSet<String>) -> PackageAccess {
    let mut variables = Vec::new();
    let mut secrets = Vec::new();
    for setting in SETTINGS {
        let Some(mut value) = setting.value() else {
            continue;
        };
        let name = setting.variables[0];
        let public = without_secrets(&value);
        if public != value {
            if name == CARGO_MIRROR {
                client.note("set-ups get Cargo's mirror without its login or token");
                value = public;
            } else if setting.variables.iter().any(|name| allowed.contains(*name)) {
                secrets.push(value.clone());
            } else {
                client.note(format!(
                    "set-ups get the mirror in {name} without its login or token; if you trust them with that, give --allow-env {name}"
                ));
                value = public;
            }
        }
        for name in setting.variables {
            variables.push(((*name).to_owned(), value.clone()));
        }
    }
    let urls = variables.iter().flat_map(|(_, value)| urls_in(value));
    PackageAccess {
        route: Route::of_user(urls.map(|url| url.trim_start_matches("sparse+"))),
        certificates: certificates(),
        variables,
        secrets,
    }
}

/// The user's proxies, for a Docker build. One that has a login is left out.
pub(crate) fn proxy_variables() -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for name in ["http_proxy", "https_proxy", "no_proxy"] {
        let upper = name.to_uppercase();
        if let Some(value) = environment(name).or(environment(&upper))
            && !value.contains('@')
        {
            variables.push((name.to_owned(), value.clone()));
            variables.push((upper, value));
        }
    }
    variables
}

impl Setting {
    fn value(&self) -> Option<String> {
        if let Some(value) = self.variables.iter().find_map(|name| environment(name)) {
            return Some(value);
        }
        let home = PathBuf::from(environment("HOME")?);
        let mut files = self.files.iter();
        files.find_map(|file| value_in(&home.join(file), self.key))
    }
}

fn value_in(file: &Path, key: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
    Some(value.trim().trim_matches('"').to_owned()).filter(|value| !value.is_empty())
}

fn urls_in(value: &str) -> impl Iterator<Item = &str> {
    value.split([' ', ',', '|'])
}

fn without_secrets(value: &str) -> String {
    let mut public = value.to_owned();
    for written in urls_in(value) {
        if let Some(bare) = bare_url(written) {
            public = public.replace(written, &bare);
        }
    }
    public
}

/// `None` if it has no secret to lose.
fn bare_url(written: &str) -> Option<String> {
    let Ok(mut url) = Url::parse(written) else {
        return written.contains('@').then(String::new);
    };
    let original = url.clone();
    url.set_username("").and(url.set_password(None)).ok()?;
    url.set_query(None);
    let parts: Vec<_> = original
        .path()
        .split('/')
        .filter(|part| !is_token(part))
        .collect();
    url.set_path(&parts.join("/"));
    (url != original).then(|| url.into())
}

fn is_token(part: &str) -> bool {
    let mut words = part.split(['-', '_', '.']);
    words.any(|word| word.len() >= MIN_TOKEN_CHARS)
        || (part.len() >= MIN_TOKEN_CHARS
            && part.contains(char::is_uppercase)
            && part.contains(char::is_numeric))
}

/// Only the certificates of each bundle, since a file may hold a private key too.
pub(crate) fn certificates() -> String {
    let named = CA_VARIABLES.into_iter().filter_map(environment);
    let mut found = BTreeSet::new();
    for file in named.chain(SYSTEM_BUNDLES.map(str::to_owned)) {
        let text = fs::read_to_string(file).unwrap_or_default();
        for rest in text.split(BEGIN).skip(1) {
            if let Some((body, _)) = rest.split_once(END) {
                found.insert(format!("{BEGIN}{body}{END}\n"));
            }
        }
    }
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_loses_its_login_and_its_token() {
        for (value, public) in [
            (
                "https://me:secret@a.test/go,direct https://token@b.test/simple",
                "https://a.test/go,direct https://b.test/simple",
            ),
            (
                "https://a.test/aB3dE6gH9jK2mN5p/team/?key=1",
                "https://a.test/team/",
            ),
            (
                "https://a.test/api/python-remote-cache-2/simple",
                "https://a.test/api/python-remote-cache-2/simple",
            ),
            ("a.test:8080", "a.test:8080"),
        ] {
            assert_eq!(without_secrets(value), public);
        }
    }
}
