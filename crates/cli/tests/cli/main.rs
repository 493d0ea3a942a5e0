//! The binary, as users and scripts meet it.
#![cfg(test)]

mod capture_files;
mod capture_live;
mod commands;
mod compatibility;
mod cost;
mod databases;
mod devices;
mod events;
mod fio_judge;
mod foreign;
mod guards;
mod guides;
mod history;
mod hosts;
mod layouts;
mod lifecycle;
mod presets;
mod refusals;
mod reports;
mod runs;
mod screens;
mod studies;
mod support;
mod traces;
mod verify;
mod windows;
mod workloads;
mod xray;
