//! Tests of the whole product, with real components. One binary, since each takes long to link.

mod bad_input;
mod claude_code;
mod cleanup;
mod conformance;
mod demo;
mod isolation;
mod limits;
mod needs;
mod project;
mod provider;
mod skill_kinds;
mod tasks;
