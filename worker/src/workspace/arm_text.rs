//! Takes out of the agent's changes whatever its arm put into the workspace.

use std::{collections::BTreeSet, io};

use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use skilltrial_bundle::{Content, Node, Tree};

use super::steps_to;
use crate::{agent::Placement, guest::Change};

/// A shorter line could be in two texts by chance.
const DISTINCTIVE_BYTES: usize = 16;

/// No file of instructions or settings is larger.
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// `changes` to the workspace that the agent was given, as changes to the task's `original` one.
pub(crate) fn without_arm(
    original: &Tree,
    placement: &Placement,
    changes: &[Change],
) -> io::Result<Vec<Change>> {
    let installed: BTreeSet<_> = placement.installed.iter().map(String::as_str).collect();
    let own_folders = own_folders(&installed);
    let mut own = Vec::new();
    for change in changes {
        if steps_to(&change.path).any(|step| own_folders.contains(step)) {
            continue;
        }
        if !installed.contains(&*change.path) {
            own.push(change.clone());
            continue;
        }
        let given = placement.workspace.get(&change.path);
        match (text_of(given)?, text_of(Some(&change.node))?) {
            (Some(given), Some(now)) => {
                own.extend(edit_of(original, change, &given, &now, changes)?);
            }
            _ if matches!(change.node, Node::Removed) && !original.has(&change.path) => {}
            _ => own.push(change.clone()),
        }
    }
    Ok(own)
}

/// The folders that hold only a skill: its own, and the one that instructions are set aside in.
fn own_folders<'a>(installed: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    installed
        .iter()
        .copied()
        .filter_map(folder_marked_by)
        .filter(|folder| installed.contains(folder))
        .collect()
}

/// The folder of a `SKILL.md`, or of a `CLAUDE.md` that was set aside.
fn folder_marked_by(path: &str) -> Option<&str> {
    let aside = path
        .strip_suffix("/CLAUDE.md")
        .filter(|folder| folder.starts_with(".claude/"));
    path.strip_suffix("/SKILL.md").or(aside)
}

/// The same edit, made to the task's own version of the file. `None` if that leaves it as it was.
fn edit_of(
    original: &Tree,
    change: &Change,
    given: &str,
    now: &str,
    changes: &[Change],
) -> io::Result<Option<Change>> {
    // In an arm that had left the link in place, the edit would have gone to its target.
    let path = match original.get(&change.path) {
        Some(Node::Link(target)) => {
            let target = target.trim_start_matches("./");
            let is_free = changes.iter().all(|other| other.path != target);
            if is_free && original.content(target).is_some() {
                target
            } else {
                &change.path
            }
        }
        _ => &change.path,
    };
    let before = text_of(original.get(path))?.unwrap_or_default();
    let as_json = if path.ends_with(".json") {
        edit_json(&before, given, now)
    } else {
        None
    };
    let text = as_json.unwrap_or_else(|| edit_lines(&before, given, now));
    if text == before {
        return Ok(None);
    }
    let node = Node::File {
        content: Content::Memory(text.into_bytes().into()),
        executable: matches!(
            change.node,
            Node::File {
                executable: true,
                ..
            }
        ),
    };
    Ok(Some(Change {
        path: path.to_owned(),
        raw_path: path.into(),
        node,
    }))
}

fn text_of(node: Option<&Node>) -> io::Result<Option<String>> {
    match node.and_then(Node::content) {
        Some(content) if content.size() <= MAX_TEXT_BYTES => {
            Ok(String::from_utf8(content.read()?).ok())
        }
        _ => Ok(None),
    }
}

/// The arm made `before` into `given`, and the agent made that into `now`.
fn edit_lines(before: &str, given: &str, now: &str) -> String {
    if let Some(appended) = now.strip_prefix(given) {
        let needs_break = given.ends_with('\n') && !before.is_empty() && !before.ends_with('\n');
        let line_break = if needs_break && !appended.is_empty() {
            "\n"
        } else {
            ""
        };
        return format!("{before}{line_break}{appended}");
    }
    if let Some(prepended) = now.strip_suffix(given) {
        return format!("{prepended}{before}");
    }
    // An arm's text follows the task's, or else stands in for a link.
    let has_own_text = given.starts_with(before);
    let own_lines = if has_own_text {
        before.lines().count()
    } else {
        0
    };
    let given_lines: Vec<_> = given.lines().collect();
    let now_lines: Vec<_> = now.lines().collect();
    let mut from_arm = BTreeSet::new();
    for operation in capture_diff_slices(Algorithm::Patience, &given_lines, &now_lines) {
        if let (DiffTag::Equal, old, new) = operation.as_tag_tuple() {
            from_arm.extend(
                old.zip(new)
                    .filter(|(old, _)| *old >= own_lines)
                    .map(|(_, new)| new),
            );
        }
    }
    // An agent that wrote the file anew may have moved the arm's lines, or shared only blank ones.
    let distinctive = distinctive_lines(&given_lines[own_lines..], before);
    let moved = (0..now_lines.len()).filter(|index| distinctive.contains(now_lines[*index]));
    let moved: Vec<_> = moved.collect();
    if moved.is_empty() {
        return now.to_owned();
    }
    from_arm.extend(moved);
    let mut text = if has_own_text {
        String::new()
    } else {
        before.to_owned()
    };
    for (index, line) in now.split_inclusive('\n').enumerate() {
        if !from_arm.contains(&index) {
            text.push_str(line);
        }
    }
    text
}

/// The arm's long lines, or all of them if it has none, less any that the task has too.
fn distinctive_lines<'a>(arm: &[&'a str], before: &str) -> BTreeSet<&'a str> {
    let longest = arm.iter().map(|line| line.trim().len()).max().unwrap_or(0);
    let enough = longest.clamp(1, DISTINCTIVE_BYTES);
    let own: BTreeSet<_> = before.lines().collect();
    arm.iter()
        .copied()
        .filter(|line| line.trim().len() >= enough && !own.contains(line))
        .collect()
}

fn edit_json(before: &str, given: &str, now: &str) -> Option<String> {
    let old: Value = serde_json::from_str(before).unwrap_or_default();
    let new = take_out(
        &old,
        &serde_json::from_str(given).ok()?,
        serde_json::from_str(now).ok()?,
    );
    Some(if new == old {
        before.to_owned()
    } else {
        format!("{new:#}\n")
    })
}

/// Settings were merged with objects by key and lists end to end, and come apart in the same way.
fn take_out(before: &Value, given: &Value, now: Value) -> Value {
    match (given, now) {
        (given, now) if *given == now => before.clone(),
        (Value::Object(given), Value::Object(now)) => {
            let mut fields = serde_json::Map::new();
            for (key, value) in now {
                let Some(given) = given.get(&key) else {
                    fields.insert(key, value);
                    continue;
                };
                let value = take_out(&before[&key], given, value);
                if !value.is_null() || before.get(&key).is_some() {
                    fields.insert(key, value);
                }
            }
            fields.into()
        }
        (Value::Array(given), Value::Array(mut now)) => {
            for added in given.iter().skip(before.as_array().map_or(0, Vec::len)) {
                if let Some(index) = now.iter().rposition(|item| item == added) {
                    now.remove(index);
                }
            }
            now.into()
        }
        (_, now) => now,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const RULE: &str = "Keep every module small.";

    #[test]
    fn the_agents_own_lines_are_all_that_is_added() {
        for (before, given, now, expected) in [
            (
                "a",
                "a\n\n@x\n".to_owned(),
                "a\n\n@x\nb\n".to_owned(),
                "a\nb\n",
            ),
            ("", RULE.to_owned(), format!("{RULE}Run it.\n"), "Run it.\n"),
            (
                "",
                format!("# A\n{RULE}\n"),
                format!("# A\nRun it.\n{RULE}\n"),
                "Run it.\n",
            ),
            (
                "",
                format!("# A\n\n{RULE}\n"),
                "# A\n\nAnew.\n".to_owned(),
                "# A\n\nAnew.\n",
            ),
            (
                "a\nb\n",
                "a\nb\n\n\n@x\n".to_owned(),
                "a\nB\n\n\n@x\n".to_owned(),
                "a\nB\n",
            ),
        ] {
            assert_eq!(edit_lines(before, &given, &now), expected, "{now}");
        }
    }

    #[test]
    fn merged_settings_come_apart() {
        let before = json!({"allow": ["a"], "model": "m"});
        let given = json!({"allow": ["a", "arm"], "model": "arm", "hooks": {"Stop": [1]}});
        let now =
            json!({"allow": ["a", "arm", "b"], "model": "arm", "hooks": {"Stop": [1]}, "x": 1});
        assert_eq!(
            take_out(&before, &given, now),
            json!({"allow": ["a", "b"], "model": "m", "x": 1})
        );
    }

    #[test]
    fn an_edit_goes_through_a_link_and_a_skills_folder_is_not_work() {
        let link = ("CLAUDE.md", Node::Link("AGENTS.md".to_owned()));
        let original = Tree::from_iter([link, ("AGENTS.md", Node::file("Own.\n"))]);
        let mut placement = Placement::new(&original);
        placement.install("CLAUDE.md", Node::file("@AGENTS.md\n\n@arm\n"));
        placement.install(".claude/skills/s/SKILL.md", Node::file(RULE));
        let changes = [
            ("CLAUDE.md", "@AGENTS.md\n\n@arm\nNew.\n"),
            (".claude/skills/s/state.json", "{}"),
            (".claude/commands/c.md", "Asked for."),
        ];
        let changes = changes.map(|(path, text)| Change {
            path: path.to_owned(),
            raw_path: path.into(),
            node: Node::file(text),
        });
        let own = without_arm(&original, &placement, &changes).unwrap();
        let own: Vec<_> = own
            .iter()
            .map(|change| {
                (
                    &*change.path,
                    change.node.content().unwrap().text().unwrap(),
                )
            })
            .collect();
        let expected = [
            ("AGENTS.md", "Own.\nNew.\n"),
            (".claude/commands/c.md", "Asked for."),
        ];
        assert_eq!(own, expected.map(|(path, text)| (path, text.to_owned())));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn an_edit_to_the_tasks_lines_is_the_same_under_any_arm(
            own in prop::collection::vec("[a-m]{1,30}\n", 1..8),
            arm in prop::collection::vec("(N[n-z ]{0,30})?\n", 0..8),
            place in any::<prop::sample::Index>(),
            edit in "([A-M]{1,20}\n){0,3}",
        ) {
            let mut edited = own.clone();
            edited[place.index(own.len())] = edit;
            let tail = format!("\n\n{}{RULE}\n", arm.concat());
            let before = own.concat();
            let edited = edited.concat();
            let found = edit_lines(&before, &(before.clone() + &tail), &(edited.clone() + &tail));
            prop_assert_eq!(found, edited);
        }
    }
}
