//! Goes to the blocks of a fixed list in turn.

use iogauge_core::workload::Stream;

#[derive(Debug)]
pub struct BlockOrder {
    listed_blocks: Vec<u64>,
    next_index: usize,
    /// What is added to each listed block in the present round.
    base_block: u64,
    /// How far each round moves that on.
    advance_blocks: u64,
    /// A round that would start after this starts at 0, so that all of its blocks exist.
    last_base_block: u64,
    units_per_block: u64,
}

impl BlockOrder {
    /// `None` if the stream has no such list. The worker's part has `unit_count` units.
    pub fn for_stream(stream: &Stream, unit_bytes: u64, unit_count: u64) -> Option<Self> {
        let listed_blocks = stream.offsets.block_order.clone();
        let highest_block = *listed_blocks.iter().max()?;
        let units_per_block = stream.step_bytes() / unit_bytes;
        let advances = stream.offsets.block_order_advances;
        Some(BlockOrder {
            advance_blocks: if advances { listed_blocks.len() as u64 } else { 0 },
            listed_blocks,
            next_index: 0,
            base_block: 0,
            last_base_block: (unit_count / units_per_block).saturating_sub(highest_block + 1),
            units_per_block,
        })
    }

    pub fn begin_pass(&mut self) {
        self.next_index = 0;
        self.base_block = 0;
    }

    /// The distance of the next operation from the start of the worker's part.
    pub fn next_units(&mut self) -> u64 {
        let block = self.base_block + self.listed_blocks[self.next_index];
        self.next_index += 1;
        if self.next_index == self.listed_blocks.len() {
            self.next_index = 0;
            self.base_block += self.advance_blocks;
            if self.base_block > self.last_base_block {
                self.base_block = 0;
            }
        }
        block * self.units_per_block
    }
}
