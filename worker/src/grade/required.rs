//! Holds a run to the tests that the reference solution passes.
//!
//! A name may be made from the code under test, or change between runs. Another name of the same
//! family then stands in for it.

use std::collections::{HashMap, HashSet};

use super::test_report::{Status, TestReport, UNNAMED};

/// Those of `required` that did not pass by that very name, and the passes that are left over.
pub(super) struct Unmatched<'a> {
    pub missing: Vec<&'a str>,
    extra: Vec<&'a str>,
    skipped: HashSet<&'a str>,
}

/// What the names that one test can take have in common.
#[derive(PartialEq, Eq, Hash)]
enum Family<'a> {
    /// A test with parameters or subtests.
    Test(&'a str),
    /// A suite, and the first word of a title in it.
    Starts(&'a str, &'a str),
    Ends(&'a str, &'a str),
    Suite(&'a str),
    Title(&'a str),
}

impl<'a> Unmatched<'a> {
    /// A name must have passed as often as it is listed.
    pub fn new(required: &'a [String], report: &'a TestReport) -> Self {
        let mut passes = HashMap::<&str, u32>::new();
        for name in report.names(Status::Passed) {
            *passes.entry(name).or_default() += 1;
        }
        let echoed: HashSet<_> = report.echoed_passes().collect();
        let mut missing = Vec::new();
        for name in required {
            match passes.get_mut(name.as_str()) {
                Some(left @ 1..) => *left -= 1,
                _ if echoed.contains(name.as_str()) => {}
                _ => missing.push(name.as_str()),
            }
        }
        let extra = passes
            .into_iter()
            .filter(|(_, left)| *left > 0)
            .map(|(name, _)| name);
        Self {
            missing,
            extra: extra.collect(),
            skipped: report.names(Status::Skipped).collect(),
        }
    }

    /// Takes off the list each name that another stands in for. `sources` is the text of the task's
    /// tests, and `own_sources` that of the agent's.
    pub fn excuse_renamed(&mut self, sources: &str, own_sources: &str) {
        let mut stand_ins = HashMap::<Family, u32>::new();
        for name in self.extra.iter().filter(|name| **name != UNNAMED) {
            let (suite, title) = split(name);
            let mut families = vec![Family::Title(title)];
            if let Some(test) = test_of(name) {
                families.push(Family::Test(test));
            }
            // A title that is spelled out somewhere is a test of its own.
            if !sources.contains(title) && !own_sources.contains(title) {
                if let Some(word) = words(title).next() {
                    families.push(Family::Starts(suite, word));
                }
                if let Some(word) = words(title).next_back() {
                    families.push(Family::Ends(suite, word));
                }
                families.push(Family::Suite(suite));
            }
            for family in families {
                *stand_ins.entry(family).or_default() += 1;
            }
        }
        let written: HashSet<_> = words(sources).collect();
        self.missing.retain(|name| {
            self.skipped.contains(name)
                || !families_of(name, sources, &written)
                    .into_iter()
                    .any(|family| use_up(&mut stand_ins, family))
        });
    }
}

/// A right fix may give a test fewer parameters. But where a file can end early with no sign of it,
/// each name needs a stand-in of its own.
fn use_up<'a>(stand_ins: &mut HashMap<Family<'a>, u32>, family: Family<'a>) -> bool {
    let is_shared = matches!(family, Family::Test(_));
    match stand_ins.get_mut(&family) {
        Some(left @ 1..) => {
            if !is_shared {
                *left -= 1;
            }
            true
        }
        _ => false,
    }
}

/// None for a name that the tests spell out, since that one can't change.
fn families_of<'a>(name: &'a str, sources: &str, written: &HashSet<&str>) -> Vec<Family<'a>> {
    if let Some(test) = test_of(name) {
        return vec![Family::Test(test)];
    }
    let (suite, title) = split(name);
    if name == UNNAMED {
        return Vec::new();
    }
    if sources.contains(title) {
        // The name of its suite may be the part that changes.
        let is_fixed = suite.split(" > ").all(|part| sources.contains(part)) || name.contains("::");
        return if is_fixed {
            Vec::new()
        } else {
            vec![Family::Title(title)]
        };
    }
    let mut families = Vec::new();
    if let Some(word) = words(title).next()
        && written.contains(word)
    {
        families.push(Family::Starts(suite, word));
    }
    if let Some(word) = words(title).next_back()
        && written.contains(word)
    {
        families.push(Family::Ends(suite, word));
    }
    if families.is_empty() {
        families.push(Family::Suite(suite));
    }
    families
}

/// The function behind pytest's `test[parameters]`, or Go's `Test/subtest`.
fn test_of(name: &str) -> Option<&str> {
    if name.contains("::") && name.ends_with(']') {
        return Some(name.split_once('[')?.0);
    }
    let is_go = ["Test", "Fuzz"].iter().any(|start| name.starts_with(start)) && !name.contains(' ');
    if is_go {
        Some(name.split_once('/')?.0)
    } else {
        None
    }
}

fn split(name: &str) -> (&str, &str) {
    name.rsplit_once(" > ")
        .or(name.rsplit_once("::"))
        .unwrap_or(("", name))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCES: &str =
        "test('adds'); test(`rejects ${kind.name}`); test(`${kind.name} is an error`);
        describe('kinds', () => test(kind.name)); describe(kind.name, () => test('has a code'))";

    #[test]
    fn only_a_name_that_can_change_has_a_stand_in() {
        for (required, reported, is_excused) in [
            ("m::test_kind[Empty]", "m::test_kind[NoText]", true),
            ("TestKind/Empty", "TestKind/NoText", true),
            ("rejects Empty", "rejects NoText", true),
            ("Empty is an error", "NoText is an error", true),
            ("kinds > Empty", "kinds > NoText", true),
            ("Empty > has a code", "NoText > has a code", true),
            ("adds", "adds more", false),
            ("kinds > adds", "others > adds", false),
            ("rejects Empty", "easy", false),
            ("rejects Empty", "rejects nothing", false),
            ("rejects Empty,rejects Long", "rejects NoText", false),
            (
                "m::test_kind[Empty],m::test_kind[Long]",
                "m::test_kind[Bad]",
                true,
            ),
            ("kinds > Empty", "others > NoText", false),
            ("m::test_kind[Empty]", "m::test_other[Empty]", false),
            (
                "m::test_kind[new],m::test_kind[old]",
                "m::test_kind[old]",
                false,
            ),
            (
                "m::test_kind[a]",
                "m::test_kind[b],m::test_kind[a] # SKIP",
                false,
            ),
        ] {
            let required: Vec<_> = required.split(',').map(str::to_owned).collect();
            let printed: String = reported
                .split(',')
                .map(|name| format!("ok - {name}\n"))
                .collect();
            let report = TestReport::read(&printed, "", &[]);
            let mut unmatched = Unmatched::new(&required, &report);
            unmatched.excuse_renamed(SOURCES, "test('rejects nothing')");
            assert_eq!(
                unmatched.missing.is_empty(),
                is_excused,
                "{required:?} | {reported}"
            );
        }
    }
}
