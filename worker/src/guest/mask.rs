//! Takes secrets out of a stream, wherever its chunks happen to end.

#[derive(Clone)]
pub(super) struct Mask {
    secrets: Vec<String>,
    /// The end of the stream so far, which may be the start of a secret.
    held: Vec<u8>,
}

impl Mask {
    pub fn of(secrets: Vec<String>) -> Self {
        Self {
            secrets,
            held: Vec::new(),
        }
    }

    /// As much of the stream as can be passed on.
    pub fn push(&mut self, chunk: Vec<u8>) -> Vec<u8> {
        if self.secrets.is_empty() {
            return chunk;
        }
        let mut bytes = [self.finish(), chunk].concat();
        for secret in &self.secrets {
            for start in memchr::memmem::find_iter(&bytes, secret).collect::<Vec<_>>() {
                bytes[start..start + secret.len()].fill(b'*');
            }
        }
        let undecided = self
            .secrets
            .iter()
            .filter_map(|secret| unfinished_length(&bytes, secret))
            .max()
            .unwrap_or(0);
        self.held = bytes.split_off(bytes.len() - undecided);
        bytes
    }

    /// The rest, once the stream has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

/// The length of the longest start of `secret` with which `bytes` end.
fn unfinished_length(bytes: &[u8], secret: &str) -> Option<usize> {
    (1..secret.len())
        .rev()
        .find(|length| bytes.ends_with(&secret.as_bytes()[..*length]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_the_stream_is_cut() {
        let text = b"a tok token-1 token-1token-1 toke";
        for size in 1..text.len() {
            let mut mask = Mask::of(vec!["token-1".to_owned()]);
            let mut shown: Vec<u8> = text
                .chunks(size)
                .flat_map(|chunk| mask.push(chunk.into()))
                .collect();
            shown.extend(mask.finish());
            assert_eq!(shown, b"a tok ******* ************** toke");
        }
    }
}
