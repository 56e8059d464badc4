use serde_json::{Value, json};
use skilltrial_domain::{Step, ToolCall, Transcript};

use super::*;

const HOSTILE: &str =
    "=1+1;@SUM(A1) </script><img src=x> \"]]> @all #12 GH-3 www.a.b \x1b[2J\u{ffff}";

fn hostile_rows() -> Vec<Row> {
    let mut all = [rows(HOSTILE, "+-!"), rows("none", "---")].concat();
    for row in &mut all {
        row.task = HOSTILE.into();
        row.final_message = HOSTILE.into();
        row.scripted = true;
        row.run_id = Some(HOSTILE.into());
        row.model = Some(HOSTILE.into());
        row.graders = vec![Grade {
            name: HOSTILE.into(),
            evidence: HOSTILE.into(),
            ..Grade::default()
        }];
    }
    all
}

fn review(rows: &[Row], base: Option<&str>) -> Review {
    let options = ReviewOptions {
        base: base.map(str::to_owned),
        ..ReviewOptions::default()
    };
    Review::new(view(&summarize(rows, None), rows), &options, "<!-- m -->").unwrap()
}

/// The page, and the files beside it.
fn page(rows: &[Row], trial: impl Fn(&Row) -> TrialView + Sync) -> (String, Vec<String>) {
    let files = std::sync::Mutex::new(Vec::new());
    let page = ReportPage::new(view(&summarize(rows, None), rows));
    let html = page.html_with_evidence(rows, trial, |_, text| {
        files.lock().unwrap().push(text.to_owned());
        Ok(())
    });
    (html.unwrap(), files.into_inner().unwrap())
}

fn data(html: &str, id: &str) -> Value {
    let rest = html.split_once(&format!("id=\"{id}\">")).unwrap().1;
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn with_steps(row: &Row, steps: Vec<Step>) -> TrialView {
    let transcript = Some(Transcript {
        steps,
        ..Transcript::default()
    });
    TrialView {
        row: row.clone(),
        transcript,
        ..TrialView::default()
    }
}

fn hostile_trial(row: &Row) -> TrialView {
    with_steps(row, vec![Step::Agent(HOSTILE.into())])
}

#[test]
fn every_output_marks_scripted_figures_and_holds_no_escape() {
    let rows = hostile_rows();
    let summary = summarize(&rows, None);
    let run = view(&summary, &rows);
    let both = TwoRuns::new([(HOSTILE, run), (HOSTILE, run)]);
    let outputs = [
        (markdown(&summary), "SCRIPTED"),
        (review(&rows, None).body, "SCRIPTED"),
        (both.terminal(), "SCRIPTED"),
        (both.markdown(), "SCRIPTED"),
        (page(&rows, hostile_trial).0, "<p>SCRIPTED"),
        (junit(run), "[scripted]"),
        (csv(&rows), ",true,false,"),
        (badge(&summary, None).unwrap(), "scripted: "),
        (
            atif(&hostile_trial(&rows[0]), None).unwrap().to_string(),
            "SCRIPTED",
        ),
    ];
    for (output, mark) in outputs {
        assert!(
            output.contains(mark) && !output.contains('\x1b'),
            "{output}"
        );
    }
}

#[test]
fn markdown_makes_no_markup_mention_or_reference_of_a_name() {
    let rows = hostile_rows();
    for output in [markdown(&summarize(&rows, None)), review(&rows, None).body] {
        for live in [" <", "><", "@all", "#12", "GH-3", "www."] {
            assert!(!output.contains(live), "{live} in {output}");
        }
    }
    for start in ["- a", "+ a", "12. a", "1) a", "---", "[x] a"] {
        assert_eq!(markdown::text(start), format!("\u{2060}{start}"));
    }
    assert_eq!(
        markdown::text("+75 [+37, +92]: high-level a::b"),
        "+75 [+37, +92]\\: high-level a::b"
    );
    assert_eq!(markdown::text(":smile:"), ":\u{2060}smile:");
    let linked = markdown_within(&Summary::default(), 999, Some("https://a/b) <c>"));
    assert!(
        linked.ends_with("[Full results](https://a/b%29%20%3Cc%3E)\n"),
        "{linked}"
    );
}

#[test]
fn a_spreadsheet_finds_no_formula() {
    let written = csv(&hostile_rows());
    let mut reader = ::csv::Reader::from_reader(written.as_bytes());
    let records: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert!(records[0][0].starts_with("'=1+1;'@SUM(A1) </script>"));
    let mut cells = records.iter().flatten().flat_map(|cell| cell.split(';'));
    assert!(!cells.any(|cell| cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn xml_stays_well_formed_and_counts_right() {
    let rows = hostile_rows();
    let summary = summarize(&rows, None);
    let written = junit(view(&summary, &rows));
    let document = roxmltree::Document::parse(&written).unwrap();
    let suites = document
        .descendants()
        .filter(|node| node.has_tag_name("testsuite"));
    let counts = suites
        .map(|suite| ["tests", "failures", "errors"].map(|key| suite.attribute(key).unwrap()));
    assert_eq!(
        Vec::from_iter(counts),
        [["2", "0", "2"], ["3", "3", "0"], ["3", "1", "1"]]
    );

    let drawn = badge(&summary, None).unwrap();
    let document = roxmltree::Document::parse(&drawn).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("img")));
    assert!(drawn.contains("scripted: invalid"));
}

#[test]
fn junit_keeps_words_apart_and_takes_any_duration() {
    let mut all = rows("none", "!!!");
    all[0].error = Some("harness: got\twant".to_owned());
    all[0].duration_ms = Some(-1.0);
    all[1].duration_ms = Some(1e22);
    all[2].duration_ms = Some(1e22);
    let written = junit(view(&summarize(&all, None), &all));
    assert!(written.contains(">harness: got want</error>"), "{written}");
}

#[test]
fn a_badge_is_of_one_skill_and_claims_nothing_for_part_of_a_run() {
    let all = [
        rows("a", "++++ ++++"),
        rows("b", "---- ----"),
        rows("none", "---- ----"),
    ]
    .concat();
    let mut summary = summarize(&all, None);
    assert!(badge(&summary, None).is_err() && badge(&summary, Some("c")).is_err());
    assert!(badge(&summary, Some("A")).is_ok());
    summary.incomplete = true;
    assert!(
        badge(&summary, Some("a"))
            .unwrap()
            .contains("<title>a: incomplete</title>")
    );
}

#[test]
fn a_page_keeps_text_in_its_data() {
    let rows = hostile_rows();
    let (html, _) = page(&rows, |row| TrialView {
        diff: Some(HOSTILE.into()),
        ..with_steps(row, vec![])
    });
    assert_eq!(
        (
            html.matches("</script").count(),
            html.contains("<img src=x")
        ),
        (3, false)
    );
    let part = format!(
        "evidence-{}",
        data(&html, "page")["trials"][0]["evidence"][0]
            .as_str()
            .unwrap()
    );
    assert!(
        data(&html, &part)[0]["diff"]
            .as_str()
            .unwrap()
            .contains("</script><img src=x>")
    );
    assert!(
        !html
            .lines()
            .any(|line| line.starts_with("import ") || line.starts_with("export "))
    );
}

/// Its first step names it.
fn large_trial(row: &Row) -> TrialView {
    let mut steps = vec![Step::User(format!(
        "{} {} {}",
        row.skill, row.task, row.trial
    ))];
    steps.extend(vec![Step::Agent("é".repeat(50_000)); 12]);
    with_steps(row, steps)
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
fn each_trial_leads_to_its_own_evidence_however_large() {
    let all = [
        rows("s", &repeated("++++", 10)),
        rows("none", &repeated("----", 10)),
    ]
    .concat();
    let (html, files) = page(&all, large_trial);
    let page = data(&html, "page");
    assert_eq!(
        (&page["evidenceFrom"], html.contains("id=\"evidence-")),
        (&json!("files"), false)
    );
    for trial in page["trials"].as_array().unwrap() {
        let start = format!("skilltrialEvidence({},", trial["evidence"][0]);
        let part = files
            .iter()
            .find_map(|file| file.strip_prefix(&start)?.strip_suffix(");\n"));
        let part: Value = serde_json::from_str(part.unwrap()).unwrap();
        let arm = page["arms"][index(&trial["arm"])]["id"].as_str().unwrap();
        let task = page["tasks"][index(&trial["task"])]["id"].as_str().unwrap();
        let first_step = &part[index(&trial["evidence"][1])]["steps"][0];
        assert_eq!(
            first_step["text"],
            format!("{arm} {task} {}", trial["number"])
        );
    }
}

#[test]
fn a_long_transcript_keeps_both_ends_and_says_what_it_lacks() {
    let steps = (0..5000)
        .map(|number| Step::Agent(format!("{number:>500}")))
        .collect();
    let part: Value =
        serde_json::from_str(&evidence_part(&with_steps(&Row::default(), steps))).unwrap();
    let steps = part[0]["steps"].as_array().unwrap();
    let texts = Vec::from_iter(
        steps
            .iter()
            .map(|step| step["text"].as_str().unwrap().trim()),
    );
    assert_eq!((texts[0], texts[texts.len() - 1]), ("0", "4999"));
    let gap = format!("{} steps left out", 5000 - (texts.len() - 1));
    assert!(
        texts[texts.len() / 2].starts_with(&gap),
        "{}",
        texts[texts.len() / 2]
    );
}

#[test]
fn five_thousand_tasks_fit_a_job_summary_and_a_comment() {
    let passes = repeated("+", 4999);
    let mut all = [
        rows("s", &format!("{passes} +")),
        rows("none", &format!("{passes} -")),
    ]
    .concat();
    for row in &mut all {
        row.task.push_str(&"_".repeat(120));
    }
    let summary = summarize(&all, None);
    assert!(markdown(&summary).len() > MAX_JOB_SUMMARY_BYTES);
    let fitted = markdown_within(&summary, MAX_JOB_SUMMARY_BYTES, Some("https://a/b"));
    assert!((MAX_JOB_SUMMARY_BYTES - 999..=MAX_JOB_SUMMARY_BYTES).contains(&fitted.len()));
    assert!(fitted.contains("| --- |\n| t4999") && fitted.contains("Trimmed to fit"));
    assert!(review(&all, None).body.contains("| t4999"));

    for bytes in (0..3000).step_by(97) {
        assert!(markdown_within(&summary, bytes, Some("https://a/b")).len() <= bytes);
    }
    let many = (0..400).flat_map(|arm| rows(&format!("{arm}{}", "*".repeat(5000)), "+"));
    let body = review(&many.chain(rows("none", "-")).collect::<Vec<_>>(), None).body;
    assert!(body.len() <= 65_536 && body.starts_with("<!-- m -->") && body.contains("Trimmed"));
}

#[test]
fn a_change_that_loses_a_gain_is_a_regression() {
    let all = repeated("+++++", 4);
    let none = repeated("-----", 4);
    let worse = [rows("new", &none), rows("old", &all), rows("none", &none)].concat();
    let lost = review(&worse, Some("old"));
    let against_base = lost.against_base.unwrap();
    assert_eq!(
        (against_base.delta.unwrap().delta, against_base.level),
        (-1.0, Some(0.975))
    );
    assert_eq!(
        (lost.regression, lost.against_none.unwrap().verdict),
        (true, Some(Verdict::Inconclusive))
    );

    let mended = [rows("new", &all), rows("old", &none), rows("none", &all)].concat();
    assert!(!review(&mended, Some("old")).regression && review(&mended, None).regression);
}

fn call(input: Value, succeeded: Option<bool>) -> Step {
    Step::Tool(ToolCall {
        name: "Bash".into(),
        output: "out".into(),
        input,
        succeeded,
    })
}

#[test]
fn a_trajectory_counts_cached_tokens_in_its_prompt() {
    let steps = vec![
        Step::User("go".into()),
        Step::Agent("first".into()),
        call(json!({"command": "ls"}), Some(true)),
        call(json!("raw"), None),
    ];
    let row = Row {
        input_tokens: Some(1),
        cache_read_tokens: Some(20),
        cache_write_tokens: Some(300),
        ..Row::default()
    };
    let written = atif(&with_steps(&row, steps), None).unwrap();
    assert_eq!(written["final_metrics"]["total_prompt_tokens"], 321);
    let [_, answered, unanswered] = &written["steps"].as_array().unwrap()[..] else {
        panic!("{written}")
    };
    assert_eq!(
        answered["observation"]["results"][0]["source_call_id"],
        answered["tool_calls"][0]["tool_call_id"]
    );
    assert_eq!(
        (&unanswered["step_id"], unanswered.get("observation")),
        (&json!(3), None)
    );
    assert_eq!(
        unanswered["tool_calls"][0]["arguments"],
        json!({"input": "raw"})
    );
    assert_eq!(atif(&TrialView::default(), None), None);
}
