//! The search for the highest queue depth that keeps to a latency.

use super::stream::Stream;
use crate::schema::v1::LatencyTarget;

const DEFAULT_WINDOW_S: f64 = 5.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DepthSearch {
    /// `None` if the stream runs at its `depth` without a search.
    pub target: Option<LatencyTarget>,
    /// How long each depth is tried, if a key says so.
    pub window_s: Option<f64>,
    /// This is set once the stream's `depth` is the one that the search has found.
    pub max_depth: Option<u32>,
}

impl DepthSearch {
    pub fn window_or_default_s(&self) -> f64 {
        self.window_s.unwrap_or(DEFAULT_WINDOW_S)
    }
}

impl Stream {
    /// The latency target, unless a study has given the stream a rate in its place.
    pub fn latency_target(&self) -> Option<LatencyTarget> {
        self.depth_search.target.filter(|_| !self.is_paced())
    }

    /// The `depth` key as it was set, even after a search has found a lower one.
    pub fn stated_depth(&self) -> u32 {
        self.depth_search.max_depth.unwrap_or(self.depth)
    }
}
