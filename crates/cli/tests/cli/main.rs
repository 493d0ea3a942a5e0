//! The binary, as users and scripts meet it.
#![cfg(test)]

mod devices;
mod guards;
mod lifecycle;
mod refusals;
mod runs;
mod support;
