//! Sets a Node project up with its own package manager, and finds its test runner.

use serde_json::Value;
use skilltrial_bundle::Tree;

use super::super::layout::text_at;

/// Each runner's package, and how it is called so that it names every test.
const RUNNERS: [(&str, &str); 6] = [
    ("vitest", "node_modules/.bin/vitest run {files}"),
    ("jest", "node_modules/.bin/jest {files}"),
    ("mocha", "node_modules/.bin/mocha {files}"),
    ("ava", "node_modules/.bin/ava --tap {files}"),
    ("tap", "node_modules/.bin/tap --reporter=tap {files}"),
    ("tape", "node_modules/.bin/tape {files}"),
];

const NODES_OWN: &str = "node --test --test-reporter=tap {files}";

/// Each lock file, and what installs from it.
const INSTALLERS: [(&str, &str); 3] = [
    (
        "pnpm-lock.yaml",
        "npm install --global pnpm\npnpm install --frozen-lockfile\n",
    ),
    (
        "yarn.lock",
        "npm install --global --force corepack\nexport COREPACK_HOME=/opt/corepack YARN_NODE_LINKER=node-modules\nyarn install\n",
    ),
    ("package-lock.json", "npm ci --no-audit --no-fund\n"),
];

/// With no registry, an install can spend half an hour on trying each package again.
const START: &str = r#"npm view npm version >/dev/null
find . -name node_modules -prune -o -print | sort >"$TMPDIR/before"
"#;

/// An install may also build the newest commit, in which an agent could read every fix.
const END: &str = r#"find . -name node_modules -prune -o -print | sort | comm -13 "$TMPDIR/before" - | xargs -d '\n' rm -rf
"#;

const UNLOCKED: &str = "npm install --no-audit --no-fund --no-package-lock\n";

fn package_of(files: &Tree) -> Value {
    let text = text_at(files, "package.json");
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

fn dependencies_of(package: &Value) -> impl Iterator<Item = &String> {
    let lists = ["dependencies", "devDependencies"].into_iter();
    lists
        .filter_map(|key| package[key].as_object())
        .flat_map(|list| list.keys())
}

/// The runner that `npm test` calls, itself or through another script, or else one that is installed.
pub(super) fn test(files: &Tree) -> String {
    let package = package_of(files);
    let scripts = &package["scripts"];
    let mut words = Vec::new();
    for word in scripts["test"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
    {
        words.push(word);
        words.extend(
            scripts[word]
                .as_str()
                .unwrap_or_default()
                .split_whitespace(),
        );
    }
    if words.contains(&"--test") {
        return NODES_OWN.to_owned();
    }
    words.extend(dependencies_of(&package).map(String::as_str));
    let runner = words
        .iter()
        .find_map(|word| RUNNERS.iter().find(|(name, _)| name == word));
    runner.map_or(NODES_OWN, |(_, command)| command).to_owned()
}

/// The last is none at all, since many projects' packages are only for linting.
pub(super) fn setups(files: &Tree) -> Vec<String> {
    let package = package_of(files);
    let mut setups = Vec::new();
    if dependencies_of(&package).next().is_some() {
        let locked = INSTALLERS.iter().find(|(lock, _)| files.has(lock));
        setups.extend(locked.map(|(_, install)| format!("{START}{install}{END}")));
        setups.push(format!("{START}{UNLOCKED}{END}"));
    }
    setups.push(String::new());
    setups
}
