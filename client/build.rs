//! Has Cargo notice a change to the embedded tasks, which `include_dir!` does not track.

fn main() {
    println!("cargo::rerun-if-changed=../tasks");
}
