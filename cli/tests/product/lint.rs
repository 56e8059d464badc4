//! `lint` as a command. Its rules are tested in their own crate.

use crate::project::Project;

#[test]
fn an_error_exits_1_in_every_form_until_its_rule_is_switched_off() {
    let project = Project::new();
    project.write(
        "skills/egret/SKILL.md",
        "---\nname: Egret!\ndescription: Use when wading.\n---\n",
    );
    project
        .run("diagnose skills")
        .exits(1)
        .says("skills/egret/SKILL.md")
        .says("invalid-name");
    let skill = &project.run("lint skills --json").exits(1).json()["skills"][0];
    let findings = skill["findings"].as_array().unwrap();
    let finding = findings
        .iter()
        .find(|finding| finding["rule"] == "invalid-name")
        .unwrap();
    assert_eq!(
        (&finding["severity"], &finding["line"], &skill["score"]),
        (&"error".into(), &2.into(), &0.0.into())
    );
    assert_eq!(
        project
            .run("lint skills --sarif --html lint.html")
            .exits(1)
            .json()["version"],
        "2.1.0"
    );
    assert!(project.read("lint.html").contains("<p>2 errors, "));
    project
        .run("lint skills --disable invalid-name,empty-body")
        .exits(0);
    project
        .run("lint skills --disable invalid-nam")
        .exits(2)
        .says("`invalid-name`");
    project.run("lint nowhere").exits(2).says("nowhere");
    project.run("lint --rules").exits(0).says("pipe-to-shell");
}
