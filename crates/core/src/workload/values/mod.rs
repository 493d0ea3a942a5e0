//! Parses the value of one key. Each parser takes the text that the user typed.

mod basic;
mod captured;
mod hot_spots;
mod io_path;
mod latency_target;
mod latency_today;
mod mix;
mod offsets;
mod pace;
mod priority_shares;
mod reuse;
mod sizes;
mod timing;

pub use basic::{choice, count, name, number_in_range, optional, ratio, switch, variant};
pub use captured::{captured, captured_text};
pub use hot_spots::{drift_pct_per_min, skew};
pub use io_path::{cpu_list, drop_cache, flush_kind, io_priority, numa_node, writes_per_flush};
pub use latency_target::latency_target;
pub use latency_today::{latency_today, latency_today_text};
pub use mix::{Share, block_op, file_sizes, mix, tree_ops};
pub use offsets::{alignment_text, alignments, block_order, spare_pct, stride_bytes};
pub use pace::{
    FollowedOps, MAX_RATE_IOPS, MIN_RATE_IOPS, ReplaySpeed, followed_ops, rate_iops, replay_speed,
};
pub use priority_shares::{MAX_PRIORITY_SHARES, priority_share_text, priority_shares};
pub use reuse::{MAX_REUSE_PCT, reuse};
pub use sizes::{
    MAX_BLOCK_BYTES, block_bytes, file_bytes, part_bytes, positive_bytes, working_set_size,
};
pub use timing::{duration_s, operation_count, round_s, seed, warmup_s};
