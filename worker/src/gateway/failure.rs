//! Decides whose failure a provider's error is.

use std::time::SystemTime;

use http::{HeaderMap, StatusCode, response::Parts};
use skilltrial_domain::{Fault, FaultKind, text::clip};
use skilltrial_llm::{ApiError, Metered};

use super::endpoint::header;

/// An empty or capped account, or a bad key, which providers also report as a 400 or a 429.
const ACCOUNT_TROUBLE: &[&str] = &[
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "insufficient_quota",
    "exceeded_current_quota",
    "credit balance",
    "insufficient balance",
    "extra usage",
    "budget_exceeded",
    "budget has been exceeded",
    "exceededbudget",
    "crossed budget",
    "spend limit",
    "spend_limit",
    "usage_limit",
    "usage_not_included",
    "credit_balance",
    "credits are depleted",
    "token_limit_exceeded",
    "organization_on_hold",
    // Google's quotas that last a day, and one that the account does not have at all.
    "perday",
    "limit: 0,",
    "api key not valid",
    "api key expired",
    "failed_precondition",
];

/// What shows that the agent's own work made a request unacceptable, besides its length.
const AGENTS_DOING: &[&str] = &[
    "image",
    "pdf",
    "content_policy",
    "content policy",
    "content_filter",
    "content filter",
    "invalid_prompt",
    "bio_policy",
    "cyber_policy",
    "misalignment_policy",
    "usage policy",
    "moderation",
    "flagged",
];

/// How a rate limit is named where the status does not say so.
const RATE_LIMITS: [&str; 2] = ["rate_limit", "resource_exhausted"];

/// The fault in an error response, or `None` when the agent's own request was to blame.
///
/// Until the model has answered once, the agent has done nothing that could be.
pub(super) fn of_response(
    head: &Parts,
    body: &str,
    has_answered: bool,
    now: SystemTime,
) -> Option<Fault> {
    let mut fault = with_wait(
        classify(head.status, body, has_answered)?,
        &head.headers,
        now,
    );
    // OpenRouter's budget for requests in flight is free again when they end.
    if head.status == StatusCode::PAYMENT_REQUIRED && fault.retry_after_sec.is_some() {
        fault.kind = FaultKind::Throttled;
    }
    let says_retry = header(&head.headers, "x-should-retry") == Some("true");
    if says_retry && fault.kind == FaultKind::Rejected {
        fault.kind = FaultKind::Provider;
    }
    Some(fault)
}

fn classify(status: StatusCode, body: &str, has_answered: bool) -> Option<Fault> {
    let error = ApiError::in_body(body);
    let kind = blame(status.as_u16(), &error, has_answered)?;
    let message = clip(error.message.trim(), 300);
    let fault = Fault::new(
        kind,
        format!("the provider answered {}: {message}", status.as_u16()),
    );
    Some(Fault {
        retry_after_sec: error.retry_delay(),
        ..fault
    })
}

/// Likewise, for a response that began well and never became whole.
pub(super) fn of_unfinished(reply: &Metered, has_answered: bool) -> Option<Fault> {
    let Some(error) = &reply.error else {
        let flaw = if reply.is_empty {
            "was empty"
        } else {
            "was cut short"
        };
        return Some(Fault::new(
            FaultKind::Provider,
            format!("the provider's response {flaw}"),
        ));
    };
    let status = match error.code.parse() {
        Ok(status @ 400..600) => status,
        _ if error.mentions(&RATE_LIMITS) => 429,
        _ if error.mentions(AGENTS_DOING) || error.mentions(&["invalid_request"]) => 400,
        _ => 500,
    };
    let message = format!(
        "the provider failed in mid-response: {}",
        clip(&error.message, 300)
    );
    Some(Fault::new(blame(status, error, has_answered)?, message))
}

fn blame(status: u16, error: &ApiError, has_answered: bool) -> Option<FaultKind> {
    Some(match status {
        _ if error.mentions(ACCOUNT_TROUBLE) => FaultKind::Refused,
        400 if error.mentions(&["usage limit"]) => FaultKind::Refused,
        400 if error.mentions(&["request_body_timeout"]) => FaultKind::Provider,
        // Groq: the request is larger than the account may send in a minute.
        413 if error.mentions(&RATE_LIMITS) => FaultKind::Refused,
        429 => FaultKind::Throttled,
        400 | 403 | 422 if has_answered && error.mentions(AGENTS_DOING) => return None,
        401..=403 | 300..400 => FaultKind::Refused,
        _ if has_answered && (status == 413 || error.is_too_long()) => return None,
        // 498 is Groq's "no capacity".
        408 | 409 | 498 | 499 | 500.. => FaultKind::Provider,
        // A page of HTML comes from a proxy on the way, and may not come again.
        404 if !has_answered && !error.message.trim_start().starts_with('<') => FaultKind::Refused,
        _ => FaultKind::Rejected,
    })
}

/// A header that is a number, rounded up.
fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    let number: f64 = header(headers, name)?.trim().parse().ok()?;
    Some(number.ceil() as u64)
}

/// Adds the wait that the response asks for. A subscription says when its usage window resets.
fn with_wait(mut fault: Fault, headers: &HeaderMap, now: SystemTime) -> Fault {
    let now = now
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    if fault.kind == FaultKind::Throttled
        && header(headers, "anthropic-ratelimit-unified-status") == Some("rejected")
        && let Some(reset) = number(headers, "anthropic-ratelimit-unified-reset")
        && reset > now
    {
        fault.kind = FaultKind::UsageWindow;
        fault.retry_after_sec = Some(reset - now);
    } else if let Some(seconds) = retry_after(headers, now) {
        fault.retry_after_sec = Some(seconds);
    }
    fault
}

/// The seconds to wait from `now`, which is in seconds since 1970.
fn retry_after(headers: &HeaderMap, now: u64) -> Option<u64> {
    if let Some(milliseconds) = number(headers, "retry-after-ms") {
        return Some(milliseconds.div_ceil(1000));
    }
    if let Some(seconds) = number(headers, "retry-after") {
        return Some(seconds);
    }
    let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
    Some((date.timestamp().as_second() as u64).saturating_sub(now))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: &str, reset: &str) -> (FaultKind, u64) {
        let pairs = [
            ("anthropic-ratelimit-unified-status", status),
            ("anthropic-ratelimit-unified-reset", reset),
            ("retry-after", "7"),
        ];
        let headers = pairs
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .into_iter()
            .collect();
        let now = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1000);
        let fault = with_wait(Fault::new(FaultKind::Throttled, "429"), &headers, now);
        (fault.kind, fault.retry_after_sec.unwrap())
    }

    #[test]
    fn a_spent_window_is_told_from_a_plain_rate_limit() {
        assert_eq!(wait("rejected", "4600"), (FaultKind::UsageWindow, 3600));
        assert_eq!(wait("allowed", "4600"), (FaultKind::Throttled, 7));
        assert_eq!(wait("rejected", "999"), (FaultKind::Throttled, 7));
    }

    fn kind_when_advised(advice: &str) -> FaultKind {
        let response = http::Response::builder()
            .status(400)
            .header("x-should-retry", advice);
        let (head, ()) = response.body(()).unwrap().into_parts();
        of_response(&head, "{}", true, SystemTime::UNIX_EPOCH)
            .unwrap()
            .kind
    }

    #[test]
    fn a_rejection_that_the_provider_says_will_pass_is_its_own_failure() {
        assert_eq!(kind_when_advised("true"), FaultKind::Provider);
        assert_eq!(kind_when_advised("false"), FaultKind::Rejected);
    }

    fn in_stream(code: &str) -> Option<FaultKind> {
        let error = ApiError {
            code: code.to_owned(),
            ..ApiError::default()
        };
        let reply = Metered {
            error: Some(error),
            ..Metered::default()
        };
        of_unfinished(&reply, true).map(|fault| fault.kind)
    }

    #[test]
    fn each_providers_dialect_is_understood() {
        use FaultKind::*;
        for (status, body, expected) in [
            (
                429,
                r#"{"error":{"code":"insufficient_quota"}}"#,
                Some(Refused),
            ),
            (
                429,
                r#"{"error":{"type":"exceeded_current_quota_error"}}"#,
                Some(Refused),
            ),
            (
                429,
                r#"{"error":{"code":"1113","message":"Insufficient balance"}}"#,
                Some(Refused),
            ),
            (
                400,
                r#"[{"error":{"code":400,"message":"API key not valid."}}]"#,
                Some(Refused),
            ),
            (
                429,
                r#"{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}"#,
                Some(Throttled),
            ),
            (
                413,
                r#"{"error":{"code":"rate_limit_exceeded"}}"#,
                Some(Refused),
            ),
            (
                500,
                r#"{"error":"the request exceeds the available context size"}"#,
                None,
            ),
            (502, "<html>", Some(Provider)),
        ] {
            let fault = classify(StatusCode::from_u16(status).unwrap(), body, true);
            assert_eq!(fault.map(|fault| fault.kind), expected, "{body}");
        }

        assert_eq!(in_stream("context_length_exceeded"), None);
        assert_eq!(in_stream("rate_limit_exceeded"), Some(Throttled));
        assert_eq!(in_stream("server_error"), Some(Provider));
    }

    #[test]
    fn the_provider_is_blamed_only_for_its_own_failures() {
        use FaultKind::*;
        for (status, message, has_answered, expected) in [
            (401, "invalid x-api-key", true, Some(Refused)),
            (400, "Your credit balance is too low", true, Some(Refused)),
            (404, "model: nonesuch", false, Some(Refused)),
            (429, "slow down", true, Some(Throttled)),
            (529, "overloaded", true, Some(Provider)),
            (400, "unknown field", false, Some(Rejected)),
            (
                400,
                "The function call lacks its thought_signature.",
                true,
                Some(Rejected),
            ),
            (400, "You're out of extra usage.", true, Some(Refused)),
            (
                400,
                "Budget has been exceeded! Current cost: 11",
                true,
                Some(Refused),
            ),
            (400, "Could not process image", true, None),
            (
                429,
                r#"{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}"#,
                true,
                Some(Refused),
            ),
            (
                429,
                r#"{"error": {"details": [{"quotaId": "RequestsPerDayPerProject"}]}}"#,
                true,
                Some(Refused),
            ),
            (
                422,
                r#"{"error": {"type": "budget_exceeded"}}"#,
                true,
                Some(Refused),
            ),
            (403, "Your input was flagged", true, None),
            (400, "prompt is too long", true, None),
            (413, "too large", true, None),
        ] {
            let body = serde_json::json!({"error": {"message": message}}).to_string();
            let fault = classify(StatusCode::from_u16(status).unwrap(), &body, has_answered);
            assert_eq!(
                fault.map(|fault| fault.kind),
                expected,
                "{status} {message}"
            );
        }
    }
}
