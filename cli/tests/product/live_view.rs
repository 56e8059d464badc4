//! A coordinator's pages. `report/web/tests` opens them in a browser.

use serde_json::{Value, json};

use crate::{
    loopback::request,
    project::{Project, Ran, eventually},
    services::Service,
};

const BEARER: &str = "Authorization: Bearer clients";

fn data(url: &str) -> Value {
    serde_json::from_str(&request("GET", url, BEARER).1).unwrap_or_default()
}

fn project_with_a_slow_task() -> Project {
    let project = Project::new();
    project.task("slow", "");
    project
}

#[test]
fn a_run_is_shown_as_it_goes_with_no_verdict_until_it_ends() {
    let project = project_with_a_slow_task()
        .with("SKILLTRIAL_TOKEN", "clients")
        .with("SKILLTRIAL_WORKER_TOKEN", "workers");
    let (_coordinator, url) = Service::coordinator(&project, "");
    let _worker = Service::worker(&project, &url, "--slots 4 --name busy");
    let agent = project.gated_agent();
    let client = project.spawn(&format!(
        "./heron {agent} --coordinator {url} --tasks-dir tasks --trials 1 --out out --run-id 'a/b c'"
    ));
    let run = format!("{url}/runs/a%2Fb%20c");
    eventually("the quick task is done", || {
        data(&format!("{run}/progress.json"))["finished"] == 2
    });

    assert_eq!(
        data(&format!("{url}/data.json"))["runs"][0]["href"],
        "runs/a%2Fb%20c/"
    );
    let page = data(&format!("{run}/data.json"));
    assert_eq!(
        (
            &page["live"]["total"],
            &page["live"]["workers"]["rows"][0][0]
        ),
        (&json!(4), &json!("busy"))
    );
    assert_eq!(
        (&page["arms"][1]["verdict"], &page["notices"][0]["kind"]),
        (&Value::Null, &json!("provisional"))
    );
    let part = page["trials"][0]["evidence"][0].as_str().unwrap();
    assert!(
        data(&format!("{run}/evidence/{part}.json"))[0]["diff"]
            .as_str()
            .unwrap()
            .contains("answer")
    );

    for path in [
        "",
        "data.json",
        "runs/x/",
        "runs/x/progress.json",
        "runs/x/evidence/0-0.json",
    ] {
        for header in [
            "",
            "Authorization: Bearer workers",
            "Authorization: Basic Y2xpZW50czo=",
        ] {
            assert_eq!(
                request("GET", &format!("{url}/{path}"), header).0,
                401,
                "{path} {header}"
            );
        }
    }
    // `me:clients`, as a browser sends it.
    assert_eq!(
        request(
            "GET",
            &format!("{run}/"),
            "Authorization: Basic bWU6Y2xpZW50cw=="
        )
        .0,
        200
    );
    assert_eq!(request("POST", &format!("{run}/"), BEARER).0, 405);
    assert_eq!(request("GET", &format!("{url}/runs/x/"), BEARER).0, 404);

    project.write("go", "");
    Ran::end_of(client).exits(0);
    let page = data(&format!("{run}/data.json"));
    let summary = project.json("out/summary.json");
    assert_eq!(
        (&page["arms"][1]["verdict"], &page["notices"]),
        (&summary["skills"][1]["verdict"], &json!([]))
    );
    assert_eq!(
        page["arms"][1]["delta"]["hi"],
        summary["skills"][1]["delta"]["hi"]
    );
}

#[test]
fn with_no_token_another_site_reaches_neither_pages_nor_calls() {
    let project = Project::new();
    let (_coordinator, url) = Service::coordinator(&project, "");
    assert_eq!(request("GET", &format!("{url}/"), "").0, 200);
    assert_eq!(
        request("GET", &format!("{url}/"), "Host: localhost.example").0,
        403
    );
    assert_eq!(
        request("POST", &format!("{url}/skilltrial.v1.Runs/Status"), "").0,
        404
    );
}

#[test]
fn a_local_run_is_served_under_a_secret_path_when_asked() {
    let project = project_with_a_slow_task();
    let line = format!(
        "./heron {} --sandbox process --live --concurrency 4",
        project.gated_agent()
    );
    let mut client = Service::start(&project, project.command(&project.trial_line(&line)));
    let run = client.word_after("watch it at ");
    eventually("the quick task is done", || {
        data(&format!("{run}data.json"))["live"]["finished"] == 2
    });
    let origin = Vec::from_iter(run.split('/').take(3)).join("/");
    assert_eq!(
        request("GET", &format!("{origin}/runs/{}/", project.run_id()), "").0,
        404
    );
    project.write("go", "");
    assert!(client.child.wait().unwrap().success());
}
