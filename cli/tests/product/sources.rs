//! Skills from repositories. Each is a local one, and git's `insteadOf` stands in for GitHub.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};

use crate::project::{KEY, Project, Ran, eventually, quoted, signal, skill_file};

const PASSWORD: &str = "hunter2+of-the-marsh";

/// A project in which GitHub's `o/NAME` is the folder `hub/o/NAME.git`.
fn project() -> Project {
    let project = Project::new();
    let key = format!("url.file://{}/.insteadOf", project.path("hub").display());
    project
        .with("GIT_CONFIG_COUNT", "2")
        .with("GIT_CONFIG_KEY_0", &key)
        .with("GIT_CONFIG_VALUE_0", "https://github.com/")
        .with("GIT_CONFIG_KEY_1", &key)
        .with(
            "GIT_CONFIG_VALUE_1",
            &format!("https://me:{PASSWORD}@git.invalid/"),
        )
        .with("GIT_CONFIG_GLOBAL", "/dev/null")
        .with("GIT_ALLOW_PROTOCOL", "file")
}

fn git(project: &Project, repo: &str, line: &str) -> String {
    let output = Command::new("git")
        .args(["-c", "user.name=T", "-c", "user.email=t@example.invalid"])
        .args(line.split(' '))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(project.path(&format!("hub/o/{repo}.git")))
        .output();
    Ran::from(output.unwrap()).exits(0).stdout.trim().to_owned()
}

fn commit(project: &Project, repo: &str, files: &[(&str, &str)]) -> String {
    files
        .iter()
        .for_each(|(path, text)| project.write(&format!("hub/o/{repo}.git/{path}"), text));
    for line in ["init -q -b main", "add -A", "commit -qm change"] {
        git(project, repo, line);
    }
    git(project, repo, "rev-parse HEAD")
}

fn wade(project: &Project, description: &str) -> String {
    commit(
        project,
        "marsh",
        &[("skills/wade/SKILL.md", &skill_file("wade", description))],
    )
}

/// Runs the arms with an agent that says the path and description of each skill that it was given.
fn try_arms(project: &Project, arms: &str) -> Ran {
    let script = r#"cd "${SKILLTRIAL_SKILL_DIR:-.}"; grep -r ^description: . | sed s/description:.// | sort | xargs"#;
    project.trial(&format!(
        "{arms} --sandbox process --agent-command {}",
        quoted(script)
    ))
}

fn arms(project: &Project, named: &str) -> Value {
    project
        .trial(&format!("{named} --dry-run --json"))
        .exits(0)
        .json()["arms"]
        .clone()
}

#[test]
fn two_versions_are_two_arms_under_one_name() {
    let project = project();
    let first = wade(&project, "Old.");
    git(&project, "marsh", "tag -a v1 -m v1");
    git(&project, "marsh", "checkout -qb fix/tide");
    let second = wade(&project, "New.");
    let page = "https://github.com/o/marsh/blob/fix/tide/skills/wade/SKILL.md";
    try_arms(&project, &format!("o/marsh/skills/wade@v1 {page}")).exits(0);
    assert_eq!(
        project.column("skill"),
        json!(["none", "wade@fix-tide", "wade@v1"])
    );
    assert_eq!(project.column("skillSha"), json!([null, second, first]));
    assert_eq!(
        project.column("finalMessage"),
        json!(["", "./SKILL.md:New.", "./SKILL.md:Old."])
    );
    let pinned = &project.json("out/meta.json")["skills"][0];
    assert_eq!(
        json!(["id", "repo", "ref", "sha", "path"].map(|key| &pinned[key])),
        json!(["wade@v1", "o/marsh", "v1", first, "skills/wade"])
    );

    project.write("old/heron/SKILL.md", &skill_file("heron", "Old."));
    project.write("new/heron/SKILL.md", &skill_file("heron", "New."));
    assert_eq!(
        arms(&project, "old/heron new/heron"),
        json!(["none", "heron@old", "heron@new"])
    );
    fs::remove_dir_all(project.path("hub")).unwrap();
    assert_eq!(
        arms(&project, &format!("{page} --offline")),
        json!(["none", "wade"])
    );
}

#[test]
fn a_branch_is_checked_against_its_remote_and_a_run_keeps_its_commit() {
    let project = project();
    let first = wade(&project, "Old.");
    git(&project, "marsh", "tag -a v1 -m v1");
    let sha = |line: &str| {
        try_arms(&project, line).exits(0);
        project.column("skillSha")[1].clone()
    };
    assert_eq!(sha("o/marsh"), first);
    project
        .run("o/marsh@v1 --dry-run")
        .exits(0)
        .says("fetching");
    let cached = project
        .run("o/marsh@v1 --dry-run")
        .exits(0)
        .says("from the cache");
    assert!(!cached.stderr.contains("fetching"), "{cached:?}");
    let second = wade(&project, "New.");
    assert_eq!(sha("o/marsh --offline"), first);
    project
        .run("o/marsh --dry-run")
        .exits(0)
        .says("fetching o/marsh@HEAD");
    fs::rename(project.path("hub"), project.path("away")).unwrap();
    project.run("resume out").exits(0);
    assert_eq!(project.column("skillSha"), json!([null, first]));

    project
        .run("o/marsh --dry-run")
        .exits(2)
        .says("cannot fetch o/marsh")
        .says("--offline");
    assert_eq!(sha("o/marsh --offline"), second);
    assert_eq!(sha(&format!("o/marsh@{first} --refresh")), first);
    project.run("gc --sandbox process --keep-days 0").exits(0);
    project
        .run("o/marsh --offline --dry-run")
        .exits(2)
        .says("cannot fetch o/marsh");
}

#[test]
fn runs_share_the_cache_and_mend_it() {
    let project = project();
    wade(&project, "Whole.");
    let children = [(); 4].map(|()| project.spawn("o/marsh --refresh --dry-run"));
    children
        .into_iter()
        .for_each(|child| drop(Ran::end_of(child).exits(0)));
    let files = skilltrial_bundle::entries_of(&project.path("cache/skills-v1"));
    let archives: Vec<_> = files
        .filter(|path| path.extension().unwrap() == "tar")
        .collect();
    assert_eq!(archives.len(), 1);
    fs::write(&archives[0], "").unwrap();
    try_arms(&project, "o/marsh")
        .exits(0)
        .says("fetching o/marsh@HEAD");
    assert_eq!(project.column("finalMessage")[1], "./wade/SKILL.md:Whole.");
}

#[test]
fn a_sum_is_one_arm_unless_its_names_clash() {
    let project = project();
    let sha = wade(&project, "Wades.");
    project.write("heron/SKILL.md", &skill_file("heron", "Stands."));
    try_arms(&project, "./heron heron+o/marsh").exits(0);
    assert_eq!(
        project.column("skill"),
        json!(["none", "heron", "heron+marsh"])
    );
    assert_eq!(project.column("skillSha")[2], format!("local+{sha}"));
    assert_eq!(
        project.column("finalMessage")[2],
        "./heron/heron/SKILL.md:Stands. ./marsh/wade/SKILL.md:Wades."
    );
    project.write("heron/SKILL.md", &skill_file("wade", "Stands."));
    project
        .run("resume out")
        .exits(2)
        .says("the skill `heron` has changed");
    try_arms(&project, "heron+o/marsh")
        .exits(2)
        .says("called `wade` twice");
    project.write("a+b/SKILL.md", &skill_file("ab", "Adds."));
    let home = project.path("").display().to_string();
    assert_eq!(
        arms(&project.with("HOME", &home), "a+b+~/heron"),
        json!(["none", "a+b+heron"])
    );
}

#[test]
fn a_marketplace_gives_one_plugin_or_all() {
    let project = project();
    let far = commit(
        &project,
        "far",
        &[("p/skills/c/SKILL.md", &skill_file("c", "C."))],
    );
    let market = |far: Value| {
        let plugins = json!({"plugins": [
            {"name": "one", "source": "./", "strict": false, "skills": ["./skills/a"]},
            {"name": "two", "skills": "./skills/b"},
            {"name": "three", "source": far},
        ]});
        let a = skill_file("a", "A.");
        let b = skill_file("b", "B.");
        let files = [("skills/a/SKILL.md", &*a), ("skills/b/SKILL.md", &b)];
        project.write(
            "hub/o/shop.git/.claude-plugin/marketplace.json",
            &plugins.to_string(),
        );
        commit(&project, "shop", &files)
    };
    let shop = market(json!({"source": "git-subdir", "url": "o/far", "path": "p", "sha": far}));
    try_arms(&project, "o/shop:two o/shop")
        .exits(0)
        .says("it has one, two, three");
    assert_eq!(project.column("skill"), json!(["none", "shop", "two"]));
    assert_eq!(
        project.column("skillSha"),
        json!([null, format!("{shop}+{far}"), shop])
    );
    let all = "./one/skills/a/SKILL.md:A. ./three/skills/c/SKILL.md:C. ./two/skills/b/SKILL.md:B.";
    assert_eq!(
        project.column("finalMessage"),
        json!(["", all, "./skills/b/SKILL.md:B."])
    );
    try_arms(&project, "o/shop:four")
        .exits(2)
        .says("has no plugin `four`");

    let local = format!("file://{}", project.path("hub/o/far.git").display());
    for (source, cause) in [
        (
            json!({"source": "url", "url": local}),
            "is not at an https or ssh address",
        ),
        (
            json!({"source": "github", "repo": "o/far", "ref": "--all"}),
            "`--all` is not a git ref",
        ),
        (
            json!({"source": "npm", "package": "far"}),
            "has no `source` in a folder or in git",
        ),
        (json!("../"), "leads outside"),
    ] {
        market(source);
        try_arms(&project, "o/shop --refresh").exits(2).says(cause);
        assert_eq!(arms(&project, "o/shop:one"), json!(["none", "one"]));
    }
}

#[test]
fn a_folder_or_ref_in_a_listed_address_is_heeded() {
    let project = project();
    let plugins = json!({"plugins": [
        {"name": "page", "source": "https://github.com/o/shop/tree/v1/p"},
        {"name": "tagged", "source": {"url": "https://github.com/o/shop.git#v1", "path": "p"}},
        {"name": "here", "source": {"repo": "o/shop/p"}},
    ]});
    let first = commit(
        &project,
        "shop",
        &[
            (".claude-plugin/marketplace.json", &plugins.to_string()),
            ("skills/top/SKILL.md", &skill_file("top", "Top.")),
            ("p/skills/a/SKILL.md", &skill_file("a", "Old.")),
        ],
    );
    git(&project, "shop", "tag v1");
    let second = commit(
        &project,
        "shop",
        &[("p/skills/a/SKILL.md", &skill_file("a", "New."))],
    );
    project.write(
        "r.yaml",
        "skills: [{id: both, repo: o/shop/p, install: {path: skills/a}}]",
    );
    try_arms(
        &project,
        "both o/shop:here o/shop:page o/shop:tagged --registry r.yaml",
    )
    .exits(0);
    assert_eq!(
        project.column("skillSha"),
        json!([null, second, second, first, first])
    );
    let [new, old] = ["New.", "Old."].map(|text| format!("./skills/a/SKILL.md:{text}"));
    assert_eq!(
        project.column("finalMessage"),
        json!(["", "./SKILL.md:New.", new, old, old])
    );
}

#[test]
fn with_no_skill_named_the_registry_runs() {
    let project = project();
    wade(&project, "Wades.");
    let sha = commit(
        &project,
        "marsh",
        &[("rules/TIPS.md", "description: Tips.\n")],
    );
    project.write(
        "lists/registry.yaml",
        "skills:\n- {id: none, repo: none}\n\
         - {id: tips, repo: o/marsh, ref: main, install: {type: instructions, path: rules/TIPS.md}}\n\
         - {id: solo, repo: o/marsh, install: {type: skills-dir, path: skills/wade, single: true}}\n\
         - {id: own, repo: ../heron}\n",
    );
    project.write("heron/SKILL.md", &skill_file("heron", "Stands."));
    let registry = "--registry lists/registry.yaml";
    assert_eq!(
        arms(&project, &format!("run {registry}")),
        json!(["none", "tips", "solo", "own"])
    );
    assert_eq!(
        arms(&project, &format!("--skills none,solo {registry}")),
        json!(["none", "solo"])
    );
    assert_eq!(arms(&project, "calibrate"), json!(["none"]));
    try_arms(&project, &format!("run {registry}")).exits(0);
    assert_eq!(project.column("skillSha"), json!([null, "local", sha, sha]));
    assert_eq!(
        project.column("finalMessage"),
        json!([
            "",
            "./SKILL.md:Stands.",
            "./SKILL.md:Wades.",
            "./CLAUDE.md:Tips."
        ])
    );
    project.run("resume out").exits(0);
    project
        .run("run --dry-run")
        .exits(2)
        .says("no skill is named")
        .says("cannot fetch");
    project
        .run("superpower --dry-run")
        .exits(2)
        .says("did you mean `superpowers`?");
}

#[test]
fn a_password_is_neither_shown_nor_stored() {
    let project = project();
    wade(&project, "Wades.");
    let url = format!("https://me:{PASSWORD}@git.invalid/o");
    let ran = try_arms(&project, &format!("{url}/marsh.git//skills#main")).exits(0);
    assert_eq!(
        project.json("out/meta.json")["skills"][0]["repo"],
        "https://git.invalid/o/marsh.git"
    );
    assert!(
        !project.any_file_holds("out", "hunter2") && !project.any_file_holds("cache", "hunter2")
    );
    project.write("bad.yaml", &format!("skills:\n- repo: {url}/x: y\n"));
    let failures = [
        &format!("{url}/gone.git"),
        &url.replace('+', "/"),
        "x --registry bad.yaml",
    ];
    for ran in failures
        .map(|line| try_arms(&project, line).exits(2))
        .into_iter()
        .chain([ran])
    {
        assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn a_repository_runs_nothing_and_reads_nothing_outside() {
    let project = project();
    let touch = format!("#!/bin/sh\ntouch {}\ncat\n", project.path("ran").display());
    project.write("hooks/reference-transaction", &touch);
    project.write("hooks/post-checkout", &touch);
    let hooks = project.path("hooks").display().to_string();
    project.write(
        "gitconfig",
        &format!("[core]\nhooksPath={hooks}\n[filter \"f\"]\nsmudge={hooks}/post-checkout\n"),
    );
    wade(&project, "Wades.");
    let repo = project.path("hub/o/marsh.git");
    fs::create_dir(repo.join("linked")).unwrap();
    symlink("../skills/wade/SKILL.md", repo.join("linked/SKILL.md")).unwrap();
    symlink(project.path("heron"), repo.join("out")).unwrap();
    commit(
        &project,
        "marsh",
        &[(".gitattributes", "* filter=f export-ignore\n")],
    );
    let config = project.path("gitconfig").display().to_string();
    let project = project.with("GIT_CONFIG_GLOBAL", &config);

    try_arms(&project, &format!("file://{}//linked", repo.display()))
        .exits(0)
        .says("a link");
    assert_eq!(project.column("finalMessage")[1], "./SKILL.md:Wades.");
    assert!(!project.path("ran").exists());
    for outside in ["o/marsh/out", "o/marsh/out/SKILL.md"] {
        try_arms(&project, outside)
            .exits(2)
            .says("/out: leads outside o/marsh@");
    }
    try_arms(&project, "o/marsh@gone")
        .exits(2)
        .says("name a branch");
}

#[test]
fn a_stuck_fetch_ends_at_its_time_limit_or_at_ctrl_c() {
    let project = Project::new();
    let started = project.path("started");
    project.write(
        "ssh",
        &format!("#!/bin/sh\ntouch {}\nexec sleep 600\n", started.display()),
    );
    let ssh = project.path("ssh").display().to_string();
    let project = project.with("GIT_SSH_COMMAND", &ssh);
    let child = project.spawn("git@git.invalid:o/r.git");
    eventually("git starts", || started.exists());
    signal(&child, "INT");
    Ran::end_of(child).exits(3).says("interrupted");
    let project = project.with("SKILLTRIAL_FETCH_TIMEOUT", "2");
    project
        .run("git@git.invalid:o/r.git")
        .exits(2)
        .says("git took over 2 s");
}

#[test]
fn a_fetch_has_no_key_and_may_not_fill_the_disk() {
    let project = Project::new();
    let [ssh, folder] = ["ssh", ""].map(|path| project.path(path).display().to_string());
    let project = project
        .with("GIT_SSH", &ssh)
        .with("GIT_SSH_VARIANT", "simple");
    let project = project.with("TMPDIR", &folder).with("GROQ_API_KEY", KEY);
    for (script, cause) in [
        ("echo \"key [$GROQ_API_KEY]\" >&2; exit 1", "key []"),
        (
            "head -c 70000000 /dev/zero >&2",
            "does not stop sending messages",
        ),
        (
            "cd $TMPDIR/*/git/objects/pack && dd of=big bs=1048576 seek=3000 count=0",
            "or 2 GiB",
        ),
    ] {
        project.write("ssh", &format!("#!/bin/sh\n{script}\nexec sleep 600\n"));
        project.run("git@git.invalid:o/r.git").exits(2).says(cause);
    }
}

#[test]
fn a_link_to_a_pipe_is_refused_and_not_read() {
    let project = Project::new();
    assert!(
        Command::new("mkfifo")
            .arg(project.path("pipe"))
            .status()
            .unwrap()
            .success()
    );
    fs::create_dir(project.path("heron/evals")).unwrap();
    symlink(project.path("pipe"), project.path("heron/evals/set.json")).unwrap();
    project
        .run("./heron --dry-run")
        .exits(2)
        .says("set.json: links to");
}
