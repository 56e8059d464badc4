//! What a sandbox may reach.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{Problem, text::clip};

/// What a sandbox may reach during one phase of a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    /// Nothing.
    #[default]
    None,
    /// These hosts, through the worker.
    Hosts(Vec<HostRule>),
    /// An ordinary network.
    Public,
}

impl Access {
    /// The name used in results.
    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Hosts(rules) if rules.contains(&HostRule::Any) => "public",
            Self::Hosts(_) => "allowlist",
            Self::Public => "public",
        }
    }

    fn capped(&self, cap: NetworkCap) -> Self {
        match (cap, self) {
            (NetworkCap::None, _) => Self::None,
            (NetworkCap::Proxy, Self::Public) => Self::Hosts(vec![HostRule::Any]),
            (NetworkCap::Proxy, Self::Hosts(rules)) => {
                let public = rules.iter().filter(|rule| !rule.is_private());
                Self::Hosts(public.cloned().collect())
            }
            _ => self.clone(),
        }
    }
}

/// A task's network, phase by phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Network {
    /// While the image's entrypoint and health check run.
    pub start: Access,
    /// While the agent works.
    pub agent: Access,
    /// While the tests run.
    pub grading: Access,
}

impl Network {
    /// Each phase's access, in order.
    pub fn phases(&self) -> [&Access; 3] {
        [&self.start, &self.agent, &self.grading]
    }

    /// Whether no phase reaches anything.
    pub fn is_closed(&self) -> bool {
        *self == Self::default()
    }

    /// What is left of it under a run's settings. `allowed` is added to the agent's phase.
    pub fn granted(&self, cap: NetworkCap, allowed: &[HostRule]) -> Self {
        let agent = match self.agent.capped(cap) {
            Access::None if !allowed.is_empty() => Access::Hosts(allowed.to_vec()),
            Access::Hosts(own) => Access::Hosts([&own, allowed].concat()),
            unchanged => unchanged,
        };
        Self {
            start: self.start.capped(cap),
            agent,
            grading: self.grading.capped(cap),
        }
    }
}

/// How much of the network that they ask for tasks get. A greater cap is stricter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NetworkCap {
    /// All of it.
    #[default]
    Task,
    /// Only public addresses, through the worker.
    Proxy,
    /// None of it.
    None,
}

/// One entry of an allow-list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum HostRule {
    /// `*`: any host.
    Any,
    /// One name, in lower case.
    Name(String),
    /// `*.example.com`: every name below this one, but not the name itself.
    Below(String),
    /// An address or a range. Only this kind of entry opens a private address.
    Addresses(IpNet),
}

/// Ranges that lead to the worker's machine, its own network or a cloud's metadata service.
const PRIVATE_RANGES: [&str; 17] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
    "::/64",
    "64:ff9b:1::/48",
    "2002::/16",
    "fc00::/7",
    "fe80::/9",
    "ff00::/8",
];

fn overlaps_private(range: &IpNet) -> bool {
    PRIVATE_RANGES
        .iter()
        .filter_map(|private| private.parse::<IpNet>().ok())
        .any(|private| private.contains(range) || range.contains(&private))
}

/// Whether `address` is not on the public internet, however it is written.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        // NAT64 carries an IPv4 address in its last 32 bits.
        IpAddr::V6(address) if address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_private(IpAddr::V4((address.to_bits() as u32).into()))
        }
        address => overlaps_private(&address.into()),
    }
}

impl HostRule {
    /// Whether it lets `host`, a name or an address, be asked for.
    pub fn names(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        match self {
            Self::Any => true,
            Self::Name(name) => host == *name,
            Self::Below(parent) => host
                .strip_suffix(parent)
                .is_some_and(|child| child.ends_with('.')),
            Self::Addresses(_) => host.parse().is_ok_and(|address| self.lists(address)),
        }
    }

    /// Whether it lists this very address.
    pub fn lists(&self, address: IpAddr) -> bool {
        matches!(self, Self::Addresses(range) if range.contains(&address.to_canonical()))
    }

    /// Whether it opens a private address.
    pub fn is_private(&self) -> bool {
        matches!(self, Self::Addresses(range) if overlaps_private(range))
    }
}

impl FromStr for HostRule {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let entry = text.trim().trim_end_matches('.').to_ascii_lowercase();
        if let Ok(address) = entry.parse::<IpAddr>() {
            return Ok(Self::Addresses(address.to_canonical().into()));
        }
        if let Ok(range) = entry.parse() {
            return Ok(Self::Addresses(range));
        }
        if text.trim() == "*" {
            return Ok(Self::Any);
        }
        if let Some(parent) = entry.strip_prefix("*.")
            && is_host_name(parent)
        {
            return Ok(Self::Below(parent.to_owned()));
        }
        if is_host_name(&entry) {
            return Ok(Self::Name(entry));
        }
        Err(Problem::new(
            format!("`{}` is not a host", clip(text, 100)),
            "give a name, *.suffix, an address or a CIDR range, with no port, scheme or path",
        ))
    }
}

/// A name that ends in a number is a mistyped address.
fn is_host_name(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or_default();
    name.split('.').all(is_label) && last.parse::<u64>().is_err()
}

fn is_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && label
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl fmt::Display for HostRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => formatter.write_str("*"),
            Self::Name(name) => formatter.write_str(name),
            Self::Below(parent) => write!(formatter, "*.{parent}"),
            Self::Addresses(range) => write!(formatter, "{range}"),
        }
    }
}

impl TryFrom<String> for HostRule {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(entries: &[&str]) -> Access {
        Access::Hosts(entries.iter().copied().map(rule).collect())
    }

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    #[test]
    fn a_rule_names_only_its_own_hosts() {
        for (entry, named, other) in [
            (" Example.COM. ", "example.com.", "www.example.com"),
            ("*.example.com", "a.b.EXAMPLE.com", "example.com"),
            ("*.example.com", "a.example.com", "badexample.com"),
            ("10.1.0.0/16", "::ffff:10.1.2.3", "10.2.0.1"),
            ("2001:db8::1", "2001:db8:0::1", "2001:db8::2"),
        ] {
            assert!(
                rule(entry).names(named) && !rule(entry).names(other),
                "{entry}"
            );
            assert_eq!(rule(&rule(entry).to_string()), rule(entry));
        }
        for entry in [
            "",
            "https://a.com",
            "a.com:443",
            "a.com/x",
            "a.*.com",
            "10.0.0.256",
            "*.",
        ] {
            assert!(entry.parse::<HostRule>().is_err(), "{entry}");
        }
    }

    #[test]
    fn a_private_address_is_known_in_every_spelling() {
        assert!(
            PRIVATE_RANGES
                .iter()
                .all(|range| range.parse::<IpNet>().is_ok())
        );
        let private = "0.0.0.0 127.0.0.2 10.9.9.9 172.31.0.1 192.168.1.1 169.254.169.254 \
            100.100.100.200 255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 fd00:ec2::254 fe80::1";
        assert!(
            private
                .split_whitespace()
                .all(|address| is_private(address.parse().unwrap()))
        );
        let public = "172.32.0.1 203.0.113.7 ::ffff:203.0.113.7 64:ff9b::cb00:7107 2001:db8::1";
        assert!(
            !public
                .split_whitespace()
                .any(|address| is_private(address.parse().unwrap()))
        );
    }

    #[test]
    fn a_cap_narrows_the_task_and_never_the_users_hosts() {
        let asked = Network {
            start: Access::None,
            agent: hosts(&["a.com", "0.0.0.0/0"]),
            grading: Access::Public,
        };
        let granted = |cap| asked.granted(cap, &[rule("10.0.0.1")]);
        assert_eq!(granted(NetworkCap::Task).grading, Access::Public);
        assert_eq!(
            granted(NetworkCap::Proxy).phases(),
            [
                &Access::None,
                &hosts(&["a.com", "10.0.0.1"]),
                &hosts(&["*"])
            ]
        );
        assert_eq!(
            granted(NetworkCap::None).phases(),
            [&Access::None, &hosts(&["10.0.0.1"]), &Access::None]
        );
    }
}
