//! The binary, as users and scripts meet it.
#![cfg(test)]

mod devices;
mod guards;
mod layouts;
mod lifecycle;
mod presets;
mod refusals;
mod runs;
mod studies;
mod support;
mod traces;
mod verify;
mod workloads;
