//! Tests each study on simulated disks, whose true properties are known.
#![cfg(test)]

mod capacity;
mod capture;
mod compare;
mod compare_capacities;
mod logs;
mod prediction;
mod quick;
mod support;
mod sweep;
mod xray;
mod xray_random_disks;
