//! Reports in Markdown, whole or trimmed to what GitHub accepts.

use skilltrial_domain::{
    Caveat,
    text::{clip, counted, one_line},
};

use crate::{SCRIPTED_NOTICE, Summary, TaskSummary, table};

/// The most that one step of a GitHub job may add to its summary.
pub const MAX_JOB_SUMMARY_BYTES: usize = 1 << 20;

/// Of a name or a note, so that no one of them can crowd out the rest.
const MAX_TEXT_CHARACTERS: usize = 3000;

const TRIMMED: &str = "_Trimmed to fit. The full report has the rest._";

/// The whole report, the verdict first.
pub fn markdown(summary: &Summary) -> String {
    markdown_within(summary, usize::MAX, None)
}

/// As much of the report as fits in so many bytes. `link` leads to the full results.
pub fn markdown_within(summary: &Summary, bytes: usize, link: Option<&str>) -> String {
    let title = format!(
        "# skilltrial: {}",
        text(summary.run_id.as_deref().unwrap_or("report"))
    );
    let mut document = Document::new(bytes, &title, summary, link);
    document.sentences(summary);
    document.figures(summary, summary.remarks());
    document.table("## Details", &table::details(summary));
    document.tasks(
        "## Passes by task",
        summary,
        summary.task_results.iter().collect(),
    );
    document.finish()
}

/// Takes blocks in order of importance, and leaves out those for which there is no room.
pub(crate) struct Document {
    text: String,
    ending: String,
    room: usize,
    is_trimmed: bool,
}

impl Document {
    /// Begins with the title, and with what no figure may be shown without.
    pub fn new(bytes: usize, title: &str, summary: &Summary, link: Option<&str>) -> Self {
        let ending = link
            .map(|url| format!("[Full results]({})\n", destination(url)))
            .unwrap_or_default();
        let room = bytes.saturating_sub(ending.len() + TRIMMED.len() + 2);
        let mut document = Self {
            text: String::new(),
            ending,
            room,
            is_trimmed: false,
        };
        let scripted = summary.scripted.then_some(SCRIPTED_NOTICE);
        let warnings = scripted
            .into_iter()
            .chain(summary.warnings().map(|caveat| &*caveat.message));
        let quotes: String = warnings
            .map(|it| format!("\n\n> **{}**", text(it)))
            .collect();
        if !document.block(&format!("{title}{quotes}")) {
            document.room = 0;
        }
        document
    }

    /// Whether it fitted.
    pub fn block(&mut self, block: &str) -> bool {
        let left = self.room.checked_sub(block.len() + 2);
        match left {
            Some(left) => (self.room, _) = (left, self.text.extend([block, "\n\n"])),
            None => self.is_trimmed = true,
        }
        left.is_some()
    }

    pub fn sentences(&mut self, summary: &Summary) {
        for sentence in summary
            .skills
            .iter()
            .filter_map(|arm| arm.sentence.as_ref())
        {
            self.block(&text(sentence));
        }
    }

    /// The main table, and the notes that go with it.
    pub fn figures<'a>(&mut self, summary: &Summary, notes: impl Iterator<Item = &'a Caveat>) {
        self.table(
            "",
            &table::arms(summary, &[table::RESULTS, table::COSTS].concat()),
        );
        self.block(table::LEGEND);
        table::cases(summary)
            .iter()
            .for_each(|cases| self.table("", cases));
        let set_up = [("Agent", &summary.agent), ("Model", &summary.model)];
        let facts = set_up
            .iter()
            .filter_map(|(label, value)| Some(format!("{label}: {}.", value.as_ref()?)));
        let notes = notes.map(|caveat| caveat.message.clone());
        self.lines(
            "",
            facts.chain(notes).map(|note| format!("- {}", text(&note))),
            1,
        );
    }

    pub fn table(&mut self, heading: &str, table: &table::Table) {
        self.lines(heading, table_lines(table), 3);
    }

    /// If they don't all fit, the tasks on which the arms differ most come first.
    pub fn tasks(&mut self, heading: &str, summary: &Summary, mut tasks: Vec<&TaskSummary>) {
        let table = table::tasks(summary, tasks.iter().copied());
        if table_lines(&table)
            .map(|line| line.len() + 1)
            .sum::<usize>()
            + heading.len()
            + 4
            <= self.room
        {
            return self.table(heading, &table);
        }
        tasks.sort_by(|a, b| b.spread().total_cmp(&a.spread()));
        let heading = format!(
            "{heading}\n\nOf {}, those on which the arms differ most.",
            counted(tasks.len(), "task")
        );
        self.table(&heading, &table::tasks(summary, tasks.into_iter()));
    }

    /// As many of the lines as fit, unless that is fewer than `least`.
    fn lines(&mut self, heading: &str, lines: impl Iterator<Item = String>, least: usize) {
        let mut block = if heading.is_empty() {
            String::new()
        } else {
            format!("{heading}\n\n")
        };
        let mut count = 0;
        for line in lines {
            if block.len() + line.len() + 2 > self.room {
                self.is_trimmed = true;
                break;
            }
            block.extend([&line, "\n"]);
            count += 1;
        }
        if count >= least {
            self.block(block.trim_end());
        }
    }

    pub fn finish(mut self) -> String {
        if self.text.is_empty() {
            return self.text;
        }
        if self.is_trimmed {
            self.text.extend([TRIMMED, "\n\n"]);
        }
        self.text.push_str(&self.ending);
        self.text.trim_end().to_owned() + "\n"
    }
}

pub(crate) fn table_lines(table: &table::Table) -> impl Iterator<Item = String> {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines = table
        .iter()
        .map(move |row| line(row.iter().map(|cell| text(cell)).collect()));
    let rule = line(vec!["---".to_owned(); table[0].len()]);
    lines.next().into_iter().chain([rule]).chain(lines)
}

/// Keeps a name or an error from becoming markup, a link, a reference or a mention.
pub(crate) fn text(raw: &str) -> String {
    // GitHub finds these after it has undone escapes, so only a character of no width parts them.
    const JOINER: &str = "\u{2060}";
    let line = one_line(raw);
    let shown = clip(&line, MAX_TEXT_CHARACTERS);
    let after_number = shown.trim_start_matches(|it: char| it.is_ascii_digit());
    let starts_block = ["- ", "+ ", "--", "[ ]", "[x]", "[X]"]
        .iter()
        .any(|it| shown.starts_with(it))
        || [". ", ") "].iter().any(|it| after_number.starts_with(it));
    let mut escaped = String::from(if starts_block { JOINER } else { "" });
    for (place, character) in shown.char_indices() {
        let rest = &shown[place + character.len_utf8()..];
        let ends = |word: &str| {
            let before = shown.as_bytes()[..place].rchunks(word.len()).next();
            before.is_some_and(|before| before.eq_ignore_ascii_case(word.as_bytes()))
        };
        let is_markup = "\\`*_~<>|#&$!".contains(character)
            || (matches!(character, '(' | ':') && ends("]"))
            || shown[place..].starts_with("://");
        if is_markup {
            escaped.push('\\');
        } else if (character == '.' && ends("www"))
            || (character == '-' && ends("gh") && rest.starts_with(|it: char| it.is_ascii_digit()))
        {
            escaped.push_str(JOINER);
        }
        escaped.push(character);
        let is_emoji = || {
            let after_name = rest
                .trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "_+-".contains(it));
            after_name.starts_with(':') && after_name.len() < rest.len()
        };
        if matches!(character, '@' | '#') || (character == ':' && is_emoji()) {
            escaped.push_str(JOINER);
        }
    }
    if shown.len() < line.len() {
        escaped.push('…');
    }
    escaped
}

/// A URL that can't end its link.
fn destination(url: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_graphic() && !b"()<>\\\"`".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    url.bytes().map(encode).collect()
}
