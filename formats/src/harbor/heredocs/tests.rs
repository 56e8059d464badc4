use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn rewritten(dockerfile: &str) -> Result<Tree, String> {
    let files = [(DOCKERFILE, dockerfile), (".dockerignore", "*")];
    without_heredocs(
        &files
            .into_iter()
            .map(|(path, text)| (path, Node::file(text)))
            .collect(),
    )
}

fn text(context: &Tree, path: &str) -> String {
    context.content(path).unwrap().text().unwrap()
}

#[test]
fn a_run_becomes_what_buildkit_gives_the_shell() {
    for (before, script) in [
        ("RUN <<EOF\na \\\n\n# b\nEOF", "a \\\n\n# b\n"),
        ("run <<-'E F'\n\t\ta\tb\n\tE F\n", "a\tb\n"),
        (
            "RUN a && \\\n# c\n  cat << \"A\" >f\n$x\nA\n",
            "a &&   cat << \"A\" >f\n$x\nA",
        ),
        (
            "RUN a <<A && b 3<<-B\nB\nA\n\t2\n\tB\n",
            "a <<A && b 3<<-B\nB\nA\n\t2\nB",
        ),
        (
            "RUN <<E\n#!/bin/env -S a b\n'\nE\n",
            "printf %s '#!/bin/env -S a b\n'\\''\n' >/dev/shm/script && \
             '/bin/env' '-S a b' /dev/shm/script",
        ),
    ] {
        let context =
            rewritten(&format!("# syntax=docker/dockerfile:1\nFROM a\n{before}")).unwrap();
        let command = serde_json::json!(["/bin/sh", "-c", script]);
        assert_eq!(
            text(&context, DOCKERFILE),
            format!("FROM a\nRUN {command}\n")
        );
    }
}

#[test]
fn a_stage_has_the_shell_of_its_base() {
    for (base, shell) in [("One", "bash"), ("other", "/bin/sh")] {
        let head = format!("FROM a AS one\nSHELL [\"bash\", \"-c\"]\nFROM b\nFROM {base}\n");
        let context = rewritten(&format!("{head}RUN <<E\nE\n")).unwrap();
        assert_eq!(
            text(&context, DOCKERFILE),
            format!("{head}RUN [\"{shell}\",\"-c\",\"\"]\n")
        );
    }
}

#[test]
fn a_copy_takes_files_from_the_context() {
    let context = rewritten("COPY --chown=1 --chmod=755 <<'a' <<-b /d/\n$x\na\n\ty\nb\n").unwrap();
    assert_eq!(
        text(&context, DOCKERFILE),
        "COPY --chown=1 .heredocs/1/a .heredocs/1/b /d/\n"
    );
    let files = [".heredocs/1/a", ".heredocs/1/b", ".dockerignore"];
    assert_eq!(
        files.map(|path| text(&context, path)),
        ["$x\n", "y\n", "*\n!.heredocs\n"]
    );
    assert!(matches!(
        context.get(files[0]),
        Some(Node::File {
            executable: true,
            ..
        })
    ));
}

#[test]
fn a_dockerfile_without_heredocs_is_left_alone() {
    let plain = "\u{feff}# syntax=docker/dockerfile:1\r\n# RUN <<A\nENV A <<B\nRUN [\"a\", \"<<A\"]\n\
        RUN echo ' <<A' \"\\\" <<A\" $(( (1) << 2 )) \\<<A <<<A";
    assert_eq!(text(&rewritten(plain).unwrap(), DOCKERFILE), plain);
}

#[test]
fn what_has_no_equal_is_refused_by_its_line() {
    for (dockerfile, line, cause) in [
        ("FROM a\nRUN <<E\n E\n", 2, "no line `E`"),
        ("RUN --mount=type=cache <<E\nE\n", 1, "`--mount=type=cache`"),
        ("\nONBUILD RUN <<E\nE\n", 2, "ONBUILD"),
        ("COPY <<E /f\n$HOME\nE\n", 1, "would expand"),
        ("COPY --chmod=600 <<E /f\nE\n", 1, "`--chmod=600`"),
        ("COPY <<.. /f\n..\n", 1, "cannot be the name"),
        (
            "COPY <<E /f\nE\nCOPY [\"./\", \"/app\"]\n",
            3,
            "would also copy",
        ),
        ("# escape=`\nRUN <<E\nE\n", 1, "escape"),
        (
            &format!("RUN <<E\n{}E\n", "a\n".repeat(30_000)),
            1,
            "too long",
        ),
    ] {
        let error = rewritten(dockerfile).unwrap_err();
        assert!(
            error.starts_with(&format!("line {line} ")) && error.contains(cause),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_real_shell_gets_any_text_unchanged(
        body in r#"(([ \t#$`'"\\é%]|<<A|RUN |EOF[a ]){0,6}\n){0,5}"#, shebang: bool
    ) {
        let (opening, head) = if shebang { ("<<EOF", "#!/bin/cat\n") } else { ("cat \\\n<<'EOF'", "") };
        let context = rewritten(&format!("RUN {opening}\n{head}{body}EOF\nUSER a\n")).unwrap();
        let after = text(&context, DOCKERFILE);
        prop_assert_eq!(&text(&rewritten(&after).unwrap(), DOCKERFILE), &after);
        let list = after.strip_prefix("RUN ").unwrap().strip_suffix("\nUSER a\n").unwrap();
        let [shell, flag, script]: [String; 3] = serde_json::from_str(list).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let mut command = std::process::Command::new(shell);
        command.args([flag, script.replace("/dev/shm/", "")]).current_dir(&scratch);
        prop_assert_eq!(command.output().unwrap().stdout, format!("{head}{body}").into_bytes());
    }

    #[test]
    fn no_text_causes_a_panic(text in r#"((RUN|COPY|FROM|SHELL|<<|[-Aé'"()\\\n\t #.]) ?){0,30}"#) {
        let _ = rewritten(&text);
    }
}
