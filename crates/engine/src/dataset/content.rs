//! The kind of data in a dataset.

use iogauge_core::workload::{DataPattern, Stream};

use super::tree::TreeShape;
use crate::region::Region;
use crate::verify::VerifyParameters;

/// The blocks that data with duplicates is drawn from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DuplicatePool {
    /// The size of all the data that is drawn from the pool.
    pub data_bytes: u64,
    /// It makes the blocks differ from those of other pools.
    pub salt: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DatasetContent {
    /// 1 means that the data cannot be compressed.
    pub compress_ratio: f64,
    /// 1 means that the data has no duplicates.
    pub dedupe_ratio: f64,
    /// This is set if the dataset has the same duplicates as others.
    pub shared_duplicates: Option<DuplicatePool>,
    pub is_verified: bool,
    /// `None` is random data.
    pub pattern: Option<DataPattern>,
    /// Whether verified blocks hold the pattern without stamps.
    pub is_pattern_only: bool,
    /// Whether the files start empty, and are emptied again when they are full.
    pub is_appended: bool,
    /// This is set if the dataset is a tree of whole files.
    pub tree: Option<TreeShape>,
    /// Whether the files of that tree are objects in a bucket.
    pub is_objects: bool,
}

impl DatasetContent {
    /// Random data in files of a fixed length.
    pub const PLAIN: DatasetContent = DatasetContent {
        compress_ratio: 1.0,
        dedupe_ratio: 1.0,
        shared_duplicates: None,
        is_verified: false,
        pattern: None,
        is_pattern_only: false,
        is_appended: false,
        tree: None,
        is_objects: false,
    };

    pub fn of_stream(stream: &Stream, tree: Option<TreeShape>) -> Self {
        DatasetContent {
            compress_ratio: stream.content.compress,
            dedupe_ratio: stream.content.dedupe,
            shared_duplicates: None,
            is_verified: stream.content.verify,
            pattern: stream.content.pattern.clone(),
            is_pattern_only: stream.content.verify_pattern_only,
            is_appended: stream.appends(),
            tree,
            is_objects: false,
        }
    }

    /// Whether the data is verified by stamps. Only then does checking it need a saved state.
    pub fn is_stamped(&self) -> bool {
        self.is_verified && !self.is_pattern_only
    }

    pub fn verify_parameters(&self, salt: u64, region: Region) -> VerifyParameters {
        VerifyParameters {
            salt,
            compress_ratio: self.compress_ratio,
            region,
            pattern: self.pattern.clone(),
            is_pattern_only: self.is_pattern_only,
        }
    }

    /// A text that is equal for datasets that can be used in place of each other.
    ///
    /// Plain data also serves any smaller working set, so its size is not part of the key.
    /// Manifests of kept data hold these keys, so their form must not change.
    pub fn key(&self, data_name: &str, region: Region) -> String {
        let Region { file_count, start_bytes, file_bytes, unit_bytes } = region;
        let mut parts = vec![data_name.to_owned(), file_count.to_string()];
        if self.compress_ratio > 1.0 {
            parts.push(format!("compress {}", self.compress_ratio));
        }
        if self.dedupe_ratio > 1.0 {
            parts.push(format!("dedupe {} of {file_bytes}", self.dedupe_ratio));
            if start_bytes > 0 {
                parts.push(format!("at {start_bytes}"));
            }
        }
        if let Some(pool) = self.shared_duplicates {
            parts.push(format!("shared within {}", pool.data_bytes));
        }
        if self.is_verified {
            parts.push(format!("verify {file_bytes} at {start_bytes} by {unit_bytes}"));
        }
        if let Some(pattern) = &self.pattern {
            let only = if self.is_pattern_only { "only " } else { "" };
            parts.push(format!(
                "{only}pattern {:016x}",
                xxhash_rust::xxh3::xxh3_64(pattern.bytes())
            ));
        }
        if self.is_appended {
            parts.push("append".to_owned());
        }
        if let Some(tree) = &self.tree {
            let sizes: Vec<String> =
                tree.file_sizes.iter().map(|size| format!("{}:{}", size.bytes, size.pct)).collect();
            let sizes = sizes.join(",");
            parts.push(format!("tree {} in {} of {sizes}", tree.file_count, tree.entry_count()));
        }
        parts.join("/")
    }
}
