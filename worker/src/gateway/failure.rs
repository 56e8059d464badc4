//! Decides whose failure a provider's error is.

use http::StatusCode;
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

#[cfg(test)]
mod tests {
    use super::*;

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
