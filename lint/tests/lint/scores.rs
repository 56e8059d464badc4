//! Scores reward substance, in any language.

use super::*;

fn score(body: &str) -> f64 {
    lint_text(&with_body(body)).score
}

#[test]
fn a_good_short_skill_is_clean_in_any_language() {
    let skills = [
        (DESCRIPTION, BODY),
        (
            "Schreibt Versionshinweise aus den letzten Commits.",
            "Liste die Commits seit dem letzten Tag auf und ordne sie nach Bereichen. Schreibe \
             eine Zeile zu jeder Neuerung, die Kunden bemerken, und nenne Brueche zuerst. \
             Lass reine Umbauten weg.",
        ),
        (
            "根据最近的提交编写发布说明。",
            "列出上一个标签之后的所有提交，并按产品模块分组。每项客户能察觉的改动写一行，\
             破坏性变更放在最前面。省略重构，并为每个条目附上合并请求的链接。",
        ),
        (
            "Составляет заметки о выпуске по коммитам.",
            "Перечисли коммиты после последнего тега и сгруппируй их по частям продукта. Напиши \
             одну строку о каждом изменении, которое заметит клиент, начиная с несовместимых \
             правок. Рефакторинг пропускай.",
        ),
    ];
    for (description, body) in skills {
        let skill = lint_text(&skill(
            &format!("name: notes\ndescription: {description}"),
            body,
        ));
        assert_eq!(
            (skill.score, found(&skill)),
            (10.0, vec![]),
            "{description}"
        );
    }
}

#[test]
fn a_skill_with_no_substance_scores_far_lower() {
    assert_eq!((lint_text("").score, score("")), (0.0, 0.0));
    for body in [
        "Write good release notes and be careful.",
        "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor \
         incididunt ut labore et dolore magna aliqua. Ut enim ad minim veniam, quis nostrud.",
        &"Always write the release notes well. ".repeat(100),
        &BODY.repeat(10),
        &words(200).replace("the ", ""),
        &words(200).replace(['a', 'o', 'u'], "x"),
    ] {
        assert!(score(body) < 2.5, "{} for {body}", score(body));
    }
}

#[test]
fn the_score_weighs_its_three_parts() {
    let skill = lint_text(&with_more(
        "Needless to say, never fail to [sign](gone.md).",
    ));
    assert_eq!(
        (skill.quality, skill.best_practices, skill.followability),
        (8.0, 9.5, 92.0)
    );
    assert_eq!(skill.score, 8.9);
}

#[test]
fn an_error_caps_the_score() {
    assert_eq!(
        lint_text(&format!("\u{feff}{}", with_body(BODY))).score,
        5.0
    );
}
