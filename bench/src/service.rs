//! A coordinator or a worker as a process of its own, and what it uses.

use std::{
    fs::{self, File},
    process::Child,
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, bail};

use crate::harness::Harness;

/// Linux counts a process's time in hundredths of a second.
const MS_PER_TICK: f64 = 10.0;

/// It is killed when it is dropped.
pub struct Service(Child);

impl Service {
    /// A new coordinator, and its address.
    pub fn coordinator(harness: &Harness) -> Result<(Self, String)> {
        harness.clear("coordinator");
        let service = Self::start(harness, "coordinator", "--listen 127.0.0.1:0")?;
        for _ in 0..600 {
            let log = fs::read_to_string(harness.path("coordinator.log"))?;
            if let Some((address, _)) = log
                .split_once("http://")
                .and_then(|(_, rest)| rest.split_once(','))
            {
                return Ok((service, address.to_owned()));
            }
            sleep(Duration::from_millis(50));
        }
        bail!(
            "the coordinator did not start: {}",
            fs::read_to_string(harness.path("coordinator.log"))?
        )
    }

    /// A worker with an empty cache.
    pub fn worker(harness: &Harness, address: &str, flags: &str) -> Result<Self> {
        harness.clear("worker");
        Self::start(
            harness,
            "worker",
            &format!("--coordinator http://{address} {flags}"),
        )
    }

    fn start(harness: &Harness, role: &str, flags: &str) -> Result<Self> {
        let log = File::create(harness.path(&format!("{role}.log")))?;
        Ok(Self(
            harness
                .skilltrial(&format!("{role} --data-dir {role} {flags}"))
                .stderr(log)
                .spawn()?,
        ))
    }

    /// The most memory that it has held, in MB.
    pub fn peak_mb(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .context("it has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }

    /// The processor time that it has used, in milliseconds.
    pub fn cpu_ms(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let user_and_system = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .skip(11)
            .take(2);
        Ok(user_and_system
            .map(str::parse::<f64>)
            .sum::<Result<f64, _>>()?
            * MS_PER_TICK)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
