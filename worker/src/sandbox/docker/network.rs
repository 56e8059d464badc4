//! The network of containers whose task asks for a public one.

use std::collections::HashMap;

use bollard::{
    Docker,
    errors::Error,
    models::{NetworkConnectRequest, NetworkCreateRequest, NetworkDisconnectRequest},
};

use super::status_of;

/// One bridge for all, since an engine has addresses for only about 30. Its containers can't
/// reach each other.
const PUBLIC: &str = "skilltrial-public";

const MTU: &str = "com.docker.network.driver.mtu";

/// Moves a running container to the public bridge, or back to no network.
pub(super) async fn set(engine: &Docker, container: &str, is_public: bool) -> Result<(), Error> {
    let public = public_bridge(engine).await?;
    let from = if is_public { "none" } else { &public };
    let to = if is_public { &public } else { "none" };
    let container = container.to_owned();
    let leaving = NetworkDisconnectRequest {
        container: container.clone(),
        force: None,
    };
    engine.disconnect_network(from, leaving).await?;
    let joining = NetworkConnectRequest {
        container,
        endpoint_config: None,
    };
    engine.connect_network(to, joining).await
}

async fn public_bridge(engine: &Docker) -> Result<String, Error> {
    // Older engines let two networks have one name, and then neither can be found by it.
    static CREATING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _creating = CREATING.lock().await;
    if let Some(id) = oldest_bridge(engine).await? {
        return Ok(id);
    }
    // The engine's own setting applies only to its default bridge.
    let usual = engine.inspect_network("bridge", None).await.ok();
    let mtu = usual.and_then(|bridge| bridge.options?.remove_entry(MTU));
    let isolation = (
        "com.docker.network.bridge.enable_icc".to_owned(),
        "false".to_owned(),
    );
    let options = Some(
        [isolation]
            .into_iter()
            .chain(mtu)
            .collect::<HashMap<_, _>>(),
    );
    let request = NetworkCreateRequest {
        name: PUBLIC.to_owned(),
        options,
        ..Default::default()
    };
    match engine.create_network(request).await {
        Err(error) if status_of(&error) != Some(409) => Err(error),
        _ => Ok(oldest_bridge(engine).await?.unwrap_or(PUBLIC.to_owned())),
    }
}

async fn oldest_bridge(engine: &Docker) -> Result<Option<String>, Error> {
    let all = engine.list_networks(None).await?.into_iter();
    let ours = all.filter(|network| network.name.as_deref() == Some(PUBLIC));
    Ok(ours
        .min_by(|a, b| a.created.cmp(&b.created))
        .and_then(|network| network.id))
}
