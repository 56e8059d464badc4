//! The small supervisor that is the first process of every sandbox, and its protocol.
//!
//! The supervisor's source is in `supervisor/`. It uses the standard library alone and looks up
//! no host or user, so it links statically and runs in any image.

#[cfg(test)]
mod elf;
pub mod protocol;

/// The supervisor, as a static Linux executable.
pub const EXECUTABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest"));

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::protocol::*;

    /// As `any::<Vec<String>>()`, which would parse this pattern again for each string.
    fn texts() -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec(prop::string::string_regex("\\PC*").unwrap(), 0..100)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_request_survives_its_frame(
            channel: u32, argv in texts(), env in texts(), folder: String, private_output: bool
        ) {
            let request = Request::Exec { argv, env, folder, private_output };
            let frame = frame(channel, &request);
            let (header, body) = frame.split_first_chunk().unwrap();
            prop_assert_eq!(body_len(*header).unwrap(), body.len());
            prop_assert_eq!(unframe::<Request>(body).unwrap(), (channel, request));
            prop_assert!(unframe::<Request>(&body[..body.len() - 1]).is_err());
        }

        #[test]
        fn noise_decodes_only_to_what_would_encode_to_it(tag in 0..12u8, noise in prop::collection::vec(0..3u8, 0..12)) {
            let body = [&[0, 0, 0, 0, tag], &noise[..]].concat();
            if let Ok((channel, event)) = unframe::<Event>(&body) {
                prop_assert_eq!(&frame(channel, &event)[4..], &body[..]);
            }
        }
    }
}
