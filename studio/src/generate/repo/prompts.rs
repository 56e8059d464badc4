//! The prompts that need no model. Each says all that the tests demand, and nothing of the fix.

use skilltrial_domain::text::{clip, one_line};

use super::{
    change::{Change, Origin},
    inline_tests::GRADED,
    layout::Ecosystem,
    screening::Proof,
};

/// A prompt names this many tests, and counts the rest.
const MOST_TESTS: usize = 5;

/// `None` for a commit whose tests can't be quoted. Its message is left out, since those often
/// say how the fix works.
pub(super) fn free_prompt(change: &Change, proof: &Proof) -> Option<String> {
    let mut prompt = match &change.origin {
        Origin::Commit { test_diff, .. } => {
            let diff = test_diff.as_ref()?;
            let longest = diff.split(|c| c != '`').map(str::len).max();
            let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
            format!(
                "We are going to make the change below to this project's tests, and the code does not \
                 yet behave as they expect. Change the code so that it does, for such cases in general. \
                 The other tests must go on passing.\n\n{fence}diff\n{diff}{fence}\n"
            )
        }
        Origin::Bug { .. } => format!(
            "A bug has got into this project's code, and tests that used to pass now fail:\n\n{}\n\
             Find the cause and fix it. The tests are right, and the others must go on passing.\n",
            list_of(&proof.caught_by)
        ),
    };
    if !proof.known_failures.is_empty() {
        prompt += "\nThese tests fail here for other reasons, so leave them be:\n\n";
        prompt += &list_of(&proof.known_failures);
    }
    Some(prompt)
}

fn list_of(names: &[String]) -> String {
    let mut list = String::new();
    for name in names.iter().take(MOST_TESTS) {
        let visible = name.replace(&format!("{GRADED}::"), "::");
        list += &format!("- {}\n", one_line(clip(&visible, 200)));
    }
    if names.len() > MOST_TESTS {
        list += &format!("- and {} more\n", names.len() - MOST_TESTS);
    }
    list
}

/// Whether it has over half of the solution's new lines. A few may be messages that tests expect.
pub(super) fn gives_away(prompt: &str, change: &Change, ecosystem: Ecosystem) -> bool {
    let fixes = change.fixes(ecosystem);
    let lines: Vec<_> = fixes.iter().flat_map(|fix| fix.new_lines()).collect();
    let quoted = lines.iter().filter(|line| prompt.contains(**line)).count();
    2 * quoted > lines.len()
}
