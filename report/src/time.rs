//! Times, as results write them.

/// The current time.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// A time in milliseconds since 1970.
pub fn time_of(milliseconds: u64) -> Option<String> {
    Some(format!(
        "{:.3}",
        jiff::Timestamp::from_millisecond(milliseconds.try_into().ok()?).ok()?
    ))
}
