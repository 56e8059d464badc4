//! What a task may reach at its start, while the agent works, and while it is graded.

use std::path::Path;

use skilltrial_domain::{Access, HostRule, Network, Problem};

use super::config::{Config, MachineTable, NetworkMode};

pub(super) fn read(config: &Config, path: &Path) -> Result<Network, Problem> {
    let Config {
        agent,
        verifier,
        environment,
        ..
    } = config;
    let start = machine_access(environment, path)?;
    let for_agent = stated_access(agent.network_mode, agent.allowed_hosts.as_deref(), path)?;
    let graded_in = verifier.environment.as_ref().unwrap_or(environment);
    let where_graded = machine_access(graded_in, path)?;
    let for_verifier = stated_access(
        verifier.network_mode,
        verifier.allowed_hosts.as_deref(),
        path,
    )?;
    Ok(Network {
        agent: for_agent.unwrap_or_else(|| start.clone()),
        grading: for_verifier.unwrap_or(where_graded),
        start,
    })
}

fn machine_access(table: &MachineTable, path: &Path) -> Result<Access, Problem> {
    let stated = stated_access(table.network_mode, table.allowed_hosts.as_deref(), path)?;
    Ok(match stated {
        Some(access) => access,
        None if table.allow_internet == Some(false) => Access::None,
        None => Access::Public,
    })
}

/// What a table's `network_mode` and `allowed_hosts` ask for, if it has them.
fn stated_access(
    mode: Option<NetworkMode>,
    hosts: Option<&[HostRule]>,
    path: &Path,
) -> Result<Option<Access>, Problem> {
    match (mode, hosts.unwrap_or_default()) {
        (None, []) => Ok(None),
        (Some(NetworkMode::Public), []) => Ok(Some(Access::Public)),
        (Some(_), []) => Ok(Some(Access::None)),
        (Some(NetworkMode::Allowlist), hosts) => Ok(Some(Access::Hosts(hosts.to_vec()))),
        _ => Err(Problem::at(
            path,
            "`allowed_hosts` has no `network_mode` of allowlist beside it",
            "set that mode, or remove the hosts",
        )),
    }
}
