//! Compiles the supervisor as a static executable, for `lib.rs` to embed.
//!
//! It calls `rustc` itself because Cargo's own settings for static linking are silently ignored
//! by `cargo install --git`.

use std::{env, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=supervisor");
    println!("cargo::rerun-if-changed=src/protocol.rs");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));

    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["supervisor/main.rs", "--crate-name=skilltrial_guest", "--edition=2024"]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-Ccodegen-units=1"]);
    rustc.args(["-Ctarget-feature=+crt-static", "--target", &variable("TARGET")]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("guest"));
    assert!(
        rustc.status().expect("rustc starts").success(),
        "the guest did not compile. It needs Linux and a static C library \
         (libc6-dev on Debian and Ubuntu, glibc-static on Fedora)"
    );
}
