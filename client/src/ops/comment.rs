//! Keeps one comment on a pull request up to date.

use serde::Serialize;
use skilltrial_bundle::digest_of;
use skilltrial_domain::{Problem, format};
use skilltrial_report::{Review, ReviewOptions, Summary};

use crate::{
    Client,
    publish::github::{self, CommentAction, PullRequest},
    store::stored_run::StoredRun,
};

/// What to comment, and where. The token is `GITHUB_TOKEN` or `GH_TOKEN`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CommentOptions {
    /// What it says.
    pub review: ReviewOptions,
    /// `OWNER/NAME`. Unset: `GITHUB_REPOSITORY`.
    pub repo: Option<String>,
    /// The pull request's number. Unset: that of the event in `GITHUB_EVENT_PATH`.
    pub pull_request: Option<u64>,
    /// Each key has a comment of its own.
    pub key: String,
    /// Whether to write it and post nothing.
    pub dry_run: bool,
}

/// A comment, and what became of it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Comment {
    /// The version of this document.
    pub format_version: u32,
    /// What became of it.
    pub action: CommentAction,
    /// Where it is.
    pub url: Option<String>,
    /// Why it was not posted.
    pub reason: Option<String>,
    /// What it says.
    #[serde(flatten)]
    pub review: Review,
}

impl Client {
    /// Posts the run's findings, or edits the comment that an earlier call posted.
    ///
    /// A failure to post is no error, since the findings stand without it.
    pub async fn comment(
        &self,
        run: &StoredRun,
        summary: &Summary,
        options: &CommentOptions,
    ) -> Result<Comment, Problem> {
        let marker = format!(
            "<!-- skilltrial {} -->",
            digest_of(options.key.as_bytes()).short()
        );
        let mut asked = options.review.clone();
        asked.commit = asked.commit.or_else(github::commit_in_event);
        let review = Review::new(run.view(summary), &asked, &marker)?;
        let mut comment = Comment {
            format_version: format::PRINTED,
            action: CommentAction::DryRun,
            url: None,
            reason: None,
            review,
        };
        if options.dry_run {
            return Ok(comment);
        }
        let pull_request = PullRequest::find(options.repo.as_deref(), options.pull_request)?;
        let posted = self
            .interrupted
            .run_until_cancelled(pull_request.post_or_update(&marker, &comment.review.body));
        match posted
            .await
            .unwrap_or_else(|| Err(anyhow::anyhow!("it was interrupted")))
        {
            Ok((action, url)) => {
                comment.action = action;
                comment.url = url;
            }
            Err(error) => {
                self.note(format!("the comment was not posted: {error:#}"));
                comment.action = CommentAction::NotPosted;
                comment.reason = Some(format!("{error:#}"));
            }
        }
        Ok(comment)
    }
}
