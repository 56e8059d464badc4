//! How a repository is set up and tested, as its own files say.

mod file;
mod hints;
mod node;
mod python;

use std::collections::BTreeSet;

pub(in crate::generate) use file::RecipeFile;
use hints::Hints;
use serde::{Deserialize, Serialize};
use skilltrial_bundle::Tree;
use skilltrial_domain::HIDDEN_FOLDER;

use super::{
    inline_tests::RESTORE,
    layout::{Ecosystem, file_name, folder_of, text_at},
};

/// Only what the project depends on is compiled, so that no copy of its own code stays.
const GO_SETUP: &str = r#"export GOMODCACHE=/opt/go-modules
go mod download
go list -e -deps -test -f '{{if and .Module (not .Module.Main)}}{{.ImportPath}}{{end}}' ./... | grep -v ' ' | xargs -r go build || true
find "$(go env GOCACHE)" -user root -exec chown 1000:1000 {} + -exec touch -d 2100-01-01 {} +
"#;

/// Cargo's settings stay root's, since they could name a program that fakes the tests' results.
const RUST_SETUP: &str = r#"export CARGO_HOME=/opt/cargo CARGO_TARGET_DIR=/opt/cargo-target CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0
mkdir -m 1777 "$CARGO_HOME"
: >"$CARGO_HOME/config.toml"
[ -z "$CARGO_MIRROR" ] || printf '[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "%s"\n' "$CARGO_MIRROR" >"$CARGO_HOME/config.toml"
cargo fetch
cargo test --workspace --tests --no-run
cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | "--package=\(.name)@\(.version)"' | xargs cargo clean
chown -R 1000:1000 "$CARGO_HOME" "$CARGO_TARGET_DIR"
chown root:root "$CARGO_HOME" "$CARGO_HOME/config.toml"
ln -s config.toml "$CARGO_HOME/config"
export CARGO_NET_OFFLINE=true
"#;

/// One way to set a repository up and run its tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::generate) struct Recipe {
    pub language: Ecosystem,
    /// Unset: the run's.
    pub image: Option<String>,
    pub setup: Option<String>,
    /// `{files}` or `{folders}` stands for the tests of one task.
    pub test: String,
}

impl Recipe {
    /// The ways that are worth trying, from the likeliest.
    pub(super) fn candidates(language: Ecosystem, files: &Tree, commit_date: &str) -> Vec<Self> {
        let hints = Hints::read(files);
        let (image, test, setups) = match language {
            Ecosystem::Python => (
                None,
                python::test(files),
                python::setups(files, &hints, commit_date),
            ),
            Ecosystem::Node => (None, node::test(files), node::setups(files)),
            Ecosystem::Go => (
                Some("skilltrial-sandbox-go"),
                "go test -count=1 {folders}".to_owned(),
                vec![go_setup(files)],
            ),
            Ecosystem::Rust => (
                Some("skilltrial-sandbox-rust"),
                "cargo test --workspace --tests --no-fail-fast".to_owned(),
                vec![rust_setup(files)],
            ),
        };
        // CI's packages may be ones that only its own system has, so the first set-up is also tried without them.
        let first_alone = setups.first().cloned();
        let with_packages = setups
            .into_iter()
            .map(|setup| hints.system_install() + &setup);
        let mut scripts: Vec<_> = with_packages.collect();
        if !hints.system_install().is_empty() {
            scripts.splice(1..1, first_alone);
        }
        let mut recipes = Vec::new();
        for script in scripts {
            let recipe = Self {
                language,
                image: image.map(str::to_owned),
                setup: Some(script).filter(|script| !script.is_empty()),
                test: test.clone(),
            };
            if !recipes.contains(&recipe) {
                recipes.push(recipe);
            }
        }
        recipes
    }

    /// Its set-up with the user's `own` at the start, where that installs into the same Python.
    pub(super) fn setup_after(&self, own: Option<&str>) -> Option<String> {
        let Some(own) = own.map(str::trim) else {
            return self.setup.as_deref().map(|setup| setup.trim().to_owned());
        };
        let setup = self.setup.as_deref().unwrap_or_default().trim();
        let (start, rest) = match setup.strip_prefix(python::START) {
            Some(rest) => (python::START, rest),
            None => ("", setup),
        };
        Some(
            format!("{start}{own}\ncd /workspace\n{rest}")
                .trim()
                .to_owned(),
        )
    }

    /// What puts a task's hidden files in place and runs those tests.
    pub(super) fn command(&self, tests: &[String], hidden: &Tree) -> String {
        let folders = shell_words(tests.iter().map(|path| folder_of(path)).collect());
        let files = shell_words(tests.iter().map(String::as_str).collect());
        // In one pass, since a path may itself hold such a word.
        let pieces = self.test.trim().split("{files}");
        let pieces: Vec<_> = pieces
            .map(|piece| piece.replace("{folders}", &folders))
            .collect();
        let mut command = self.clearing(tests, hidden);
        command += &format!("cp -Rf {HIDDEN_FOLDER}/. . && ");
        if hidden.has(RESTORE) {
            command += &format!("sh {HIDDEN_FOLDER}/{RESTORE} && ");
        }
        // Some runners would find the copies there too.
        command += &format!("rm -rf {HIDDEN_FOLDER} && ");
        command + &pieces.join(&files)
    }

    /// Go and Rust compile every test in a folder, where the agent's own could clash with hidden ones.
    fn clearing(&self, tests: &[String], hidden: &Tree) -> String {
        let mut patterns = BTreeSet::new();
        for path in tests.iter().filter(|path| hidden.has(path)) {
            let folder = folder_of(path);
            let names = match self.language {
                Ecosystem::Go => "*_test.go",
                Ecosystem::Rust if file_name(folder) == "tests" => "*.rs",
                _ => continue,
            };
            patterns.insert(format!("{}/{names}", shell_words([folder].into())));
        }
        if patterns.is_empty() {
            return String::new();
        }
        format!("rm -f {} && ", Vec::from_iter(patterns).join(" "))
    }
}

fn shell_words(paths: BTreeSet<&str>) -> String {
    let paths: Vec<_> = paths.into_iter().map(|path| format!("./{path}")).collect();
    quoted(&paths)
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    shlex::try_join(words.into_iter().map(String::as_str)).unwrap_or_default()
}

fn go_setup(files: &Tree) -> String {
    let needs_modules =
        text_at(files, "go.mod").contains("require") && !files.has("vendor/modules.txt");
    if needs_modules {
        GO_SETUP.to_owned()
    } else {
        String::new()
    }
}

/// Each commit makes its own lock file, if the repository keeps none.
fn rust_setup(files: &Tree) -> String {
    if files.has("Cargo.lock") {
        RUST_SETUP.to_owned()
    } else {
        format!("{RUST_SETUP}rm Cargo.lock\n")
    }
}

#[cfg(test)]
mod tests {
    use skilltrial_bundle::Node;

    use super::*;

    fn candidates(language: Ecosystem, files: &[(&str, &str)]) -> Vec<Recipe> {
        let files = files.iter().map(|(path, text)| (*path, Node::file(*text)));
        Recipe::candidates(language, &files.collect(), "2025-01-01T00:00:00Z")
    }

    fn check_first_setup(language: Ecosystem, files: &[(&str, &str)], expected: &[&str]) {
        let setup = candidates(language, files).remove(0).setup.unwrap();
        for words in expected {
            assert!(setup.contains(words), "no `{words}` in:\n{setup}");
        }
    }

    #[test]
    fn a_python_project_is_installed_with_what_its_tests_need() {
        let project = "[project]\nname = 'a'\n[dependency-groups]\ndocs = []\ntests = []\n";
        check_first_setup(
            Ecosystem::Python,
            &[("pyproject.toml", project), ("uv.lock", "")],
            &["uv export --frozen --no-hashes --no-default-groups --group tests "],
        );
        let workflow = "jobs:\n  docs:\n    steps: [{run: pip install sphinx}]\n  test:\n    steps:\n\
            \x20   - run: sudo apt-get update && sudo apt-get install -y libpq-dev\n\
            \x20   - run: pip install -U pip 'six>=1' -e '.[speed]' ${{ matrix.more }}\n    - run: pytest\n";
        check_first_setup(
            Ecosystem::Python,
            &[
                ("setup.py", ""),
                ("requirements/test.txt", ""),
                (
                    "tox.ini",
                    "[testenv]\ndeps =\n  mock\n  py27: enum34\ncommands = pytest\n",
                ),
                (".github/workflows/ci.yml", workflow),
            ],
            &[
                "install -y --no-install-recommends libpq-dev\n",
                "-e '.[speed,test,testing,tests]' -r requirements/test.txt mock 'six>=1'\n",
            ],
        );
    }

    #[test]
    fn the_users_set_up_installs_into_the_projects_python() {
        let recipe = candidates(Ecosystem::Python, &[("setup.py", "")]).remove(0);
        let setup = recipe.setup_after(Some("pip install a")).unwrap();
        assert!(setup.contains(" /opt/venv\npip install a\ncd /workspace\n"));
    }

    #[test]
    fn a_project_that_needs_nothing_gets_no_set_up() {
        for (language, path, text) in [
            (Ecosystem::Python, "a.py", ""),
            (Ecosystem::Node, "package.json", "{}"),
            (Ecosystem::Go, "go.mod", "module a\n"),
        ] {
            let recipes = candidates(language, &[(path, text)]);
            assert_eq!(
                Vec::from_iter(recipes.into_iter().map(|recipe| recipe.setup)),
                [None]
            );
        }
    }

    #[test]
    fn nodes_runner_and_installer_are_the_projects_own() {
        let package = r#"{"scripts": {"test": "npm run lint && npm run unit", "unit": "vitest"},
            "devDependencies": {"vitest": "3", "mocha": "10"}}"#;
        let recipe = candidates(
            Ecosystem::Node,
            &[("package.json", package), ("pnpm-lock.yaml", "")],
        )
        .remove(0);
        assert_eq!(recipe.test, "node_modules/.bin/vitest run {files}");
        assert!(
            recipe
                .setup
                .unwrap()
                .contains("pnpm install --frozen-lockfile")
        );
    }

    #[test]
    fn an_agents_own_go_tests_cannot_clash_with_the_hidden_ones() {
        let recipe = candidates(Ecosystem::Go, &[]).remove(0);
        let test = "a b/c_test.go";
        let hidden = Tree::from_iter([(test, Node::file(""))]);
        let command = recipe.command(&[test.to_owned()], &hidden);
        assert!(command.starts_with("rm -f './a b'/*_test.go && cp "));
    }

    #[test]
    fn a_tests_path_stays_one_word() {
        let mut recipe = candidates(Ecosystem::Go, &[]).remove(0);
        recipe.test = "run {files} in {folders}".to_owned();
        let tests = ["a/$(b){folders}.go".to_owned(), "c.go".to_owned()];
        assert_eq!(
            recipe.command(&tests, &Tree::default()),
            "cp -Rf .skillarena-hidden/. . && rm -rf .skillarena-hidden && run './a/$(b){folders}.go' ./c.go in ./ ./a"
        );
    }
}
