//! The flags that name a coordinator, and those of the Kubernetes sandbox.

use std::path::PathBuf;

use clap::{Args, value_parser};
use skilltrial_client::{KubernetesSettings, Remote};
use skilltrial_domain::Problem;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct RemoteArgs {
    /// The URL of a running coordinator. Its token is read from SKILLTRIAL_TOKEN
    #[arg(
        long,
        value_name = "URL",
        env = "SKILLTRIAL_COORDINATOR",
        hide_env_values = true
    )]
    coordinator: Option<String>,
    /// The CA certificate that signed the coordinator's certificate, as PEM [default: the system's
    /// roots]
    #[arg(
        long,
        value_name = "FILE",
        env = "SKILLTRIAL_CA_CERT",
        hide_env_values = true
    )]
    ca_cert: Option<String>,
}

impl RemoteArgs {
    pub fn for_client(&self) -> Option<Remote> {
        self.remote(Remote::new)
    }

    pub fn for_worker(&self) -> Option<Remote> {
        self.remote(Remote::for_worker)
    }

    fn remote(&self, new: fn(&str) -> Remote) -> Option<Remote> {
        let mut remote = new(unless_blank(&self.coordinator)?);
        remote.ca_cert = unless_blank(&self.ca_cert).map(PathBuf::from);
        Some(remote)
    }
}

/// A variable that is set to nothing counts as unset.
fn unless_blank(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.trim().is_empty())
}

pub fn needs_coordinator(what: &str) -> Problem {
    Problem::new(
        format!("{what} needs a coordinator"),
        "give --coordinator URL, or set SKILLTRIAL_COORDINATOR",
    )
}

#[derive(Args)]
#[command(next_help_heading = "With --sandbox kubernetes")]
pub struct KubernetesArgs {
    /// The namespace of the pods [default: the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// An image that contains this build of skilltrial and the agent. Pods copy both from it
    #[arg(long, value_name = "IMAGE")]
    tools_image: Option<String>,
    /// The pods' RuntimeClass
    #[arg(long, value_name = "NAME")]
    runtime_class: Option<String>,
    /// A label that the pods' nodes must have. Can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    node_selector: Vec<(String, String)>,
    /// A taint that the pods tolerate. Can be repeated
    #[arg(long, value_name = "KEY")]
    tolerate: Vec<String>,
    /// A Secret for pulling the pods' images. Can be repeated
    #[arg(long, value_name = "NAME")]
    image_pull_secret: Vec<String>,
    /// The disk space that a pod may use, in MiB
    #[arg(long, value_name = "MIB", default_value_t = KubernetesSettings::default().disk_mb)]
    #[arg(value_parser = value_parser!(u32).range(16..))]
    disk_mb: u32,
    /// Continue even if no NetworkPolicy cuts the pods off from the network
    #[arg(long)]
    allow_open_network: bool,
}

impl KubernetesArgs {
    pub fn settings(&self) -> KubernetesSettings {
        let mut settings = KubernetesSettings::default();
        settings.namespace.clone_from(&self.namespace);
        settings.tools_image.clone_from(&self.tools_image);
        settings.runtime_class.clone_from(&self.runtime_class);
        settings.node_selector = self.node_selector.iter().cloned().collect();
        settings.tolerations.clone_from(&self.tolerate);
        settings
            .image_pull_secrets
            .clone_from(&self.image_pull_secret);
        settings.disk_mb = self.disk_mb;
        settings.allow_open_network = self.allow_open_network;
        settings
    }
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("give KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
