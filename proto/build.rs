//! Generates the gRPC code, with no need for `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=skilltrial");
    let descriptors = protox::compile(["skilltrial/v1/coordinator.proto"], ["."])?;
    Ok(tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?)
}
