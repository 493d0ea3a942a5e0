//! The real runner, worker loop, supervisor and checks, on a simulated disk whose true behaviour is
//! known.
#![cfg(test)]

mod checks;
mod depth_search;
mod hot_spots;
mod integrity;
mod lifetimes;
mod offsets;
mod ordered_blocks;
mod placed_offsets;
#[cfg(target_os = "linux")]
mod priority_shares;
mod profiles;
mod read_backs;
mod streams;
mod support;
mod timing;
mod trimmed_writes;
mod true_latencies;
mod unfinished;
