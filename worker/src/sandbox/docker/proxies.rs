//! The user's proxies, for the build of one of our own images.

use std::collections::HashMap;

use super::engine::{config_folder, json_text};

/// Each variable, and its key in Docker's `config.json`.
const PROXIES: [(&str, &str); 3] = [
    ("http_proxy", "httpProxy"),
    ("https_proxy", "httpsProxy"),
    ("no_proxy", "noProxy"),
];

/// Those that `docker build` would pass on, or else the environment's. Docker keeps build arguments
/// of these names out of an image's history, so they may hold a login.
pub(super) fn for_build(variable: &dyn Fn(&str) -> Option<String>) -> HashMap<String, String> {
    let config = config_folder(variable).join("config.json");
    let mut of_docker = HashMap::new();
    let mut of_shell = HashMap::new();
    for (name, key) in PROXIES {
        let upper = name.to_uppercase();
        let configured = json_text(&config, &format!("/proxies/default/{key}"));
        let exported = variable(name).or_else(|| variable(&upper));
        for name in [name.to_owned(), upper] {
            of_docker.extend(configured.clone().map(|value| (name.clone(), value)));
            of_shell.extend(exported.clone().map(|value| (name, value)));
        }
    }
    if of_docker.is_empty() {
        of_shell
    } else {
        of_docker
    }
}

/// Whether a build can reach one of them only on the machine's own network.
pub(super) fn are_on_loopback(proxies: &HashMap<String, String>) -> bool {
    let urls = proxies
        .values()
        .flat_map(|value| reqwest::Url::parse(value));
    urls.into_iter().any(|url| {
        let host = url.host_str().unwrap_or_default();
        host.starts_with("127.") || ["localhost", "[::1]"].contains(&host)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dockers_own_proxies_win_over_the_shells() {
        let folder = tempfile::tempdir().unwrap();
        let variable = |name: &str| match name {
            "DOCKER_CONFIG" => Some(folder.path().display().to_string()),
            "HTTPS_PROXY" => Some("http://127.0.0.1:3128".to_owned()),
            _ => None,
        };
        let proxies = for_build(&variable);
        assert_eq!(proxies["https_proxy"], "http://127.0.0.1:3128");
        assert!(are_on_loopback(&proxies));

        let config = r#"{"proxies": {"default": {"httpProxy": "http://proxy.test:8080"}}}"#;
        std::fs::write(folder.path().join("config.json"), config).unwrap();
        let proxies = for_build(&variable);
        assert_eq!(proxies["HTTP_PROXY"], "http://proxy.test:8080");
        assert_eq!(proxies.len(), 2);
        assert!(!are_on_loopback(&proxies));
    }
}
