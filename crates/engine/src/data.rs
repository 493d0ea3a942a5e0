//! What a working set holds, and what is remembered about it from run to run.

use std::collections::BTreeMap;
use std::sync::Arc;

use iogauge_core::workload::Stream;

use crate::fresh_number;
use crate::layout::{Region, Spot};
use crate::source::{TreeShape, TreeState};
use crate::verify::{Ledger, Terms};

/// The kind of data in a working set.
#[derive(Debug, Clone, PartialEq)]
pub struct Content {
    pub compress: f64,
    pub dedupe: f64,
    pub verify: bool,
    pub append: bool,
    pub tree: Option<TreeShape>,
}

impl Content {
    pub fn of(stream: &Stream, tree: Option<TreeShape>) -> Self {
        Content {
            compress: stream.compress,
            dedupe: stream.dedupe,
            verify: stream.verify,
            append: stream.append,
            tree,
        }
    }

    /// Equal for data that can stand in for each other, also in a later command with `--keep`.
    /// Plain data serves any smaller size; the other kinds depend on theirs.
    pub fn key(&self, name: &str, region: Region) -> String {
        let mut parts = vec![name.to_owned(), region.files.to_string()];
        parts.extend((self.compress > 1.0).then(|| format!("compress {}", self.compress)));
        parts.extend(
            (self.dedupe > 1.0).then(|| format!("dedupe {} of {}", self.dedupe, region.file_bytes)),
        );
        parts.extend(self.verify.then(|| {
            format!(
                "verify {} at {} by {}",
                region.file_bytes, region.start_bytes, region.grain_bytes
            )
        }));
        parts.extend(self.append.then(|| "append".to_owned()));
        parts.extend(self.tree.as_ref().map(|tree| {
            let sizes: Vec<String> =
                tree.sizes.iter().map(|size| format!("{}:{}", size.bytes, size.pct)).collect();
            format!("tree {} in {} of {}", tree.files, tree.slots(), sizes.join(","))
        }));
        parts.join("/")
    }
}

#[derive(Debug, Clone, Default)]
pub struct Data {
    /// Tells this data from any other, in stamps and in duplicates.
    pub salt: u64,
    pub ledger: Option<Arc<Ledger>>,
    pub tree: Option<Arc<TreeState>>,
}

impl Data {
    /// For data of which nothing is written yet.
    pub fn fresh(spot: &Spot) -> Self {
        let terms =
            Terms { salt: fresh_number(), compress: spot.content.compress, region: spot.region };
        Data {
            salt: terms.salt,
            ledger: spot
                .content
                .verify
                .then(|| Arc::new(Ledger::new(terms, std::iter::empty(), false))),
            tree: spot.content.tree.clone().map(|shape| Arc::new(TreeState::filled(shape))),
        }
    }
}

/// A runner's data, by target and key.
#[derive(Debug, Default)]
pub struct Library {
    data: BTreeMap<(usize, String), Data>,
    /// Preconditioning passes made, by the data's salt and the range.
    passes: BTreeMap<(u64, u64, u64), u32>,
}

impl Library {
    pub fn put(&mut self, spot: &Spot, data: Data) {
        self.data.insert((spot.target, spot.data_key.clone()), data);
    }

    pub fn has(&self, spot: &Spot) -> bool {
        self.data.contains_key(&(spot.target, spot.data_key.clone()))
    }

    /// Gives each spot its data, which is fresh the first time.
    pub fn attach(&mut self, spots: &mut [Spot]) {
        for spot in spots {
            spot.data = self
                .data
                .entry((spot.target, spot.data_key.clone()))
                .or_insert_with(|| Data::fresh(spot))
                .clone();
        }
    }

    /// Counts one more preconditioning pass over a spot, unless it has had `wanted` already.
    pub fn needs_pass(&mut self, spot: &Spot, wanted: u32) -> bool {
        let made = self
            .passes
            .entry((spot.data.salt, spot.region.start_bytes, spot.region.file_bytes))
            .or_default();
        (*made < wanted).then(|| *made += 1).is_some()
    }

    /// Forgets the other verified data that a spot in a file or device is about to write over.
    pub fn forget_under(&mut self, spot: &Spot) {
        let is_under = |data: &Data| {
            data.salt != spot.data.salt
                && data
                    .ledger
                    .as_ref()
                    .is_some_and(|ledger| ledger.terms.region.overlaps(&spot.region))
        };
        self.data.retain(|(target, _), data| *target != spot.target || !is_under(data));
    }
}
