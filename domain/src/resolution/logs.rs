//! Reads tests' names and statuses from a runner's output.
//!
//! The datasets list tests as SWE-bench's parsers named them, so each quirk here is needed.

use std::{collections::BTreeMap, ops::Bound};

use super::TestLog;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    /// It passed, or failed as it was marked to.
    Passed,
    Skipped,
    /// It failed or raised an error.
    Failed,
    /// A word that only begins like a status, such as `ERROR:`.
    Unclear,
}

const PYTEST_STATUSES: [(&str, Status); 5] = [
    ("PASSED", Status::Passed),
    ("XFAIL", Status::Passed),
    ("SKIPPED", Status::Skipped),
    ("FAILED", Status::Failed),
    ("ERROR", Status::Failed),
];

/// The last status of each test.
#[derive(Default)]
pub(super) struct Statuses {
    places: BTreeMap<String, usize>,
    /// In the order of first mention.
    all: Vec<Status>,
}

impl Statuses {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn has_failure(&self) -> bool {
        self.all.contains(&Status::Failed)
    }

    /// A name that was cut off inside its parameters stands for all that begin so, if they agree.
    pub(super) fn of(&self, name: &str) -> Option<Status> {
        if let Some(&place) = self.places.get(name) {
            return Some(self.all[place]);
        }
        if name.matches('[').count() <= name.matches(']').count() {
            return None;
        }
        let after = self
            .places
            .range::<str, _>((Bound::Included(name), Bound::Unbounded));
        let mut places = after
            .take_while(|(known, _)| known.starts_with(name))
            .map(|(_, place)| *place);
        let first = self.all[places.clone().min()?];
        let has_passed = first == Status::Passed;
        let all_agree = places.all(|place| (self.all[place] == Status::Passed) == has_passed);
        all_agree.then_some(first)
    }

    /// Returns the test's place in `all`.
    fn set(&mut self, name: &str, status: Status) -> usize {
        let place = *self.places.entry(name.to_owned()).or_insert(self.all.len());
        match self.all.get_mut(place) {
            Some(known) => *known = status,
            None => self.all.push(status),
        }
        place
    }
}

impl TestLog {
    pub(super) fn parse(self, log: &str) -> Statuses {
        let read_line: fn(&str) -> Option<(String, Status)> = match self {
            Self::Pytest => summary,
            Self::PytestPaths => paths,
            Self::PytestColour => colour,
            Self::PytestSpaces => spaces,
            Self::Matplotlib => matplotlib,
            Self::Seaborn => seaborn,
            Self::Sympy => sympy,
            Self::Django => return django(log),
        };
        let mut statuses = Statuses::default();
        if self == Self::Sympy {
            for (name, status) in log.lines().filter_map(sympy_heading) {
                statuses.set(&name, status);
            }
        }
        for (name, status) in log.lines().filter_map(read_line) {
            statuses.set(&name, status);
        }
        statuses
    }
}

/// White space as Python has it.
fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(is_space).filter(|word| !word.is_empty())
}

fn status_of(word: &str) -> Status {
    PYTEST_STATUSES
        .iter()
        .find(|(known, _)| *known == word)
        .map_or(Status::Unclear, |(_, status)| *status)
}

fn starts_with_status(line: &str) -> bool {
    PYTEST_STATUSES
        .iter()
        .any(|(word, _)| line.starts_with(word))
}

fn ends_with_status(line: &str) -> bool {
    PYTEST_STATUSES.iter().any(|(word, _)| line.ends_with(word))
}

/// `SKIPPED [3] file:line: reason` counts tests and names none.
fn is_skip_count(status: &str, word: &str) -> bool {
    let count = word
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or_default();
    status == "SKIPPED" && !count.is_empty() && count.bytes().all(|byte| byte.is_ascii_digit())
}

fn summary(line: &str) -> Option<(String, Status)> {
    if !starts_with_status(line) {
        return None;
    }
    let line = if line.starts_with("FAILED") {
        &line.replace(" - ", " ")
    } else {
        line
    };
    let mut words = words(line);
    let status = words.next()?;
    let name = words.next()?;
    (!is_skip_count(status, name)).then(|| (name.to_owned(), status_of(status)))
}

fn matplotlib(line: &str) -> Option<(String, Status)> {
    let line = line
        .replace("MouseButton.LEFT", "1")
        .replace("MouseButton.RIGHT", "3");
    summary(&line)
}

fn paths(line: &str) -> Option<(String, Status)> {
    let (name, status) = summary(line)?;
    Some((shorten_path(name), status))
}

fn shorten_path(name: String) -> String {
    let Some((test, rest)) = name.split_once('[') else {
        return name;
    };
    let Some((parameter, _)) = rest.rsplit_once(']') else {
        return name;
    };
    let is_path =
        parameter.starts_with('/') && !parameter.starts_with("//") && !parameter.contains('*');
    let start = if is_path {
        parameter.rfind('/').unwrap_or(0)
    } else {
        0
    };
    format!("{test}[{}]", &parameter[start..])
}

/// `line` without control characters, and without what is left of a colour code: `[32m`.
fn plain(line: &str) -> String {
    let mut parts = line.split('[');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let after_digits = part.trim_start_matches(|c: char| c.is_ascii_digit());
        match after_digits.strip_prefix('m') {
            Some(rest) if after_digits.len() < part.len() => text.push_str(rest),
            _ => text.extend(["[", part]),
        }
    }
    text.retain(|character| !('\x01'..='\x1f').contains(&character));
    text
}

fn colour(line: &str) -> Option<(String, Status)> {
    let line = plain(line);
    if starts_with_status(&line) {
        return summary(&line);
    }
    if !ends_with_status(&line) {
        return None;
    }
    let mut words = words(&line);
    Some((words.next()?.to_owned(), status_of(words.next()?)))
}

fn spaces(line: &str) -> Option<(String, Status)> {
    let line = plain(line);
    let line = if line.starts_with("FAILED") {
        line.split(" - ").next()?
    } else {
        &line
    };
    match &words(line).collect::<Vec<_>>()[..] {
        [] | [_] => None,
        [status, name @ ..] if starts_with_status(line) => {
            (!is_skip_count(status, name[0])).then(|| (name.join(" "), status_of(status)))
        }
        [name @ .., status] => ends_with_status(line).then(|| (name.join(" "), status_of(status))),
    }
}

fn seaborn(line: &str) -> Option<(String, Status)> {
    let mut words = words(line);
    let first = words.next()?;
    let second = words.next()?;
    if line.starts_with("FAILED") {
        Some((second.to_owned(), Status::Failed))
    } else if line.contains(" PASSED ") {
        (second == "PASSED").then(|| (first.to_owned(), Status::Passed))
    } else {
        line.starts_with("PASSED")
            .then(|| (second.to_owned(), Status::Passed))
    }
}

fn sympy(line: &str) -> Option<(String, Status)> {
    let line = line.trim_matches(is_space);
    let status = match line.rsplit_once(' ')?.1 {
        "ok" => Status::Passed,
        "F" | "E" => Status::Failed,
        _ => return None,
    };
    let name = words(line)
        .next()
        .filter(|name| name.starts_with("test_"))?;
    Some((name.to_owned(), status))
}

/// `____ file.py:test ____` heads a traceback. The underscores are optional.
fn sympy_heading(line: &str) -> Option<(String, Status)> {
    let (name, _) = line.split_once(' ')?.1.rsplit_once(' ')?;
    name.contains(".py:")
        .then(|| (name.to_owned(), Status::Failed))
}

/// A test whose own output always parts it from its result.
const DJANGO_VERSION_TEST: &str = "--version is equivalent to version";

/// The output of a migration, which in one instance runs into the next test's name.
const DJANGO_MIGRATION: &str = "Applying sites.0002_alter_domain_unique...";

fn django(log: &str) -> Statuses {
    let mut statuses = Statuses::default();
    // The test that a lone `ok` is about. Its place is kept, so that each `ok` costs the same.
    let mut running = None;
    for mut line in log.lines().map(|line| line.trim_matches(is_space)) {
        if line.contains(DJANGO_VERSION_TEST) {
            statuses.set(DJANGO_VERSION_TEST, Status::Passed);
        }
        if let Some((name, _)) = line.split_once(" ... ") {
            running = Some((name, None));
        }
        let passes = [" ... ok", " ... OK", " ...  OK"];
        if let Some(end) = passes.into_iter().find(|end| line.ends_with(end)) {
            if let Some(rest) = line.strip_prefix(DJANGO_MIGRATION)
                && rest.starts_with("test_no_migrations")
            {
                line = rest;
            }
            statuses.set(line.strip_suffix(end).unwrap_or(line), Status::Passed);
        }
        if let Some((name, _)) = line.split_once(" ... skipped") {
            statuses.set(name, Status::Skipped);
        }
        for (end, heading) in [(" ... FAIL", "FAIL:"), (" ... ERROR", "ERROR:")] {
            if line.ends_with(end)
                && let Some((name, _)) = line.split_once(end)
            {
                statuses.set(name, Status::Failed);
            }
            if line.starts_with(heading)
                && let Some(name) = words(line).nth(1)
            {
                statuses.set(name, Status::Failed);
            }
        }
        if line.starts_with("ok")
            && let Some((name, place)) = &mut running
        {
            let place = *place.get_or_insert_with(|| statuses.set(name, Status::Passed));
            statuses.all[place] = Status::Passed;
        }
    }
    for name in interrupted_passes(log) {
        statuses.set(name, Status::Passed);
    }
    statuses
}

/// The Django tests that one of the runner's own messages parts from their `ok`.
fn interrupted_passes(log: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut before_banner = None;
    for (line, next) in log.lines().zip(log.lines().skip(1)) {
        if before_banner.is_none()
            && let Some((name, _)) = line.split_once(" ... Testing against Django installed in ")
        {
            before_banner = Some(name);
        }
        if next != "ok" {
            continue;
        }
        if line.ends_with(" silenced).")
            && let Some(name) = before_banner.take()
        {
            names.push(name);
        }
        if let Some(start) = line.strip_suffix('/')
            && let Some((name, _)) = start.split_once(" ... Internal Server Error: /")
        {
            names.push(name);
        }
        if let Some(name) = line.strip_suffix(" ... System check identified no issues (0 silenced)")
        {
            names.push(name);
        }
    }
    names
}
