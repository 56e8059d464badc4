//! The user's own ways to their packages, which only a set-up is given.

use std::sync::Arc;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// The mirrors and the proxy through which a set-up reaches packages. The default has neither.
#[derive(Clone, Default)]
pub struct Route {
    /// Each mirror's host and port, which may be private.
    mirrors: Arc<[(String, u16)]>,
    proxies: Option<Arc<Matcher>>,
}

impl Route {
    /// With the mirrors at those addresses, and the proxy that this process's variables name.
    pub fn of_user<'a>(mirrors: impl Iterator<Item = &'a str>) -> Self {
        Self {
            mirrors: mirrors.filter_map(host_and_port).collect(),
            proxies: Some(Arc::new(Matcher::from_env())),
        }
    }

    pub(super) fn has_mirror(&self, host: &str, port: u16) -> bool {
        let mut mirrors = self.mirrors.iter();
        mirrors.any(|mirror| mirror.0.eq_ignore_ascii_case(host) && mirror.1 == port)
    }

    /// The proxy for a request. A tunnel is taken to carry HTTPS.
    pub(super) fn proxy_for(&self, uri: &Uri) -> Option<Intercept> {
        let whole = match uri.scheme() {
            Some(_) => uri.clone(),
            None => format!("https://{uri}/").parse().ok()?,
        };
        self.proxies.as_ref()?.intercept(&whole)
    }
}

fn host_and_port(url: &str) -> Option<(String, u16)> {
    let url = reqwest::Url::parse(url).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    Some((host.to_owned(), url.port_or_known_default()?))
}
