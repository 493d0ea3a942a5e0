//! Lays out each subject as a page.

mod bucket;
mod capacity;
mod capacity_fit;
pub mod capture;
pub mod checks;
pub mod comparison;
pub mod conclusion;
pub mod cost;
pub mod diagnosis;
mod drives;
mod events;
mod few_samples;
mod figures;
pub mod history;
mod latency_changes;
mod load;
mod machine;
pub mod method;
mod pivot;
pub mod plan;
mod pods;
mod quick;
mod quick_bucket;
pub mod result;
pub mod sweep;
mod watch;
mod xray;
