//! Gets the supervisor as a static Linux executable, for `lib.rs` to embed.
//!
//! It calls `rustc` itself because Cargo's own settings for static linking are silently ignored
//! by `cargo install --git`. The flags are in `rustc.args`, which `build-linux.sh` reads too.

#[path = "src/elf.rs"]
mod elf;

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
};

const SOURCES: [&str; 4] = [
    "supervisor",
    "src/protocol.rs",
    "rustc.args",
    "build-linux.sh",
];

/// Names a guest that was built elsewhere, for a target that is not Linux.
const PREBUILT: &str = "SKILLTRIAL_GUEST";

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let output = Path::new(&variable("OUT_DIR")).join("guest");
    let made = match &*variable("CARGO_CFG_TARGET_OS") {
        "linux" => compile(&output),
        _ => obtain(&output),
    };
    if let Err(problem) = made {
        println!("cargo::error={problem}");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn compile(output: &Path) -> Result<(), String> {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["@rustc.args", "--target", &variable("TARGET"), "-o"])
        .arg(output);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc
        .status()
        .map_err(|error| format!("rustc cannot be run: {error}"))?;
    // A panic, so that Cargo shows what rustc said.
    assert!(
        status.success(),
        "the guest did not compile. It needs a static C library \
         (libc6-dev on Debian and Ubuntu, glibc-static on Fedora)"
    );
    Ok(())
}

/// Sandboxes are Linux whatever the host is, and have its processor.
fn obtain(output: &Path) -> Result<(), String> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let architecture = variable("CARGO_CFG_TARGET_ARCH");
    let by_hand = format!(
        "run `guest/build-linux.sh FILE` of this commit on {architecture} Linux, and name that \
         file in {PREBUILT}"
    );
    let guest = match env::var_os(PREBUILT).filter(|path| !path.is_empty()) {
        Some(path) => {
            // Cargo runs this script in `guest/`, and its users are in the folder above.
            let path = Path::new(&variable("CARGO_MANIFEST_DIR"))
                .with_file_name("")
                .join(path);
            println!("cargo::rerun-if-changed={}", path.display());
            read_prebuilt(&path, &architecture).map_err(|cause| {
                format!(
                    "{PREBUILT} names {}, which {cause}; {by_hand}",
                    path.display()
                )
            })?
        }
        None => build_in_docker(&architecture)
            .map_err(|cause| format!("the Linux guest {cause}; start Docker, or {by_hand}"))?,
    };
    fs::write(output, guest).map_err(|error| format!("{}: {error}", output.display()))
}

fn read_prebuilt(path: &Path, architecture: &str) -> Result<Vec<u8>, String> {
    let guest = fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
    elf::check(&guest, architecture)?;
    Ok(guest)
}

fn build_in_docker(architecture: &str) -> Result<Vec<u8>, String> {
    let guest = compile_in_container(architecture)
        .map_err(|cause| format!("could not be built in Docker: {cause}"))?;
    elf::check(&guest, architecture)?;
    Ok(guest)
}

/// Files go in and out by pipes, since an engine's virtual machine shares only some folders.
fn compile_in_container(architecture: &str) -> Result<Vec<u8>, String> {
    let platform = match architecture {
        "x86_64" => "linux/amd64",
        "aarch64" => "linux/arm64",
        other => return Err(format!("skilltrial does not run on {other}")),
    };
    let mut tar = Command::new("tar")
        .args(["-cf", "-"])
        .args(SOURCES)
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| format!("`tar` cannot be run: {error}"))?;
    let script = "mkdir /tmp/src && cd /tmp/src && tar --no-same-owner -xf - \
        && sh build-linux.sh guest >&2 && cat guest";
    let built = Command::new("docker")
        .args([
            "run",
            "--rm",
            "--interactive",
            "--network=none",
            "--platform",
            platform,
        ])
        .arg(format!("rust:{}-slim", variable("CARGO_PKG_RUST_VERSION")))
        .args(["sh", "-c", script])
        .stdin(tar.stdout.take().expect("its output is piped"))
        .output();
    let _ = tar.wait();
    let built = built.map_err(|error| format!("`docker` cannot be run: {error}"))?;
    if !built.status.success() {
        let errors = String::from_utf8_lossy(&built.stderr);
        return Err(errors.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    Ok(built.stdout)
}
