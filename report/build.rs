//! Has Cargo notice a change to the pages' code, which `include_dir!` does not track.

fn main() {
    println!("cargo::rerun-if-changed=web");
}
