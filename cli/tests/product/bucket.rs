//! Real SeaweedFS in a container, with one bucket behind a key.

use std::{net::TcpListener, process::Command};

use crate::{
    needs::{self, docker_says},
    project::{Project, eventually},
};

pub const VARIABLES: [(&str, &str); 2] = [
    ("AWS_ACCESS_KEY_ID", "dummy-id"),
    ("AWS_SECRET_ACCESS_KEY", "dummy-secret-of-the-bucket"),
];

/// Its container goes when it is dropped.
pub struct Bucket {
    pub container: String,
    /// From this machine.
    pub url: String,
}

impl Bucket {
    pub fn start(project: &Project, network: &str) -> Option<Self> {
        let weed = needs::seaweedfs()?;
        // A port that the engine chose would change when the container starts again.
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let bucket = Self {
            container: format!("{}-bucket", project.run_id().to_lowercase()),
            url: format!("http://{address}/evidence/trials"),
        };
        let variables = VARIABLES
            .map(|(name, value)| format!("--env={name}={value}"))
            .join(" ");
        let line = format!(
            "run --detach --name={} --network={network} --publish={address}:8333 {variables} \
             --volume={weed}:/weed:ro {} /weed server -dir=/var/tmp -ip=127.0.0.1 -ip.bind=0.0.0.0 \
             -s3 -master.telemetry=false -master.volumeSizeLimitMB=64",
            bucket.container,
            skilltrial_client::internal::default_image()
        );
        docker_says(&Vec::from_iter(line.split(' ')));
        eventually("the bucket takes objects", || {
            bucket.call("PUT", "");
            bucket.call("PUT", "/ready").is_some()
        });
        Some(bucket)
    }

    fn call(&self, method: &str, path: &str) -> Option<String> {
        let user = VARIABLES.map(|(_, value)| value).join(":");
        let line = format!(
            "exec {} curl --silent --fail --request {method} --aws-sigv4 aws:amz:us-east-1:s3 --user {user} \
             --header x-amz-content-sha256:UNSIGNED-PAYLOAD http://127.0.0.1:8333/evidence{path}",
            self.container
        );
        let output = Command::new("docker")
            .args(line.split(' '))
            .output()
            .unwrap();
        output
            .status
            .success()
            .then(|| String::from_utf8(output.stdout).unwrap())
    }

    pub fn packs(&self) -> usize {
        self.call("GET", "").unwrap().matches(".pack</Key>").count()
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        let _ = Command::new("docker")
            .args(["rm", "--force", &self.container])
            .output();
    }
}
