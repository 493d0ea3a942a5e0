//! Operations on a tree of whole files, and which of its files exist.
//!
//! A tree has a fixed number of slots, each of which is empty or holds a file under one of two
//! names. Each worker has its own slots, and one operation at a time on each.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use iogauge_core::workload::{FileSize, OpKind, Stream};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Next;
use super::picker::Picker;
use crate::backend::Op;
use crate::scramble;

const EMPTY: u8 = 0;
/// Under its first name; one more is under its second.
const PRESENT: u8 = 1;
const BUSY: u8 = 4;

#[derive(Debug, Clone, PartialEq)]
pub struct TreeShape {
    pub files: u64,
    /// Whether every fifth slot starts empty, for creates to use.
    pub has_spares: bool,
    pub sizes: Vec<FileSize>,
}

impl TreeShape {
    pub fn slots(&self) -> u64 {
        if self.has_spares { self.files + self.files / 4 } else { self.files }
    }

    fn starts_empty(&self, slot: u64) -> bool {
        self.has_spares && slot % 5 == 4
    }

    /// A slot's file always has the same size.
    pub fn file_bytes(&self, slot: u64) -> u64 {
        let mut left_pct = scramble(slot + 1) as f64 / u64::MAX as f64 * 100.0;
        let size = self.sizes.iter().find(|size| {
            left_pct -= size.pct;
            left_pct < 0.0
        });
        size.or(self.sizes.last()).map_or(0, |size| size.bytes)
    }

    /// The most space that the files can take, in whole pages.
    pub fn space_bytes(&self) -> u64 {
        let mean: f64 = self
            .sizes
            .iter()
            .map(|size| size.bytes.next_multiple_of(4096) as f64 * size.pct / 100.0)
            .sum();
        (self.slots() as f64 * mean) as u64
    }
}

#[derive(Debug)]
pub struct TreeState {
    shape: TreeShape,
    slots: Box<[AtomicU8]>,
}

impl TreeState {
    /// `name_in` says which of its two names a slot's file has, if there is one.
    pub fn new(shape: TreeShape, name_in: impl Fn(u64) -> Option<u8>) -> Self {
        let slots = (0..shape.slots())
            .map(|slot| name_in(slot).map_or(EMPTY, |name| PRESENT + name).into())
            .collect();
        TreeState { shape, slots }
    }

    /// A tree as it is once it has been filled.
    pub fn filled(shape: TreeShape) -> Self {
        TreeState::new(shape.clone(), |slot| (!shape.starts_empty(slot)).then_some(0))
    }
}

/// In a tree's operations `offset` is the slot, and `grain` is which name its file has.
#[derive(Debug)]
pub struct TreeOps {
    tree: Arc<TreeState>,
    /// Kinds and their shares. Empty while the tree is being filled.
    mix: Vec<(OpKind, f64)>,
    own: Range<u64>,
    /// How many of the worker's slots are empty and idle, and full and idle.
    idle: [u64; 2],
    held: Option<OpKind>,
    pub(super) picker: Picker,
    rng: Xoshiro256PlusPlus,
}

impl TreeOps {
    pub fn filling(tree: Arc<TreeState>) -> Self {
        let (own, rng) = (0..tree.shape.slots(), SeedableRng::seed_from_u64(0));
        TreeOps {
            idle: [own.end, 0],
            own,
            tree,
            mix: Vec::new(),
            held: None,
            picker: Picker::even(1),
            rng,
        }
    }

    pub fn new(tree: Arc<TreeState>, stream: &Stream, worker: u32, seed: u64) -> Self {
        let edge = |worker: u32| tree.shape.slots() * u64::from(worker) / u64::from(stream.workers);
        let own = edge(worker)..edge(worker + 1);
        let empty =
            own.clone().filter(|&slot| tree.slots[slot as usize].load(Relaxed) == EMPTY).count()
                as u64;
        TreeOps {
            mix: stream.mix.iter().map(|entry| (entry.op, entry.pct)).collect(),
            idle: [empty, own.end - own.start - empty],
            held: None,
            picker: Picker::new(stream, own.end - own.start),
            rng: SeedableRng::seed_from_u64(seed),
            own,
            tree,
        }
    }

    pub fn next(&mut self, op: &mut Op) -> Next {
        if self.mix.is_empty() {
            let Some(slot) = self.own.find(|&slot| !self.tree.shape.starts_empty(slot)) else {
                return Next::Finished;
            };
            return self.start(OpKind::Create, slot, op);
        }
        let kind = self.held.take().unwrap_or_else(|| self.draw());
        let wants_file = kind != OpKind::Create;
        if self.idle[usize::from(wants_file)] == 0 {
            self.held = Some(kind);
            // Waiting helps only if something is in flight that could provide a slot.
            let is_stuck = self.idle[usize::from(!wants_file)] == self.own.end - self.own.start;
            return if is_stuck {
                self.start(
                    if wants_file { OpKind::Create } else { OpKind::Delete },
                    self.own.start,
                    op,
                )
            } else {
                Next::Blocked
            };
        }
        let first = self.own.start + self.picker.pick(&mut self.rng);
        let suits = |&slot: &u64| match self.tree.slots[slot as usize].load(Relaxed) {
            EMPTY => !wants_file,
            state => wants_file && state & BUSY == 0,
        };
        match (first..self.own.end).chain(self.own.start..first).find(suits) {
            Some(slot) => self.start(kind, slot, op),
            None => Next::Blocked,
        }
    }

    /// Creates and deletes take turns, so that the tree keeps its size.
    fn draw(&mut self) -> OpKind {
        let mut left_pct = self.rng.random::<f64>() * 100.0;
        let entry = self.mix.iter().find(|entry| {
            left_pct -= entry.1;
            left_pct < 0.0
        });
        match entry.unwrap_or(&self.mix[0]).0 {
            OpKind::Create | OpKind::Delete
                if self.idle[0] > (self.own.end - self.own.start) / 5 =>
            {
                OpKind::Create
            }
            OpKind::Create | OpKind::Delete => OpKind::Delete,
            kind => kind,
        }
    }

    fn start(&mut self, kind: OpKind, slot: u64, op: &mut Op) -> Next {
        let state = self.tree.slots[slot as usize].fetch_or(BUSY, Relaxed);
        self.idle[usize::from(kind != OpKind::Create)] -= 1;
        let bytes = if kind.moves_data() || kind.carries_data() {
            self.tree.shape.file_bytes(slot) as u32
        } else {
            0
        };
        let name = if kind == OpKind::Create { 0 } else { state.saturating_sub(PRESENT).into() };
        *op = Op { kind, file: 0, offset: slot, bytes, grain: name, grains: 0 };
        Next::Ready
    }

    pub fn completed(&mut self, op: &Op) {
        let state = match op.kind {
            OpKind::Delete => EMPTY,
            OpKind::Rename => PRESENT + (op.grain as u8 ^ 1),
            _ => PRESENT + op.grain as u8,
        };
        self.tree.slots[op.offset as usize].store(state, Relaxed);
        self.idle[usize::from(state != EMPTY)] += 1;
    }
}
