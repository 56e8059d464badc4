//! The parts of a Markdown body, by their offsets in the file.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use crate::pattern::Pattern;

static QUOTATION: Pattern = Pattern::new(r#" "[^"\n]*" "#);
static CURLY_QUOTATION: Pattern = Pattern::new(r"“ (?u:[^“”\n])* ”");
static COMMENT: Pattern = Pattern::new(r"<!-- (?s:.)*? (--> | \z)");
/// A link definition that nothing uses, which is Markdown's other way to write a comment.
static LINK_COMMENT: Pattern = Pattern::new(r"^\[ [^\]\n]* \]: \x20* (\#|<>) \x20+ .+");

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Heading(usize),
    Paragraph,
    Item,
    Row,
    Code,
}

/// A stretch of text with no other block inside it.
pub(crate) struct Block {
    pub kind: Kind,
    pub range: Range<usize>,
    /// The index of the heading above it.
    pub heading: Option<usize>,
    /// For an item, row or code: the index of the block that introduces it.
    pub lead: Option<usize>,
}

pub(crate) struct List {
    pub start: usize,
    pub ordered: bool,
    pub depth: usize,
    /// Where each item starts.
    pub items: Vec<usize>,
}

pub(crate) struct Link {
    pub start: usize,
    pub destination: String,
}

#[derive(Default)]
pub(crate) struct Markdown {
    /// The file with all but its prose blanked out, so that offsets stay the same.
    pub prose: String,
    /// As `prose`, without quotations either: what the author says, and does not merely cite.
    pub own_words: String,
    /// In order.
    pub blocks: Vec<Block>,
    pub lists: Vec<List>,
    /// The words of each heading.
    pub headings: Vec<String>,
    pub links: Vec<Link>,
    has_code_span: bool,
    /// In order, and never one inside another.
    bold: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
    pub unclosed_fence: Option<usize>,
}

impl Markdown {
    /// Parses `text` from `body_start` on.
    pub fn parse(text: &str, body_start: usize) -> Self {
        let blank: Vec<_> = text.bytes().map(blanked).collect();
        let mut reader = Reader {
            text,
            prose: blank.clone(),
            own_words: blank,
            ..Reader::default()
        };
        let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
        for (event, range) in Parser::new_ext(&text[body_start..], options).into_offset_iter() {
            reader.take(event, range.start + body_start..range.end + body_start);
        }
        let Reader {
            mut parts,
            prose,
            mut own_words,
            ..
        } = reader;
        parts.prose = String::from_utf8_lossy(&prose).into_owned();
        for range in QUOTATION
            .all(&parts.prose)
            .chain(CURLY_QUOTATION.all(&parts.prose))
        {
            own_words[range].fill(b' ');
        }
        parts.own_words = String::from_utf8_lossy(&own_words).into_owned();
        for range in LINK_COMMENT.all(text) {
            if parts.block_at(range.start).is_none() {
                parts.comments.push(range);
            }
        }
        parts
    }

    pub fn block_at(&self, offset: usize) -> Option<&Block> {
        let index = self
            .blocks
            .partition_point(|block| block.range.end <= offset);
        self.blocks
            .get(index)
            .filter(|block| block.range.contains(&offset))
    }

    pub fn is_bold(&self, offset: usize) -> bool {
        let index = self.bold.partition_point(|range| range.end <= offset);
        self.bold
            .get(index)
            .is_some_and(|range| range.contains(&offset))
    }

    pub fn has_code(&self) -> bool {
        self.has_code_span || self.blocks.iter().any(|block| block.kind == Kind::Code)
    }
}

fn blanked(byte: u8) -> u8 {
    if byte == b'\n' { byte } else { b' ' }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    parts: Markdown,
    prose: Vec<u8>,
    own_words: Vec<u8>,
    /// The kind of block that the next text belongs to.
    kind: Option<Kind>,
    /// Whether the last block may still grow.
    block_is_open: bool,
    heading: Option<usize>,
    lead: Option<usize>,
    open_lists: Vec<List>,
    quote_depth: usize,
}

impl Reader<'_> {
    fn take(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, range),
            Event::End(TagEnd::List(_)) => {
                self.parts.lists.extend(self.open_lists.pop());
                if self.open_lists.is_empty() {
                    self.lead = None;
                }
            }
            Event::End(TagEnd::BlockQuote(_)) => self.quote_depth -= 1,
            Event::End(TagEnd::CodeBlock | TagEnd::Heading(_)) => self.expect(Kind::Item),
            Event::Text(_) if self.kind == Some(Kind::Code) => {}
            Event::Text(words) => {
                self.keep_as_prose(range.clone());
                self.extend_block(range, &words);
            }
            Event::Code(code) => {
                self.parts.has_code_span = true;
                self.extend_block(range, &code);
            }
            Event::InlineHtml(_) => self.html(range),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        match tag {
            Tag::Heading { level, .. } => {
                self.expect(Kind::Heading(level as usize));
                self.parts.headings.push(String::new());
            }
            Tag::Paragraph if self.open_lists.is_empty() => self.expect(Kind::Paragraph),
            Tag::Paragraph => self.expect(Kind::Item),
            Tag::TableHead => self.expect(Kind::Paragraph),
            Tag::TableRow => self.expect(Kind::Row),
            Tag::List(first) => self.open_lists.push(List {
                start: range.start,
                ordered: first.is_some(),
                depth: self.open_lists.len() + 1,
                items: Vec::new(),
            }),
            Tag::Item => {
                self.expect(Kind::Item);
                if let Some(list) = self.open_lists.last_mut() {
                    list.items.push(range.start);
                }
            }
            Tag::CodeBlock(kind) => {
                let runs_to_end = self.text[range.end..].trim_start().is_empty();
                if matches!(kind, CodeBlockKind::Fenced(_))
                    && runs_to_end
                    && !is_closed(&self.text[range.clone()])
                {
                    self.parts.unclosed_fence = Some(range.start);
                }
                self.expect(Kind::Code);
                self.extend_block(range, "");
            }
            Tag::HtmlBlock => {
                // Skills wrap plain instructions in tags such as `<important>`.
                self.expect(Kind::Paragraph);
                self.keep_as_prose(range.clone());
                self.extend_block(range.clone(), "");
                self.html(range);
            }
            Tag::BlockQuote(_) => self.quote_depth += 1,
            Tag::Strong if !self.parts.is_bold(range.start) => self.parts.bold.push(range),
            Tag::Link {
                link_type: LinkType::Email,
                ..
            } => {}
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.parts.links.push(Link {
                    start: range.start,
                    destination: dest_url.to_string(),
                });
            }
            _ => {}
        }
    }

    fn expect(&mut self, kind: Kind) {
        self.kind = Some(kind);
        self.block_is_open = false;
    }

    fn keep_as_prose(&mut self, range: Range<usize>) {
        let bytes = &self.text.as_bytes()[range.clone()];
        self.prose[range.clone()].copy_from_slice(bytes);
        if self.quote_depth == 0 {
            self.own_words[range].copy_from_slice(bytes);
        }
    }

    fn html(&mut self, range: Range<usize>) {
        for comment in COMMENT.all(&self.text[range.clone()]) {
            let comment = range.start + comment.start..range.start + comment.end;
            for at in comment.clone() {
                self.prose[at] = blanked(self.prose[at]);
                self.own_words[at] = self.prose[at];
            }
            self.parts.comments.push(comment);
        }
    }

    fn extend_block(&mut self, range: Range<usize>, words: &str) {
        let kind = self.kind.unwrap_or(Kind::Paragraph);
        if let (Kind::Heading(_), Some(heading)) = (kind, self.parts.headings.last_mut()) {
            heading.push_str(words);
        }
        if self.block_is_open
            && let Some(block) = self.parts.blocks.last_mut()
        {
            block.range.end = block.range.end.max(range.end);
            return;
        }
        let index = self.parts.blocks.len();
        let lead = match kind {
            Kind::Heading(_) => {
                self.heading = Some(index);
                self.lead = None;
                None
            }
            Kind::Paragraph => {
                self.lead = Some(index);
                None
            }
            Kind::Code => index
                .checked_sub(1)
                .filter(|at| self.parts.blocks[*at].kind != kind),
            Kind::Item | Kind::Row => self.lead,
        };
        self.parts.blocks.push(Block {
            kind,
            range,
            heading: self.heading,
            lead,
        });
        self.block_is_open = true;
    }
}

/// Whether a fenced block ends in a fence as long as its first.
fn is_closed(block: &str) -> bool {
    let last_line = block.trim_end().rsplit_once('\n').map(|(_, last)| last);
    last_line.is_some_and(|last| fence_length(last) >= fence_length(block))
}

fn fence_length(line: &str) -> usize {
    let line = line.trim_start_matches([' ', '\t', '>']);
    line.len() - line.trim_start_matches(['`', '~']).len()
}
