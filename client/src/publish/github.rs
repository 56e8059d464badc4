//! The part of GitHub's REST API that holds a pull request's comments.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Method, StatusCode, Url, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use skilltrial_domain::{
    Problem,
    text::{clip, one_line},
};

use crate::request::environment::environment;

const PAGE_SIZE: usize = 100;

/// GitHub closes a thread at 2,500 comments.
const MAX_PAGES: u32 = 30;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// What became of a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CommentAction {
    /// It is new.
    Created,
    /// It took the place of the earlier one.
    Updated,
    /// The earlier one says the same.
    Unchanged,
    /// There is no token, or GitHub refused it or could not be reached.
    NotPosted,
    /// It was not meant to be posted.
    DryRun,
}

pub(crate) struct PullRequest {
    api: String,
    repo: String,
    number: u64,
}

#[derive(Deserialize)]
struct Posted {
    id: u64,
    body: Option<String>,
    html_url: Option<String>,
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

impl Posted {
    /// With no user, whether it is by a bot.
    fn is_by(&self, user: Option<&User>) -> bool {
        let Some(author) = &self.user else {
            return false;
        };
        match user {
            Some(user) => author.login == user.login,
            None => author.kind == "Bot",
        }
    }

    fn begins_with(&self, marker: &str) -> bool {
        self.body
            .as_ref()
            .is_some_and(|body| body.starts_with(marker))
    }
}

impl PullRequest {
    /// What the flags leave open comes from the variables of GitHub Actions.
    pub fn find(repo: Option<&str>, number: Option<u64>) -> Result<Self, Problem> {
        let repo = repo
            .map(|repo| repo.trim().to_owned())
            .or_else(|| environment("GITHUB_REPOSITORY"));
        let repo = repo
            .filter(|repo| {
                repo.split_once('/')
                    .is_some_and(|(owner, name)| is_name(owner) && is_name(name))
            })
            .ok_or(Problem::new(
                "no repository is named",
                "give --repo OWNER/NAME, or use --dry-run",
            ))?;
        let number = number.or_else(number_in_event).ok_or(Problem::new(
            "no pull request is named",
            "give --pr NUMBER, or use --dry-run",
        ))?;
        let api = environment("GITHUB_API_URL").unwrap_or("https://api.github.com".to_owned());
        if !Url::parse(&api).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            return Err(Problem::new(
                "GITHUB_API_URL is not a URL",
                "correct it, or unset it",
            ));
        }
        Ok(Self {
            api: api.trim_end_matches('/').to_owned(),
            repo,
            number,
        })
    }

    /// Has our comment that begins with `marker` say `body`. Returns its address too.
    pub async fn post_or_update(
        &self,
        marker: &str,
        body: &str,
    ) -> anyhow::Result<(CommentAction, Option<String>)> {
        let api = Api::new(&self.api)?;
        let comments = format!("repos/{}/issues/{}/comments", self.repo, self.number);
        let content = json!({"body": body});
        let (action, posted) = match own_comment(&api, &comments, marker).await? {
            Some(earlier)
                if earlier.body.as_deref().map(str::trim_end) == Some(body.trim_end()) =>
            {
                (CommentAction::Unchanged, earlier)
            }
            Some(earlier) => {
                let path = format!("repos/{}/issues/comments/{}", self.repo, earlier.id);
                (
                    CommentAction::Updated,
                    api.call(Method::PATCH, &path, Some(&content)).await?,
                )
            }
            None => (
                CommentAction::Created,
                api.call(Method::POST, &comments, Some(&content)).await?,
            ),
        };
        Ok((action, posted.html_url))
    }
}

/// Whether it can be an owner's or a repository's name.
fn is_name(name: &str) -> bool {
    name.contains(|c| c != '.')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Anyone can post the marker, and a token that may write could edit their words. So the comment
/// must be by the token's user. The token of a workflow or an app has none, and posts as a bot.
async fn own_comment(
    api: &Api<'_>,
    comments: &str,
    marker: &str,
) -> anyhow::Result<Option<Posted>> {
    let own = api.call::<User>(Method::GET, "user", None).await.ok();

    for page in 1..=MAX_PAGES {
        let path = format!("{comments}?per_page={PAGE_SIZE}&page={page}");
        let listed: Vec<Posted> = api.call(Method::GET, &path, None).await?;
        let is_last = listed.len() < PAGE_SIZE;
        let found = listed
            .into_iter()
            .find(|comment| comment.is_by(own.as_ref()) && comment.begins_with(marker));
        if found.is_some() || is_last {
            return Ok(found);
        }
    }
    bail!("the pull request has too many comments to search")
}

/// The head of the pull request that this workflow runs for.
pub(crate) fn commit_in_event() -> Option<String> {
    Some(event()?["pull_request"]["head"]["sha"].as_str()?.to_owned())
}

fn event() -> Option<Value> {
    serde_json::from_slice(&std::fs::read(environment("GITHUB_EVENT_PATH")?).ok()?).ok()
}

fn number_in_event() -> Option<u64> {
    let event = event()?;
    let issue = Some(&event["issue"]).filter(|issue| issue["pull_request"].is_object());
    issue.unwrap_or(&event["pull_request"])["number"].as_u64()
}

struct Api<'a> {
    base: &'a str,
    token: SecretString,
    client: reqwest::Client,
}

impl<'a> Api<'a> {
    fn new(base: &'a str) -> anyhow::Result<Self> {
        let token = environment("GITHUB_TOKEN").or_else(|| environment("GH_TOKEN"));
        let token = token
            .context("neither GITHUB_TOKEN nor GH_TOKEN is set")?
            .into();
        skilltrial_telemetry::install_tls();
        // A redirect would turn a POST into a GET, which would pass for success.
        let client = reqwest::Client::builder()
            .redirect(Policy::none())
            .timeout(TIME_LIMIT);
        Ok(Self {
            base,
            token,
            client: client.user_agent("skilltrial").build()?,
        })
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<T> {
        let mut request = self
            .client
            .request(method, format!("{}/{path}", self.base))
            .bearer_auth(self.token.expose_secret())
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(body) = body {
            request = request
                .header("content-type", "application/json")
                .body(body.to_string());
        }
        let response = request.send().await?;
        let status = response.status();
        let answer = response.bytes().await?;
        ensure!(status.is_success(), self.refusal(status, &answer));
        serde_json::from_slice(&answer).context("GitHub's answer is not what its API describes")
    }

    fn refusal(&self, status: StatusCode, answer: &[u8]) -> String {
        let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
        let message = answer["message"].as_str().unwrap_or("no cause given");
        let message = message.replace(self.token.expose_secret(), "[token]");
        let advice = match status {
            StatusCode::FORBIDDEN => {
                "; the token needs `pull-requests: write`, which a fork's token never has"
            }
            StatusCode::NOT_FOUND => {
                "; check the repository and the number, and that the token may see them"
            }
            _ => "",
        };
        format!(
            "GitHub answered {} ({}){advice}",
            status.as_u16(),
            one_line(clip(&message, 200))
        )
    }
}
