//! Decides whose failure a provider's error is.

use std::time::SystemTime;

use http::{HeaderMap, StatusCode};
use skilltrial_domain::{Fault, FaultKind, text::clip};
use skilltrial_llm::anthropic::ApiError;

/// The fault in an error response, or `None` when the agent's own request was to blame.
///
/// Until the model has answered once, the agent has done nothing that could be.
pub(super) fn classify(status: StatusCode, body: &str, has_answered: bool) -> Option<Fault> {
    let error = serde_json::from_str(body).ok().and_then(|json| ApiError::of(&json));
    let error =
        error.unwrap_or_else(|| ApiError { message: body.to_owned(), ..ApiError::default() });
    // Anthropic reports an empty or capped account as a plain 400.
    let out_of_money = matches!(error.kind.as_str(), "billing_error" | "insufficient_quota")
        || ["credit balance", "usage limit"].iter().any(|words| error.message.contains(words));
    let kind = match status.as_u16() {
        401..=403 | 300..400 => FaultKind::Refused,
        400 if out_of_money => FaultKind::Refused,
        429 if error.kind == "insufficient_quota" => FaultKind::Refused,
        429 => FaultKind::Throttled,
        408 | 409 | 500.. => FaultKind::Provider,
        _ if has_answered => return None,
        404 => FaultKind::Refused,
        _ => FaultKind::Provider,
    };
    let message = clip(error.message.trim(), 300);
    Some(Fault::new(kind, format!("the provider answered {}: {message}", status.as_u16())))
}

/// Adds the wait that the response asks for. A subscription says when its usage window resets.
pub(super) fn with_wait(fault: Fault, headers: &HeaderMap, now: SystemTime) -> Fault {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let seconds =
        |name| text(name)?.trim().parse::<f64>().ok().map(|seconds| seconds.ceil() as u64);
    let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let is_window = fault.kind == FaultKind::Throttled
        && text("anthropic-ratelimit-unified-status") == Some("rejected");
    match seconds("anthropic-ratelimit-unified-reset").filter(|reset| is_window && *reset > now) {
        Some(reset) => {
            Fault { kind: FaultKind::UsageWindow, retry_after_sec: Some(reset - now), ..fault }
        }
        None => Fault { retry_after_sec: seconds("retry-after"), ..fault },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_window_is_told_from_a_plain_rate_limit() {
        let wait = |status: &str, reset: &str| {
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
        };
        assert_eq!(wait("rejected", "4600"), (FaultKind::UsageWindow, 3600));
        assert_eq!(wait("allowed", "4600"), (FaultKind::Throttled, 7));
        assert_eq!(wait("rejected", "999"), (FaultKind::Throttled, 7));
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
            (400, "unknown field", false, Some(Provider)),
            (400, "prompt is too long", true, None),
            (413, "too large", true, None),
        ] {
            let body = serde_json::json!({"error": {"message": message}}).to_string();
            let fault = classify(StatusCode::from_u16(status).unwrap(), &body, has_answered);
            assert_eq!(fault.map(|fault| fault.kind), expected, "{status} {message}");
        }
    }
}
