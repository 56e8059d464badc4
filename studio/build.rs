//! Has Cargo notice a change to the embedded prompts, which `include_dir!` does not track.

fn main() {
    println!("cargo::rerun-if-changed=prompts");
}
