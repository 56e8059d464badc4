//! Reports in Markdown, whole or trimmed to what GitHub accepts.

mod escape;

pub(crate) use escape::text;
use skilltrial_domain::{ArmKey, Caveat, text::counted};

use crate::{
    Gate, SCRIPTED_NOTICE, Summary, TaskSummary, Why, by_skill,
    page::address_of,
    setups::{self, CROSSING_LEGEND, Crossing},
    table::{self, Placement, Table},
    why::sections_on,
};

/// The most that one step of a GitHub job may add to its summary.
pub const MAX_JOB_SUMMARY_BYTES: usize = 1 << 20;

const PAGE_BESIDE: &str = "index.html";

const TRIMMED: &str = "_Trimmed to fit. The full report has the rest._";

/// The whole report, the conclusion first, for the run's own folder.
pub fn markdown(summary: &Summary) -> String {
    let page = Some(PAGE_BESIDE.to_owned());
    report(summary, usize::MAX, None, page)
}

/// As much of the report as fits in so many bytes. `link` leads to the full results.
pub fn markdown_within(summary: &Summary, bytes: usize, link: Option<&str>) -> String {
    report(summary, bytes, link, link.and_then(page_at))
}

/// The address of the run's page, if `link` leads to that and not to a download.
pub(crate) fn page_at(link: &str) -> Option<String> {
    let is_page = link.ends_with('/') || link.ends_with(PAGE_BESIDE);
    is_page.then(|| escape::destination(link))
}

fn report(summary: &Summary, bytes: usize, link: Option<&str>, page: Option<String>) -> String {
    let run = summary.run_id.as_deref().unwrap_or("report");
    let title = format!("# skilltrial: {}", text(run));
    let mut document = Document::new(bytes, &title, summary, link);
    document.conclusion(summary.conclusion.as_deref(), &summary.gates);
    let sentences = summary.sentences_of(&Vec::from_iter(summary.skill_arms()));
    for sentence in &sentences {
        document.block(&text(sentence));
    }
    document.figures(summary, summary.remarks());
    for section in sections_on(summary.skill_arms()) {
        let heading = format!("## {}", text(&section.title));
        document.why(&heading, &section.why, page.as_deref());
    }
    document.skills(&format!("## {}", by_skill::TITLE), summary);
    let all = summary
        .skills
        .iter()
        .filter_map(|arm| arm.sentence.as_ref());
    let others = all.filter(|sentence| !sentences.contains(sentence));
    document.lines(
        "## Verdicts",
        others.map(|sentence| format!("- {}", text(sentence))),
        1,
    );
    document.table(
        "## Details",
        &table::narrowed(table::details(summary), summary),
    );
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
            .map(|url| format!("[Full results]({})\n", escape::destination(url)))
            .unwrap_or_default();
        let room = bytes.saturating_sub(ending.len() + TRIMMED.len() + 2);
        let mut document = Self {
            text: String::new(),
            ending,
            room,
            is_trimmed: false,
        };
        let mut opening = title.to_owned();
        if summary.scripted {
            opening += &bold_quote(SCRIPTED_NOTICE);
        }
        for warning in summary.warnings() {
            opening += &bold_quote(&warning.message);
        }
        if !document.block(&opening) {
            document.room = 0;
        }
        document
    }

    /// Adds a block, and returns whether it fitted.
    pub fn block(&mut self, block: &str) -> bool {
        let size = block.len() + 2;
        if size > self.room {
            self.is_trimmed = true;
            return false;
        }
        self.room -= size;
        self.text.push_str(block);
        self.text.push_str("\n\n");
        true
    }

    /// The decision, and how the run fared at any gates.
    pub fn conclusion(&mut self, conclusion: Option<&str>, gates: &[Gate]) {
        if let Some(conclusion) = conclusion {
            self.block(&format!("**{}**", text(conclusion)));
        }
        for gate in gates {
            self.block(&text(&gate.sentence()));
        }
    }

    /// The main tables, and the notes that go with them.
    pub fn figures<'a>(&mut self, summary: &Summary, caveats: impl Iterator<Item = &'a Caveat>) {
        if let Some(decisions) = table::decisions(summary) {
            self.table("", &decisions);
        }
        if let Some(crossing) = Crossing::of(summary) {
            self.table("", &crossing.table(summary));
            self.block(CROSSING_LEGEND);
        }
        if let Some(differences) = setups::differences(summary) {
            self.table("", &differences);
        }
        let arms = table::arms(summary, &[Placement::Results, Placement::Costs]);
        self.table("", &arms);
        self.block(table::COST_LEGEND);
        if let Some(cases) = table::cases(summary) {
            self.table("", &table::narrowed(cases, summary));
        }
        let mut notes = Vec::new();
        notes.extend(table::key_to_columns(summary));
        let has_one_agent = !setups::differ_in(summary, ArmKey::Agent);
        if let Some(agent) = &summary.agent
            && has_one_agent
        {
            notes.push(format!("Agent: {agent}."));
        }
        if let Some(model) = &summary.model
            && has_one_agent
            && !setups::differ_in(summary, ArmKey::Model)
        {
            notes.push(format!("Model: {model}."));
        }
        notes.extend(caveats.map(|caveat| caveat.message.clone()));
        self.lines("", notes.iter().map(|note| format!("- {}", text(note))), 1);
    }

    /// Each finding links to its two trials on the run's `page`, or else names them.
    pub fn why(&mut self, heading: &str, why: &Why, page: Option<&str>) {
        let mut lines = Vec::new();
        for finding in &why.findings {
            let trials = match page {
                Some(page) => format!("[Two trials]({page}{})", address_of(&finding.pair)),
                None => format!("See {}.", text(&finding.pair.to_string())),
            };
            lines.push(format!("- {} {trials}", text(&finding.text)));
        }
        lines.extend(
            why.remarks
                .iter()
                .map(|remark| format!("- {}", text(remark))),
        );
        self.lines(heading, lines.into_iter(), 1);
    }

    /// A row for each skill of a repository.
    pub fn skills(&mut self, heading: &str, summary: &Summary) {
        if let Some(table) = by_skill::table(summary) {
            self.table(&format!("{heading}\n\n{}", by_skill::LEGEND), &table);
        }
    }

    fn table(&mut self, heading: &str, table: &Table) {
        // The header, the rule under it, and one row.
        self.lines(heading, table_lines(table), 3);
    }

    /// If they don't all fit, the tasks on which the arms differ most come first.
    pub fn tasks(&mut self, heading: &str, summary: &Summary, mut tasks: Vec<&TaskSummary>) {
        let table = table::narrowed(table::tasks(summary, tasks.iter().copied()), summary);
        let table_bytes: usize = table_lines(&table).map(|line| line.len() + 1).sum();
        if heading.len() + table_bytes + 4 <= self.room {
            self.table(heading, &table);
            return;
        }
        tasks.sort_by(|a, b| b.spread().total_cmp(&a.spread()));
        let all = counted(tasks.len(), "task");
        let heading =
            format!("{heading}\n\nOf {all}, this table shows those on which the arms differ most.");
        let table = table::tasks(summary, tasks.into_iter());
        self.table(&heading, &table::narrowed(table, summary));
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
            block.push_str(&line);
            block.push('\n');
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
            self.text.push_str(TRIMMED);
            self.text.push_str("\n\n");
        }
        self.text.push_str(&self.ending);
        self.text.trim_end().to_owned() + "\n"
    }
}

fn bold_quote(message: &str) -> String {
    format!("\n\n> **{}**", text(message))
}

/// Each row is escaped only when it is read, since most of a huge table is left out.
pub(crate) fn table_lines(table: &Table) -> impl Iterator<Item = String> {
    let header = table_line(&table[0]);
    let rule = format!("|{}", " --- |".repeat(table[0].len()));
    let rows = table[1..].iter().map(|row| table_line(row));
    [header, rule].into_iter().chain(rows)
}

fn table_line(cells: &[String]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| text(cell)).collect();
    format!("| {} |", cells.join(" | "))
}
