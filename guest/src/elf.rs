//! Tells whether a file can be the guest. `build.rs` uses it.

const PT_INTERP: u64 = 3;

/// Refuses all but a static Linux executable for `architecture`, as Rust names it.
pub fn check(file: &[u8], architecture: &str) -> Result<(), String> {
    if !file.starts_with(b"\x7fELF\x02\x01") {
        return Err("is not a 64-bit Linux executable".to_owned());
    }
    let own = match number_at(file, 18, 2)? {
        62 => "x86_64",
        183 => "aarch64",
        _ => "another processor",
    };
    if own != architecture {
        return Err(format!(
            "is for {own}, and this build is for {architecture}"
        ));
    }
    let table = number_at(file, 32, 8)?;
    let entry_size = number_at(file, 54, 2)?;
    for index in 0..number_at(file, 56, 2)? {
        let entry = table.saturating_add(index * entry_size);
        if number_at(file, entry, 4)? == PT_INTERP {
            return Err("is not linked statically".to_owned());
        }
        // The last byte of its segment.
        let end = number_at(file, entry + 8, 8)?.saturating_add(number_at(file, entry + 32, 8)?);
        number_at(file, end.saturating_sub(1), 1)?;
    }
    Ok(())
}

/// The little-endian number of `width` bytes at `offset`.
fn number_at(file: &[u8], offset: u64, width: usize) -> Result<u64, &'static str> {
    let bytes = file
        .get(offset as usize..)
        .and_then(|rest| rest.get(..width))
        .ok_or("is cut short")?;
    let mut padded = [0; 8];
    padded[..width].copy_from_slice(bytes);
    Ok(u64::from_le_bytes(padded))
}

#[cfg(test)]
mod tests {
    use std::env::consts::ARCH;

    use super::*;
    use crate::EXECUTABLE;

    #[test]
    fn the_guest_is_whole_and_static_and_for_this_processor() {
        assert_eq!(check(EXECUTABLE, ARCH), Ok(()));
    }

    #[test]
    fn any_other_file_is_refused() {
        let mut dynamic = EXECUTABLE.to_vec();
        dynamic[64..68].copy_from_slice(&3u32.to_le_bytes());
        for (file, architecture, cause) in [
            (
                &b"\xcf\xfa\xed\xfe"[..],
                ARCH,
                "not a 64-bit Linux executable",
            ),
            (EXECUTABLE, "s390x", "and this build is for s390x"),
            (&EXECUTABLE[..9000], ARCH, "cut short"),
            (&dynamic, ARCH, "not linked statically"),
        ] {
            assert!(
                check(file, architecture).unwrap_err().ends_with(cause),
                "{cause}"
            );
        }
    }
}
