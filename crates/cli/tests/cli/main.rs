//! The binary, as users and scripts meet it.
#![cfg(test)]

mod devices;
mod guards;
mod lifecycle;
mod presets;
mod refusals;
mod runs;
mod support;
mod traces;
mod verify;
mod workloads;
