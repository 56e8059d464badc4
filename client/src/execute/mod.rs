//! Stage 3: submits a plan, or a check of it, and follows it to its end.

pub(crate) mod ask;
pub(crate) mod check;
pub(crate) mod embedded;
pub(crate) mod first_question;
pub(crate) mod follow;
pub(crate) mod preflight;
pub(crate) mod rehearse;
pub(crate) mod repeats;
pub(crate) mod required_tests;
