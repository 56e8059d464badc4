//! Plants bugs in a repository's newest commit, and picks the tests that are likeliest to catch each.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use skilltrial_bundle::{Content, Node, Tree};
use skilltrial_domain::{Digest, text::clip};

use super::{
    change::{Change, Checkout, Origin},
    inline_tests,
    layout::{Ecosystem, folder_of, stem_of},
    mutation::{Mutation, mutations_of},
    test_files::{with_neighbours, with_support},
};
use crate::generate::stage_runner::id_of;

/// Bugs are looked for in this many source files at most.
const MAX_SOURCES: usize = 1000;

/// A larger file is generated.
const MAX_SOURCE_BYTES: u64 = 500_000;

const MAX_BUGS_IN_A_FUNCTION: usize = 4;

/// A task runs this many files of tests at most.
const MAX_TEST_FILES: usize = 3;

/// A test file that is named after a source file counts as this many mentions of it.
const NAMESAKE_SCORE: usize = 20;

/// The places for a bug, from the most promising.
pub(super) struct Bugs {
    ecosystem: Ecosystem,
    head: Checkout,
    index: TestIndex,
    left: std::vec::IntoIter<Site>,
}

struct Site {
    path: String,
    mutation: Mutation,
}

/// Which test files use which words.
#[derive(Default)]
struct TestIndex {
    paths: Vec<String>,
    /// For each word: how often each file has it, by the file's index.
    mentions: HashMap<String, BTreeMap<usize, usize>>,
}

impl Bugs {
    /// The order is fixed, and goes through every function before it comes back to any.
    pub fn new(ecosystem: Ecosystem, head: &Checkout) -> Self {
        let index = TestIndex::new(ecosystem, &head.files);
        let mut sources = ecosystem.sources_in(&head.files);
        sources.sort_by_cached_key(Digest::of_json);
        sources.truncate(MAX_SOURCES);
        let mut ranked = Vec::new();
        for path in sources {
            let mut mutations = mutations_of(ecosystem, &source_at(&head.files, path));
            mutations.sort_by_cached_key(|mutation| Digest::of_json(&(path, mutation.line)));
            let mut counts = HashMap::<String, usize>::new();
            for mutation in mutations {
                let earlier = counts.entry(mutation.function.clone()).or_default();
                *earlier += 1;
                if *earlier > MAX_BUGS_IN_A_FUNCTION {
                    continue;
                }
                let is_untested = !index.mentions.contains_key(&mutation.function)
                    && !index.mentions.contains_key(module_of(path));
                let rank = (
                    *earlier,
                    is_untested,
                    Digest::of_json(&(path, mutation.line)),
                );
                let path = path.to_owned();
                ranked.push((rank, Site { path, mutation }));
            }
        }
        ranked.sort_by(|one, other| one.0.cmp(&other.0));
        let sites: Vec<_> = ranked.into_iter().map(|(_, site)| site).collect();
        Self {
            head: head.clone(),
            left: sites.into_iter(),
            ecosystem,
            index,
        }
    }

    /// The next `count`, or as many as are left.
    pub fn take(&mut self, count: usize) -> Vec<Change> {
        let mut found = Vec::new();
        while found.len() < count
            && let Some(site) = self.left.next()
        {
            found.extend(self.plant(&site));
        }
        found
    }

    fn plant(&self, site: &Site) -> Option<Change> {
        let Site { path, mutation } = site;
        let files = &self.head.files;
        let likeliest = self.index.likeliest(self.ecosystem, site);
        let tests = with_neighbours(self.ecosystem, files, &likeliest);
        let mut hidden = with_support(self.ecosystem, files, &tests);
        if self.ecosystem == Ecosystem::Rust {
            inline_tests::hide_all(&mut hidden, files);
        } else if tests.is_empty() {
            return None;
        }
        let Node::File { executable, .. } = files.get(path)? else {
            return None;
        };
        let source = source_at(files, path);
        let broken = Node::File {
            content: Content::Memory(mutation.apply(&source).into_bytes().into()),
            executable: *executable,
        };
        let place = Digest::of_json(&(path, &mutation.function));
        let cluster = id_of(&format!(
            "bug {} {}",
            clip(&mutation.function, 22),
            &place.short()[..4]
        ));
        Some(Change {
            id: format!("{cluster}-{}", mutation.line),
            title: format!("A bug in {} of {path}", mutation.function),
            origin: Origin::Bug {
                description: format!(
                    "{path}:{}, where {}",
                    mutation.line,
                    mutation.describe(&source)
                ),
                cluster,
            },
            base: self.head.clone(),
            to_fixture: Tree::from_iter([(path.clone(), broken)]),
            to_solved: Tree::default(),
            hidden,
            tests,
        })
    }
}

/// Nothing for a file that is too large, or that an edit as text would damage.
fn source_at(files: &Tree, path: &str) -> String {
    let content = files
        .content(path)
        .filter(|content| content.size() <= MAX_SOURCE_BYTES);
    let bytes = content.and_then(|content| content.read().ok());
    String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
}

/// The name by which tests would know a source file.
fn module_of(path: &str) -> &str {
    match stem_of(path) {
        "__init__" | "index" | "mod" => stem_of(folder_of(path)),
        stem => stem.trim_start_matches('_'),
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.len() > 2 && !word.starts_with("__"))
}

impl TestIndex {
    fn new(ecosystem: Ecosystem, files: &Tree) -> Self {
        let mut index = Self::default();
        for (number, path) in ecosystem.tests_in(files).into_iter().enumerate() {
            index.paths.push(path.to_owned());
            for word in words_of(&source_at(files, path)) {
                let counts = index.mentions.entry(word.to_owned()).or_default();
                *counts.entry(number).or_default() += 1;
            }
        }
        index
    }

    fn likeliest(&self, ecosystem: Ecosystem, site: &Site) -> Vec<&str> {
        let all = self.paths.iter().map(String::as_str);
        let beside: Vec<_> = all
            .clone()
            .filter(|test| folder_of(test) == folder_of(&site.path))
            .collect();
        if ecosystem == Ecosystem::Go && !beside.is_empty() {
            return beside;
        }
        let module = module_of(&site.path);
        let mut scored = Vec::new();
        for (number, test) in all.enumerate() {
            let is_namesake = !module.is_empty() && stem_of(test).contains(module);
            let score = 3 * self.count(&site.mutation.function, number)
                + self.count(module, number)
                + NAMESAKE_SCORE * usize::from(is_namesake);
            if score > 0 || self.paths.len() <= MAX_TEST_FILES {
                scored.push((Reverse(score), test));
            }
        }
        scored.sort();
        let best = scored.into_iter().take(MAX_TEST_FILES);
        best.map(|(_, test)| test).collect()
    }

    /// Past a few, more mentions say little.
    fn count(&self, word: &str, file: usize) -> usize {
        let count = self.mentions.get(word).and_then(|counts| counts.get(&file));
        count.map_or(0, |count| (*count).min(10))
    }
}
