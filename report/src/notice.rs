//! What readers are told when figures are scripted, or dollars notional.

/// Follows a sum that both a real model and the scripted one went into.
pub(crate) const PARTLY_SCRIPTED: &str = ", counting the scripted model's share";

/// Said wherever a figure from the scripted model is shown.
pub const SCRIPTED_NOTICE: &str =
    "SCRIPTED MODEL: these figures follow from a script, and say nothing of how a real model does.";

/// Said wherever a subscription's dollars are shown.
pub const NOTIONAL_NOTICE: &str = "NOTIONAL DOLLARS: a subscription paid, so the costs shown are \
    what an API key would have paid.";

/// The notices that apply, to go before the figures.
pub(crate) fn notices(scripted: bool, notional: bool) -> Vec<String> {
    let mut notices = Vec::new();
    if scripted {
        notices.push(SCRIPTED_NOTICE.to_owned());
    }
    if notional {
        notices.push(NOTIONAL_NOTICE.to_owned());
    }
    notices
}

/// The prefix for a line that may be quoted without its notice.
pub(crate) fn scripted_mark(scripted: bool) -> &'static str {
    if scripted { "[scripted] " } else { "" }
}
