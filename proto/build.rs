//! Generates the gRPC code, with no need for `protoc`.

use std::{env, fs, path::Path};

use protox::prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=skilltrial");
    let descriptors = protox::compile(["skilltrial/v1/coordinator.proto"], ["."])?;
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("descriptors.bin"),
        descriptors.encode_to_vec(),
    )?;
    Ok(tonic_prost_build::configure()
        .bytes(".")
        .compile_fds(descriptors)?)
}
