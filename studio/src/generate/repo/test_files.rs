//! Chooses the files that a task hides: its tests, with their helpers and data.

use std::collections::{BTreeSet, HashSet};

use skilltrial_bundle::Tree;
use skilltrial_domain::instructs_agents;

use super::layout::{Ecosystem, file_name, folder_of, is_for_tests, is_manifest, text_at};
use crate::files::contents;

/// A task hides at most this many of its tests' helpers and data files, besides those that it changes.
const MAX_SUPPORT_FILES: usize = 300;

/// Those tests with their helpers and data, which an agent could otherwise bend to its work.
pub(super) fn with_support(ecosystem: Ecosystem, files: &Tree, tests: &[String]) -> Tree {
    let mut support: Vec<_> = contents(files)
        .map(|(path, _)| path)
        .filter(|path| is_for_tests(path) && !ecosystem.is_test(path))
        .collect();
    support.extend(named_data(files, tests));
    let first = tests.first().map_or("", String::as_str);
    support.sort_by_key(|path| std::cmp::Reverse(shared_start(path, first)));
    support.truncate(MAX_SUPPORT_FILES);
    let paths = support.into_iter().chain(tests.iter().map(String::as_str));
    paths
        .filter_map(|path| Some((path, files.get(path)?.clone())))
        .collect()
}

/// The data outside test folders that the tests name, itself or by its folder, such as expected output.
pub(super) fn named_data<'a>(files: &'a Tree, tests: &[String]) -> Vec<&'a str> {
    let text: String = tests.iter().map(|path| text_at(files, path)).collect();
    let names: HashSet<_> = text.split(['"', '\'', '`', '/']).collect();
    let paths = contents(files).map(|(path, _)| path);
    let (code, mut data): (Vec<_>, Vec<_>) = paths.partition(|path| Ecosystem::of(path).is_some());
    let code_folders: HashSet<_> = code.into_iter().map(folder_of).collect();
    data.retain(|path| {
        let folder = folder_of(path);
        let is_named_folder = !folder.is_empty()
            && !code_folders.contains(folder)
            && names.contains(file_name(folder));
        let is_named = is_named_folder || names.contains(file_name(path));
        is_named && !is_for_tests(path) && !is_manifest(path) && !instructs_agents(path)
    });
    data
}

fn shared_start(one: &str, other: &str) -> usize {
    let pairs = one.bytes().zip(other.bytes());
    pairs.take_while(|(a, b)| a == b).count()
}

/// Go's runner takes whole folders, and Rust's the whole project, so their other tests run too.
pub(super) fn with_neighbours(ecosystem: Ecosystem, files: &Tree, tests: &[&str]) -> Vec<String> {
    let folders: BTreeSet<_> = tests.iter().map(|path| folder_of(path)).collect();
    let mut all = ecosystem.tests_in(files);
    all.retain(|path| match ecosystem {
        Ecosystem::Rust => true,
        Ecosystem::Go => folders.contains(folder_of(path)),
        Ecosystem::Python | Ecosystem::Node => tests.contains(path),
    });
    all.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use skilltrial_bundle::Node;

    use super::*;

    #[test]
    fn expected_output_is_hidden_wherever_it_lies() {
        let test = "open('app/sum.txt'); open(f'golden/{name}'); open('CLAUDE.md')";
        let others = [
            "CLAUDE.md",
            "README.md",
            "app/page.html",
            "app/sum.py",
            "app/sum.txt",
            "golden/a",
        ];
        let mut files = Tree::from_iter(others.map(|path| (path, Node::file(""))));
        files.insert("app/test_sum.py", Node::file(test));
        let hidden = with_support(Ecosystem::Python, &files, &["app/test_sum.py".to_owned()]);
        assert_eq!(
            Vec::from_iter(contents(&hidden).map(|(path, _)| path)),
            ["app/sum.txt", "app/test_sum.py", "golden/a"]
        );
    }
}
