//! Links, and the files that a skill brings with it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;

use super::safety;
use crate::{
    discover::Target,
    document::Document,
    findings::{Findings, excerpt},
    markdown::Kind,
    paths::{name_of, read_within, without_dots},
    pattern::Pattern,
    rules::Id,
    substance::words,
};

/// The most linked files that are read for one skill.
const MAX_LINKED_FILES: usize = 200;

/// A URL, an absolute path, or a stand-in for some path.
static NOT_A_LOCAL_PATH: Pattern =
    Pattern::new(r"\A ([a-z][\w+.-]*: | [/~]) | [<>{}$*] | \.\.\. | … | path/to | \A [^./\#]* \z");
/// It takes in a line number, so that a place in some report is not mistaken for a bundled file.
static FILE_NAME: Pattern = Pattern::new(r"[\w.~$/{}<>:@-]* \. [a-z] \w* (:\d+)? \b");
static BUNDLED: Pattern =
    Pattern::new(r"\A (scripts|references?|assets|templates) / [\w./-]+ \. [a-z]\w* \z");
static HYPOTHETICAL: Pattern = Pattern::new(
    r"example | \b e\.g\. | such \s as | \b (like|would|could|might|if|create|write|save|add) \b",
);
static IMPORT: Pattern = Pattern::new(r"(^|\x20) @ [\w./-]+ \.md \b");
static BACKSLASH_PATH: Pattern = Pattern::new(
    r"(^|[\x20`(]) (\.\\)? ([\w-]{2,} \\)+ [a-z][\w-]+ \. (md|py|sh|js|ts|json|ya?ml|txt) \b",
);
static HTML_ANCHOR: Pattern = Pattern::new(r#"\b (id|name) = ["'] [^"'\n]+ | \{\# [\w-]+"#);
static CONTENTS: Pattern = Pattern::new(r"contents | \]\(\# | \b (toc|index|sections?) \b");

/// A Markdown file of the skill's that the skill points to.
struct Linked {
    /// The line that first does so.
    line: u32,
    document: Document,
    anchors: HashSet<String>,
}

impl Linked {
    fn read(path: &Path, folder: &Path, line: u32) -> Option<Self> {
        let text = read_within(path, folder).ok()?;
        let document = Document::parse(&text, false);
        Some(Self {
            line,
            anchors: anchors(&document),
            document,
        })
    }
}

struct References<'a> {
    target: &'a Target,
    document: &'a Document,
    found: &'a mut Findings,
    /// `None` for a file that could not be read.
    linked: BTreeMap<PathBuf, Option<Linked>>,
}

/// Returns the number of words in the linked files, where a short skill may keep its substance.
pub(super) fn check(target: &Target, document: &Document, found: &mut Findings) -> usize {
    let mut references = References {
        target,
        document,
        found,
        linked: BTreeMap::new(),
    };
    references.check_links();
    if target.is_skill {
        references.check_named_files();
    } else {
        references.check_imports();
    }
    references.check_backslashes();
    references.check_linked_files()
}

impl References<'_> {
    fn check_links(&mut self) {
        let own_anchors = anchors(self.document);
        for link in &self.document.markdown.links {
            let Some((file, anchor)) = local_parts(&link.destination) else {
                continue;
            };
            let line = self.document.line_at(link.start);
            let shown = excerpt(&link.destination);
            let path = without_dots(&self.target.folder.join(&file));
            if !path.exists() {
                self.found
                    .add(Id::BrokenLink, line, format!("`{shown}` does not exist."));
                continue;
            }
            if self.target.is_skill && !path.starts_with(&self.target.folder) {
                let message = format!("`{shown}` is not part of the skill.");
                self.found.add(Id::OutsideLink, line, message);
            }
            let anchors = if file.is_empty() || file == name_of(&self.target.path) {
                Some(&own_anchors)
            } else {
                self.follow(path, line).map(|linked| &linked.anchors)
            };
            let is_line_number = anchor
                .strip_prefix('l')
                .is_some_and(|rest| rest.starts_with(char::is_numeric));
            let is_built_in = anchor.is_empty() || anchor == "top" || is_line_number;
            if !is_built_in && anchors.is_some_and(|anchors| !anchors.contains(&anchor)) {
                self.found.add(
                    Id::BrokenAnchor,
                    line,
                    format!("`{shown}` matches no heading."),
                );
            }
        }
    }

    fn check_imports(&mut self) {
        let prose = &self.document.markdown.prose;
        for range in IMPORT.all(prose) {
            let line = self.document.line_at(range.start);
            let import = prose[range].trim();
            let path = without_dots(&self.target.folder.join(&import[1..]));
            if path.exists() {
                self.follow(path, line);
            } else if !import.starts_with("@/") {
                let message = format!("`{}` does not exist.", excerpt(import));
                self.found.add(Id::BrokenLink, line, message);
            }
        }
    }

    /// Most paths are the user's project's, so only the usual folders of a skill count.
    fn check_named_files(&mut self) {
        let document = self.document;
        let folder = &self.target.folder;
        // A link's text often repeats its path, and links have been checked already.
        let links = document.markdown.links.iter();
        let mut seen: HashSet<_> = links.map(|link| plain_name(&link.destination)).collect();
        for block in &document.markdown.blocks {
            let text = &document.text[block.range.clone()];
            for range in FILE_NAME.all(text) {
                let at = block.range.start + range.start;
                let name = plain_name(&text[range]);
                let is_bundled = BUNDLED.is_in(name);
                let may_be_linked = name.ends_with(".md") && !NOT_A_LOCAL_PATH.is_in(name);
                if !(is_bundled || may_be_linked) || !seen.insert(name) {
                    continue;
                }
                let line = document.line_at(at);
                let path = without_dots(&folder.join(name));
                if path.exists() {
                    self.follow(path, line);
                } else if is_bundled
                    && is_in_own_folder(name, folder, block.kind)
                    && !is_hypothetical(document, at)
                {
                    let message = format!("`{}` is not in the skill's folder.", excerpt(name));
                    self.found.add(Id::MissingFile, line, message);
                }
            }
        }
    }

    fn check_backslashes(&mut self) {
        let document = self.document;
        for range in BACKSLASH_PATH.all(&document.text) {
            let block = document.markdown.block_at(range.end - 1);
            if block.is_some_and(|block| block.kind != Kind::Code) {
                let line = document.line_at(range.start);
                let path = excerpt(document.text[range].trim_start_matches([' ', '`', '(']));
                self.found.add(
                    Id::BackslashPath,
                    line,
                    format!("`{path}` works only on Windows."),
                );
            }
        }
    }

    /// Reads a Markdown file within the skill, once.
    fn follow(&mut self, path: PathBuf, line: u32) -> Option<&Linked> {
        let folder = &self.target.folder;
        let is_markdown = path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
        let is_itself = path == folder.join(name_of(&self.target.path));
        let has_room = self.linked.len() < MAX_LINKED_FILES || self.linked.contains_key(&path);
        if !is_markdown || is_itself || !has_room {
            return None;
        }
        self.linked
            .entry(path)
            .or_insert_with_key(|path| Linked::read(path, folder, line))
            .as_ref()
    }

    fn check_linked_files(self) -> usize {
        let folder = &self.target.folder;
        let mut word_count = 0;
        for (path, linked) in &self.linked {
            let Some(Linked { line, document, .. }) = linked else {
                continue;
            };
            let name = name_in_skill(path, folder).unwrap_or_default();
            word_count += words(document.body())
                .into_iter()
                .take(500)
                .collect::<HashSet<_>>()
                .len();
            for hazard in safety::hazards(document) {
                let own_line = document.line_at(hazard.offset);
                let message = format!("In `{name}`, line {own_line}: {}", hazard.message);
                self.found.add(hazard.id, *line, message);
            }
            if !self.target.is_skill {
                continue;
            }
            let lines = document.text.lines().count();
            let mut opening = document.text.lines().take(40);
            if lines > 300 && !opening.any(|line| CONTENTS.is_in(line)) {
                let message = format!("`{name}` has {lines} lines, and may be read only in part.");
                self.found.add(Id::LongReference, *line, message);
            }
            let onward = document
                .markdown
                .links
                .iter()
                .filter_map(|link| local_parts(&link.destination));
            let mut onward = onward
                .filter(|(file, _)| file.ends_with(".md") && !file.ends_with("SKILL.md"))
                .map(|(file, _)| without_dots(&path.with_file_name(file)))
                .filter(|next| !self.linked.contains_key(next) && next.is_file());
            if let Some(next) = onward.find_map(|next| name_in_skill(&next, folder)) {
                let message = format!("`{next}` is linked from `{name}`, but not from here.");
                self.found.add(Id::NestedReference, *line, message);
            }
        }
        word_count
    }
}

fn name_in_skill(path: &Path, folder: &Path) -> Option<String> {
    let relative = path.strip_prefix(folder).ok()?;
    Some(excerpt(&relative.to_string_lossy()))
}

/// Whether `name`, in a block of this kind, means one of the skill's folders and not the project's.
fn is_in_own_folder(name: &str, folder: &Path, kind: Kind) -> bool {
    let top = name.split('/').next().unwrap_or_default();
    folder.join(top).is_dir() || (kind != Kind::Code && top == "references")
}

fn plain_name(path: &str) -> &str {
    path.split('#')
        .next()
        .unwrap_or(path)
        .trim_start_matches("./")
}

/// Whether the text presents a file as an example, or as one that the agent is to make.
fn is_hypothetical(document: &Document, at: usize) -> bool {
    let (before, after) = document.around(at, at, 200);
    let block = document.markdown.block_at(at);
    let lead = block
        .and_then(|block| block.lead)
        .map(|lead| &document.markdown.blocks[lead].range);
    let lead = lead.map_or("", |range| document.around(range.end, range.end, 200).0);
    HYPOTHETICAL.is_in(before) || HYPOTHETICAL.is_in(lead) || after.contains(" would ")
}

/// The decoded file and lower-case anchor of a link to something beside the skill.
fn local_parts(link: &str) -> Option<(String, String)> {
    if NOT_A_LOCAL_PATH.is_in(link) {
        return None;
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = file.split('?').next().unwrap_or(file);
    Some((
        percent_decoded(file),
        percent_decoded(anchor).to_lowercase(),
    ))
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The anchors that GitHub gives the headings, and those written out in HTML.
fn anchors(document: &Document) -> HashSet<String> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let mut anchors = HashSet::new();
    for heading in &document.markdown.headings {
        let mut slug = heading.trim().to_lowercase().replace(' ', "-");
        slug.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
        let earlier = uses.entry(slug.clone()).or_default();
        anchors.insert(if *earlier == 0 {
            slug
        } else {
            format!("{slug}-{earlier}")
        });
        *earlier += 1;
    }
    for range in HTML_ANCHOR.all(&document.text) {
        if let Some(name) = document.text[range].rsplit(['"', '\'', '#']).next() {
            anchors.insert(name.to_lowercase());
        }
    }
    anchors
}
