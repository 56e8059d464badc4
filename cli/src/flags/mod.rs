//! The flags that several commands share.

pub mod cluster;
pub mod comparison;
pub mod run;
pub mod studio;
pub mod values;
