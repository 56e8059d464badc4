//! What SWE-bench's harness knows about the twelve repositories of its test splits.

use skilltrial_domain::TestLog;

/// How one version of a repository is tested. Each command is Bash.
pub(super) struct Recipe {
    pub(super) locale: &'static str,
    pub(super) install: &'static str,
    /// It is followed by the directives.
    pub(super) test: &'static str,
    pub(super) log: TestLog,
}

const PLAIN: Recipe = Recipe {
    locale: ":",
    install: "python -m pip install -e .",
    test: "pytest -rA",
    log: TestLog::Pytest,
};

/// The recipe of version 4 of the harness, the last that ran rows without a script.
pub(super) fn recipe(repo: &str, version: &str) -> Option<Recipe> {
    let astropy = Recipe {
        install: "python -m pip install -e '.[test]' --verbose",
        log: TestLog::PytestColour,
        ..PLAIN
    };
    let django = Recipe {
        test: "./tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1",
        log: TestLog::Django,
        ..PLAIN
    };
    let old_django = Recipe {
        locale: "export LANG=en_US.UTF-8 LC_ALL=en_US.UTF-8 LANGUAGE=en_US:en \
            PYTHONIOENCODING=utf8",
        install: "python setup.py install",
        ..django
    };
    let matplotlib = Recipe {
        log: TestLog::Matplotlib,
        ..PLAIN
    };
    let seaborn = Recipe {
        test: "pytest --no-header -rA",
        log: TestLog::Seaborn,
        ..PLAIN
    };
    Some(match repo {
        "astropy/astropy" if among(version, "0.1 0.2 0.3 0.4 1.1 1.2 1.3") => Recipe {
            test: "pytest -rA -vv -o console_output_style=classic --tb=no",
            ..astropy
        },
        "astropy/astropy" if among(version, "3.0 3.1 3.2 4.1 4.2 4.3 5.0 5.1 5.2 v5.3") => astropy,
        "django/django" if among(version, "1.4 1.5 1.6") => Recipe {
            locale: PLAIN.locale,
            ..old_django
        },
        "django/django" if among(version, "1.7 1.8 1.10 1.11 2.0 2.1 2.2") => old_django,
        "django/django" if among(version, "1.9") => Recipe {
            test: "./tests/runtests.py --verbosity 2",
            ..old_django
        },
        "django/django" if among(version, "3.0 3.1 3.2") => Recipe {
            locale: "sed -i '/en_US.UTF-8/s/^# //g' /etc/locale.gen && locale-gen; \
                export LANG=en_US.UTF-8 LC_ALL=en_US.UTF-8 LANGUAGE=en_US:en",
            ..django
        },
        "django/django" if among(version, "4.0 4.1 4.2 5.0 5.1 5.2") => django,
        "matplotlib/matplotlib" if among(version, "1.0 1.1 1.2 1.3 1.4 1.5 2.0 2.1 2.2") => {
            Recipe {
                install: "python setup.py build; python setup.py install",
                ..matplotlib
            }
        }
        "matplotlib/matplotlib" if among(version, "3.0 3.1 3.2 3.3 3.4 3.5 3.6 3.7") => matplotlib,
        "matplotlib/matplotlib" if among(version, "3.8 3.9") => Recipe {
            install: "python -m pip install --no-build-isolation -e '.[dev]'",
            ..matplotlib
        },
        "mwaskom/seaborn" if among(version, "0.11") => seaborn,
        "mwaskom/seaborn" if among(version, "0.12 0.13 0.14") => Recipe {
            install: "python -m pip install -e '.[dev]'",
            ..seaborn
        },
        "pallets/flask" | "pydata/xarray" | "pytest-dev/pytest" => PLAIN,
        "psf/requests" => Recipe {
            install: "python -m pip install .",
            log: TestLog::PytestPaths,
            ..PLAIN
        },
        "pylint-dev/pylint" => Recipe {
            log: TestLog::PytestPaths,
            ..PLAIN
        },
        "scikit-learn/scikit-learn" => Recipe {
            install: "python -m pip install -v --no-use-pep517 --no-build-isolation -e .",
            log: TestLog::PytestColour,
            ..PLAIN
        },
        "sphinx-doc/sphinx" => Recipe {
            install: "python -m pip install -e '.[test]'",
            test: "tox --current-env -epy39 -v --",
            log: TestLog::PytestColour,
            ..PLAIN
        },
        "sympy/sympy" => Recipe {
            test: "PYTHONWARNINGS=ignore::UserWarning,ignore::SyntaxWarning bin/test -C --verbose",
            log: TestLog::Sympy,
            ..PLAIN
        },
        _ => return None,
    })
}

fn among(version: &str, versions: &str) -> bool {
    versions.split(' ').any(|known| known == version)
}

/// What a row's `log_parser` reads.
pub(super) fn log_named(parser: &str) -> Option<TestLog> {
    Some(match parser.strip_prefix("parse_log_")? {
        "pytest" | "astroid" | "flask" | "marshmallow" | "pvlib" | "pyvista" | "sqlfluff"
        | "xarray" => TestLog::Pytest,
        "pytest_options" | "pydicom" | "pylint" | "requests" => TestLog::PytestPaths,
        "pytest_v2" | "astropy" | "scikit" | "sphinx" => TestLog::PytestSpaces,
        "matplotlib" => TestLog::Matplotlib,
        "seaborn" => TestLog::Seaborn,
        "django" => TestLog::Django,
        "sympy" => TestLog::Sympy,
        _ => return None,
    })
}

/// The endings of files that a test patch may touch, but that are not named to the runner.
const DATA_ENDINGS: [&str; 11] = [
    ".jpeg", ".jpg", ".json", ".md", ".pkl", ".png", ".toml", ".txt", ".yaml", ".yml", "csv",
];

/// What the test command is asked to run: the files of `test_patch`, or for Django their modules.
pub(super) fn directives(repo: &str, test_patch: &str) -> Vec<String> {
    let headers = test_patch
        .lines()
        .filter_map(|line| line.strip_prefix("diff --git a/"));
    let files = headers.filter_map(|header| Some(header.rsplit_once(" b/")?.1));
    let tests = files.filter(|file| !DATA_ENDINGS.iter().any(|end| file.ends_with(end)));
    if repo == "django/django" {
        tests.map(django_module).collect()
    } else {
        tests.map(str::to_owned).collect()
    }
}

fn django_module(file: &str) -> String {
    let path = file.strip_suffix(".py").unwrap_or(file);
    let path = path.strip_prefix("tests/").unwrap_or(path);
    path.replace('/', ".")
}

/// Whether a test that must pass is known to call a public server.
pub(super) fn needs_internet(repo: &str, test: &str) -> bool {
    match repo {
        // Most of them call httpbin.org.
        "psf/requests" => true,
        "matplotlib/matplotlib" => test.ends_with("::test_https_imread_smoketest"),
        "sphinx-doc/sphinx" => test.starts_with("tests/test_build_linkcheck.py::"),
        _ => false,
    }
}
