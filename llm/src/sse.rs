//! Splits a stream of server-sent events into their data.

/// An event or a whole response past this is not read. In Responses, the event with the counts
/// repeats all the output, and the request's instructions and tools.
pub(crate) const MAX_EVENT: usize = 64 << 20;

/// An error is far shorter than this.
const MAX_OTHER: usize = 64 << 10;

/// Finds each `data:` line, wherever the chunks of the stream happen to end.
#[derive(Debug, Default)]
pub(crate) struct DataLines {
    line: Vec<u8>,
    too_long: bool,
    /// The lines from the first that begins a JSON document outside any event.
    other: Vec<u8>,
}

impl DataLines {
    pub(crate) fn feed(&mut self, chunk: &[u8], mut take: impl FnMut(&[u8])) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.too_long |= self.line.len() + piece.len() > MAX_EVENT;
            if !self.too_long {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line(&mut take);
                self.line.clear();
                self.too_long = false;
            }
        }
    }

    /// What the stream held besides its events.
    pub(crate) fn other_lines(&self) -> &[u8] {
        &self.other
    }

    fn end_line(&mut self, take: &mut impl FnMut(&[u8])) {
        if self.too_long {
            return;
        }
        let is_document = self.line.starts_with(b"{") || !self.other.is_empty();
        if let Some(data) = self.line.strip_prefix(b"data:") {
            take(data.trim_ascii());
        } else if is_document && self.other.len() + self.line.len() <= MAX_OTHER {
            self.other.extend_from_slice(&self.line);
        }
    }
}
