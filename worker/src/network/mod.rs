//! Gives a sandbox the network of each phase, and no more.

mod proxy;
mod route;

pub(crate) use proxy::Proxy;
pub use route::Route;
use skilltrial_domain::{Access, Fault, FaultKind, HostRule};

use crate::{error::AttemptError, sandbox::Sandbox, variables};

/// One sandbox's connection to the outside: a real network, a proxy, or nothing.
#[derive(Default)]
pub(crate) struct SandboxNetwork {
    is_connected: bool,
    /// It keeps its port from phase to phase, for servers that were started with it.
    proxy: Option<Proxy>,
}

impl SandboxNetwork {
    /// Begins a phase. Returns the variables that its commands need. The user's `allowed` hosts
    /// count where the proxy has to stand in for a public network.
    pub async fn set(
        &mut self,
        sandbox: &Sandbox,
        access: &Access,
        allowed: &[HostRule],
    ) -> Result<Vec<(String, String)>, AttemptError> {
        let wants_network = *access == Access::Public;
        if wants_network != self.is_connected {
            let changed = sandbox
                .handle
                .set_network(wants_network)
                .await
                .map_err(|error| {
                    Fault::new(
                        FaultKind::Sandbox,
                        format!("the sandbox's network cannot be set: {error:#}"),
                    )
                })?;
            self.is_connected = wants_network && changed;
        }
        let rules = match access {
            Access::Hosts(rules) => rules.clone(),
            Access::Public if !self.is_connected => [&[HostRule::Any], allowed].concat(),
            Access::Public | Access::None => Vec::new(),
        };
        if self.proxy.is_none() && !rules.is_empty() {
            self.proxy = Some(Proxy::serve(
                sandbox.guest.listen().await?,
                Route::default(),
            ));
        }
        let Some(proxy) = &self.proxy else {
            return Ok(Vec::new());
        };
        let env = if rules.is_empty() {
            Vec::new()
        } else {
            proxy_env(proxy.port)
        };
        proxy.allow(rules);
        Ok(env)
    }

    /// Ends the proxy's connections. One that is stuck would hold up all else that the guest says.
    pub fn close_connections(&self) {
        if let Some(proxy) = &self.proxy {
            proxy.allow(Vec::new());
        }
    }

    pub fn refused_hosts(&self) -> impl Iterator<Item = String> {
        self.proxy.iter().flat_map(Proxy::refused)
    }
}

/// Programs disagree on the letter case. The sandbox's own loopback has the gateway.
pub(crate) fn proxy_env(port: u32) -> Vec<(String, String)> {
    let url = format!("http://127.0.0.1:{port}");
    let local = "localhost,127.0.0.1,::1";
    variables([
        ("http_proxy", &url),
        ("HTTP_PROXY", &url),
        ("https_proxy", &url),
        ("HTTPS_PROXY", &url),
        ("no_proxy", local),
        ("NO_PROXY", local),
        ("NODE_USE_ENV_PROXY", "1"),
        // A set-up turns these on, for sandboxes that have no network.
        ("UV_OFFLINE", "0"),
        ("CARGO_NET_OFFLINE", "false"),
    ])
}
