//! The live view: read-only pages on the same port as gRPC.

mod guard;
mod watched;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::{from_fn, from_fn_with_state},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use skilltrial_domain::{ClusterStatus, RunStatus, text::one_line};
use skilltrial_proto::to_document;
use skilltrial_report::{ClusterPage, Live, Page};
use tokio::sync::Mutex;
use tonic::{Code, Status, service::Routes};
use watched::Watched;

use crate::{Access, service::Service};

/// The path of a run's page, from a coordinator's front page.
pub fn run_page(run_id: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!("runs/{}/", utf8_percent_encode(run_id, ESCAPED))
}

/// The pages, and on every other path gRPC.
pub(crate) fn beside(grpc: Routes, service: Service, access: Access) -> Router {
    let grpc = grpc.into_axum_router().layer(from_fn(guard::only_http2));
    pages("", service, access).merge(grpc)
}

pub(crate) fn pages(prefix: &str, service: Service, access: Access) -> Router {
    let routes = [
        ("/", get(front)),
        ("/data.json", get(front_data)),
        ("/runs/{id}", get(add_slash)),
        ("/runs/{id}/", get(report)),
        ("/runs/{id}/data.json", get(report_data)),
        ("/runs/{id}/progress.json", get(progress)),
        ("/runs/{id}/evidence/{part}", get(evidence)),
    ];
    let mut router = Router::new();
    for (path, handler) in routes {
        router = router.route(&format!("{prefix}{path}"), handler);
    }
    router
        .route_layer(from_fn_with_state(access, guard::only_clients))
        .with_state(Site {
            service,
            watched: Arc::default(),
        })
}

#[derive(Clone)]
struct Site {
    service: Service,
    /// The run that was last looked at. One page is made at a time, so viewers can't starve workers.
    watched: Arc<Mutex<Option<Watched>>>,
}

impl Site {
    async fn status(&self, only: Option<String>) -> Result<ClusterStatus, PageError> {
        Ok(self
            .service
            .owner
            .call(move |state| state.status(only.as_deref()))
            .await?)
    }

    async fn front_page(&self) -> Result<ClusterPage, PageError> {
        Ok(ClusterPage::new(&self.status(None).await?, run_page))
    }

    async fn run(&self, id: String) -> Result<(RunStatus, Live), PageError> {
        let mut status = self.status(Some(id)).await?;
        let run = status
            .runs
            .pop()
            .ok_or(Status::not_found("there is no such run"))?;
        let live = Live::new(&run, &status.workers);
        Ok((run, live))
    }

    /// Brings the run's rows up to date, and lets `look` read them off the threads that serve.
    async fn look_at<T: Send + 'static>(
        self,
        id: String,
        look: impl FnOnce(&Watched, Live) -> T + Send + 'static,
    ) -> Result<T, PageError> {
        let mut watched = self.watched.clone().lock_owned().await;
        let (run, live) = self.run(id).await?;
        let work = tokio::task::spawn_blocking(move || {
            let current = Watched::up_to_date(watched.take(), run, &self.service)?;
            anyhow::Ok(look(watched.insert(current), live))
        });
        let seen = work.await.map_err(anyhow::Error::from).flatten();
        Ok(seen.map_err(|error| Status::internal(format!("{error:#}")))?)
    }
}

async fn front(State(site): State<Site>) -> Result<Html<String>, PageError> {
    Ok(Html(site.front_page().await?.html()))
}

async fn front_data(State(site): State<Site>) -> Result<Response, PageError> {
    Ok(json(&site.front_page().await?))
}

async fn add_slash(Path(id): Path<String>) -> Redirect {
    Redirect::to(&format!("../{}", run_page(&id)))
}

async fn report(
    State(site): State<Site>,
    Path(id): Path<String>,
) -> Result<Html<String>, PageError> {
    site.look_at(id, |run, live| Html(run.page(live).html()))
        .await
}

async fn report_data(
    State(site): State<Site>,
    Path(id): Path<String>,
) -> Result<Response, PageError> {
    site.look_at(id, |run, live| json(&run.page(live))).await
}

async fn progress(State(site): State<Site>, Path(id): Path<String>) -> Result<Response, PageError> {
    let (_, live) = site.run(id).await?;
    Ok(json(&live))
}

async fn evidence(
    State(site): State<Site>,
    Path((id, part)): Path<(String, String)>,
) -> Result<Response, PageError> {
    let blobs = site.service.blobs.clone();
    let found = site.look_at(id, move |run, _| {
        run.evidence(part.strip_suffix(".json")?, &blobs)
    });
    Ok(as_json(found.await?.ok_or(Status::not_found(
        "the run has no such trial now",
    ))?))
}

fn json(value: &impl Serialize) -> Response {
    as_json(to_document(value))
}

fn as_json(document: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], document).into_response()
}

/// A failure, as plain text.
struct PageError(Status);

impl From<Status> for PageError {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let code = match self.0.code() {
            Code::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (code, one_line(self.0.message())).into_response()
    }
}
