//! Draws the operations on a tree of whole files.
//!
//! Each worker has its own range of the tree's entries, and runs one operation at a time on each.

use std::ops::Range;
use std::sync::Arc;

use iogauge_core::workload::{MixEntry, OpKind, Stream};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::picker::IndexPicker;
use crate::dataset::{ObjectContents, TreeEntry, TreeShape, TreeState};
use crate::op::{Op, TreeFileName};

/// One operation on each of some files of a tree, in order.
#[derive(Debug)]
pub struct TreeScan {
    shape: TreeShape,
    remaining_entries: Range<u64>,
    /// With this, the objects whose latest write is unread are read. Otherwise the files of a new
    /// tree are created.
    objects_to_read_back: Option<Arc<ObjectContents>>,
}

impl TreeScan {
    pub fn filling(shape: TreeShape) -> Self {
        TreeScan { remaining_entries: 0..shape.entry_count(), shape, objects_to_read_back: None }
    }

    pub fn reading_back(shape: TreeShape, objects: Arc<ObjectContents>) -> Self {
        TreeScan { objects_to_read_back: Some(objects), ..TreeScan::filling(shape) }
    }

    /// Returns `None` at the end of the tree.
    pub fn next(&mut self) -> Option<Op> {
        let entries = &mut self.remaining_entries;
        let (kind, entry_index) = match &self.objects_to_read_back {
            Some(objects) => (OpKind::Read, entries.find(|&it| objects.has_unread_write(it))?),
            None => (OpKind::Create, entries.find(|&it| !self.shape.starts_empty(it))?),
        };
        let bytes = self.shape.file_bytes(entry_index) as u32;
        Some(Op::on_tree_file(kind, entry_index, TreeFileName::Original, bytes))
    }
}

/// One worker's mix of operations on a tree.
#[derive(Debug)]
pub struct TreeOps {
    tree: Arc<TreeState>,
    mix: Vec<MixEntry>,
    /// A read fetches only one range of this size.
    range_bytes: Option<u64>,
    /// The entries of this worker.
    entries: Range<u64>,
    /// How many of those are empty, with no operation in flight.
    idle_empty_count: u64,
    /// How many hold a file, with no operation in flight.
    idle_file_count: u64,
    /// A kind of operation that has been drawn, and is waiting for a suitable entry.
    postponed_kind: Option<OpKind>,
    pub(super) picker: IndexPicker,
    rng: Xoshiro256PlusPlus,
}

impl TreeOps {
    pub fn new(tree: Arc<TreeState>, stream: &Stream, worker_index: u32, seed: u64) -> Self {
        let first_entry_of = |worker_index: u32| {
            tree.shape.entry_count() * u64::from(worker_index) / u64::from(stream.workers)
        };
        let entries = first_entry_of(worker_index)..first_entry_of(worker_index + 1);
        let entry_count = entries.end - entries.start;
        let empty_count =
            entries.clone().filter(|&index| tree.entry(index) == TreeEntry::Empty).count() as u64;
        TreeOps {
            tree,
            mix: stream.mix.clone(),
            range_bytes: stream.transfer.range_bytes,
            entries,
            idle_empty_count: empty_count,
            idle_file_count: entry_count - empty_count,
            postponed_kind: None,
            picker: IndexPicker::for_stream(stream, entry_count),
            rng: SeedableRng::seed_from_u64(seed),
        }
    }

    /// Returns `None` if the operation has to wait until one in flight has completed.
    pub fn next(&mut self) -> Option<Op> {
        let kind = self.postponed_kind.take().unwrap_or_else(|| self.draw_kind());
        let needs_file = kind != OpKind::Create;
        let suitable_count = if needs_file { self.idle_file_count } else { self.idle_empty_count };
        if suitable_count == 0 {
            self.postponed_kind = Some(kind);
            return self.make_a_suitable_entry();
        }
        // If the picked entry is not suitable, the next suitable one after it is used.
        let picked = self.entries.start + self.picker.pick(&mut self.rng);
        let mut candidates = (picked..self.entries.end).chain(self.entries.start..picked);
        let entry_index = candidates.find(|&index| match self.tree.entry(index) {
            TreeEntry::Empty => !needs_file,
            TreeEntry::File(_) => needs_file,
            TreeEntry::Busy(_) => false,
        })?;
        Some(self.start_op(kind, entry_index))
    }

    /// If all entries are empty or all hold a file, and nothing is in flight, waiting would not
    /// help. A create or a delete then has to come first.
    fn make_a_suitable_entry(&mut self) -> Option<Op> {
        if self.idle_empty_count == self.entry_count() {
            Some(self.start_op(OpKind::Create, self.entries.start))
        } else if self.idle_file_count == self.entry_count() {
            Some(self.start_op(OpKind::Delete, self.entries.start))
        } else {
            None
        }
    }

    fn entry_count(&self) -> u64 {
        self.entries.end - self.entries.start
    }

    fn draw_kind(&mut self) -> OpKind {
        let kind = self.draw_from_mix();
        if !matches!(kind, OpKind::Create | OpKind::Delete) {
            return kind;
        }
        // Creates and deletes take turns, so that the tree keeps its size.
        let spare_count = self.entry_count() / TreeShape::ENTRIES_PER_SPARE;
        if self.idle_empty_count > spare_count { OpKind::Create } else { OpKind::Delete }
    }

    fn draw_from_mix(&mut self) -> OpKind {
        let mut remaining_pct = self.rng.random::<f64>() * 100.0;
        for entry in &self.mix {
            remaining_pct -= entry.pct;
            if remaining_pct < 0.0 {
                return entry.op;
            }
        }
        self.mix[0].op
    }

    fn start_op(&mut self, kind: OpKind, entry_index: u64) -> Op {
        let name = match self.tree.entry(entry_index) {
            TreeEntry::Empty => TreeFileName::Original,
            TreeEntry::File(name) | TreeEntry::Busy(name) => name,
        };
        self.tree.set_entry(entry_index, TreeEntry::Busy(name));
        if kind == OpKind::Create {
            self.idle_empty_count -= 1;
        } else {
            self.idle_file_count -= 1;
        }
        let has_data = kind.moves_data() || kind.carries_data();
        let bytes = if has_data { self.tree.shape.file_bytes(entry_index) } else { 0 };
        match self.range_bytes {
            Some(range_bytes) if kind == OpKind::Read && range_bytes < bytes => {
                let range_index = self.rng.random_range(0..bytes / range_bytes) as u32;
                Op::on_tree_file(kind, entry_index, name, range_bytes as u32)
                    .with_tree_file_range(range_index)
            }
            _ => Op::on_tree_file(kind, entry_index, name, bytes as u32),
        }
    }

    pub fn handle_success(&mut self, op: &Op) {
        let entry = match op.kind {
            OpKind::Delete => TreeEntry::Empty,
            OpKind::Rename => TreeEntry::File(op.tree_file_name().other()),
            _ => TreeEntry::File(op.tree_file_name()),
        };
        self.tree.set_entry(op.tree_entry_index(), entry);
        if entry == TreeEntry::Empty {
            self.idle_empty_count += 1;
        } else {
            self.idle_file_count += 1;
        }
    }
}
