//! The model behind iogauge: workloads, the evidence of a run, and the verdicts on that evidence.
//!
//! This crate is an internal part of the iogauge program, and has no stable API.
//!
//! Nothing here does I/O or reads a clock, so every verdict is a pure function of the evidence.
//!
//! The modules form layers. Each layer uses only the layers before it.
//!
//! 1. Basics: [`units`], [`stats`], [`histogram`], [`text`], [`secrets`] and the error types.
//! 2. [`schema`]: the saved JSON and the fingerprint, which never change. [`observe`] adds the
//!    types for I/O that other programs do.
//! 3. [`workload`]: tests and streams, and how files and flags become them. It converts to and from
//!    the schema, so its own types are free to change.
//! 4. [`judge`]: turns the evidence of a run into figures, checks and a result.
//! 5. [`runner`]: the interface to whatever produces the load. [`state_store`] is the interface to
//!    the folder in which a runner records verified data.
#![forbid(unsafe_code)]

pub mod activity;
pub mod bucket_access;
mod error;
pub mod histogram;
pub mod judge;
pub mod observe;
pub mod runner;
pub mod schema;
pub mod secrets;
pub mod state_store;
pub mod stats;
pub mod text;
pub mod units;
pub mod workload;

pub use error::{Error, Location, Refusal};
