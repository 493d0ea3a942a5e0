//! Writes and checks sectors that say where they belong and which write made them.
//!
//! A sector's content follows entirely from the dataset's salt, the sector's number and its
//! generation. So no checksum is needed, and the first wrong byte can be named. Kept files hold
//! this format, so it must never change.

use iogauge_core::schema::v1::result::DamageKind;
use iogauge_core::workload::DataPattern;

use crate::payload::{fill_from_key, with_vector_instructions};
use crate::random::scramble;
use crate::repeated_pattern::RepeatedPattern;

pub const SECTOR_BYTES: usize = 512;
/// The header is three 64-bit words: the key, the sector's number and its generation.
const HEADER_BYTES: usize = 24;
/// A sector with more wrong bits than this was overwritten, and did not merely decay.
const MAX_FLIPPED_BITS: u32 = 32;

type Sector = [u8; SECTOR_BYTES];

/// What is wrong with a block.
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    pub kind: DamageKind,
    /// Where the first wrong byte or sector is, counted from the start of the block.
    pub offset_in_block: usize,
    pub detail: FlawDetail,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FlawDetail {
    WrongBitCount(u32),
    /// The number of the sector that the data was written for.
    BelongsAtSector(u64),
    FoundGeneration(u32),
    /// The sector was written for this place, but in another dataset.
    OtherDataset,
    None,
}

/// What a block should hold.
#[derive(Debug, Clone, Copy)]
pub struct ExpectedBlock {
    /// The number of the block's first sector, counted through the whole dataset.
    pub first_sector: u64,
    pub generation: u32,
    /// After a crash, each sector may also hold a later generation.
    pub may_be_newer: bool,
}

#[derive(Debug, Clone, Copy)]
struct Header {
    sector_number: u64,
    generation: u32,
}

/// The sector number is stored XORed with this mask, so that headers neither compress nor repeat.
#[inline(always)]
fn sector_number_mask(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// The generation is stored XORed with this mask, for the same reason.
#[inline(always)]
fn generation_mask(key: u64) -> u64 {
    key.wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(41)
}

/// Returns the key too. The masks do not depend on the salt, so this reads any dataset's headers.
fn unmask_header(sector: &Sector) -> Option<(u64, Header)> {
    let (words, _) = sector.as_chunks();
    let [key, masked_number, masked_generation] =
        [words[0], words[1], words[2]].map(u64::from_le_bytes);
    let header = Header {
        sector_number: masked_number ^ sector_number_mask(key),
        generation: u32::try_from(masked_generation ^ generation_mask(key)).ok()?,
    };
    Some((key, header))
}

/// A pattern that takes the place of the random bytes, and starts again in each block.
#[derive(Debug, Clone)]
struct BlockPattern {
    pattern: RepeatedPattern,
    sectors_per_block: u64,
    /// Whether each sector still starts with its header.
    has_headers: bool,
}

/// Makes and checks the sectors of one dataset.
#[derive(Debug, Clone)]
pub struct Stamper {
    /// The random number that identifies the dataset. See `DatasetState::salt`.
    salt: u64,
    /// The rest of a sector is zeros, which compress.
    random_bytes: usize,
    pattern: Option<BlockPattern>,
}

impl Stamper {
    pub fn new(salt: u64, compress_ratio: f64) -> Self {
        let random_bytes = (SECTOR_BYTES as f64 / compress_ratio) as usize;
        Stamper {
            salt,
            random_bytes: random_bytes.clamp(HEADER_BYTES, SECTOR_BYTES),
            pattern: None,
        }
    }

    pub fn with_pattern(self, pattern: &DataPattern, block_bytes: u64, has_headers: bool) -> Self {
        let pattern = BlockPattern {
            pattern: RepeatedPattern::new(pattern),
            sectors_per_block: block_bytes / SECTOR_BYTES as u64,
            has_headers,
        };
        Stamper { pattern: Some(pattern), ..self }
    }

    #[inline(always)]
    fn key(&self, header: Header) -> u64 {
        scramble(scramble(self.salt.wrapping_add(header.generation.into())) ^ header.sector_number)
    }

    #[inline(always)]
    fn write_sector(&self, sector: &mut Sector, header: Header) {
        let key = self.key(header);
        if let Some(BlockPattern { pattern, sectors_per_block, has_headers }) = &self.pattern {
            pattern
                .fill(sector, (header.sector_number % sectors_per_block) as usize * SECTOR_BYTES);
            if !has_headers {
                return;
            }
        } else {
            fill_from_key(sector, key);
            if self.random_bytes < SECTOR_BYTES {
                sector[self.random_bytes..].fill(0);
            }
        }
        let header_words = [
            key,
            header.sector_number ^ sector_number_mask(key),
            u64::from(header.generation) ^ generation_mask(key),
        ];
        sector[..HEADER_BYTES].copy_from_slice(header_words.map(u64::to_le_bytes).as_flattened());
    }

    pub fn write_block(&self, block: &mut [u8], first_sector: u64, generation: u32) {
        with_vector_instructions(
            #[inline(always)]
            || {
                let (sectors, _) = block.as_chunks_mut();
                for (sector, sector_number) in sectors.iter_mut().zip(first_sector..) {
                    self.write_sector(sector, Header { sector_number, generation });
                }
            },
        );
    }

    /// Returns `None` if the header is damaged, or belongs to another dataset.
    fn read_header(&self, sector: &Sector) -> Option<Header> {
        let (key, header) = unmask_header(sector)?;
        (self.key(header) == key).then_some(header)
    }

    /// For each sector, the generation in its header. That is `None` unless the header was written
    /// for this place in this dataset.
    pub fn generations_in(
        &self,
        block: &[u8],
        first_sector: u64,
    ) -> impl Iterator<Item = Option<u32>> {
        let (sectors, _) = block.as_chunks();
        sectors.iter().zip(first_sector..).map(|(sector, sector_number)| {
            let header = self.read_header(sector)?;
            (header.sector_number == sector_number).then_some(header.generation)
        })
    }

    /// Returns `None` if the block is intact.
    pub fn check_block(&self, block: &[u8], expected: ExpectedBlock) -> Option<Flaw> {
        if self.is_exact_match(block, expected) {
            return None;
        }
        self.diagnose_block(block.as_chunks().0, expected)
    }

    /// Whether every sector is of the expected generation itself, and undamaged.
    pub fn is_exact_match(&self, block: &[u8], expected: ExpectedBlock) -> bool {
        let (sectors, _) = block.as_chunks::<SECTOR_BYTES>();
        with_vector_instructions(
            #[inline(always)]
            || {
                let generation = expected.generation;
                let mut expected_sector = [0; SECTOR_BYTES];
                let mut wrong_bits = 0;
                for (sector, sector_number) in sectors.iter().zip(expected.first_sector..) {
                    self.write_sector(&mut expected_sector, Header { sector_number, generation });
                    // A comparison with no early exit can use vector instructions.
                    wrong_bits |= differences(sector, &expected_sector).fold(0, |a, b| a | b);
                }
                wrong_bits == 0
            },
        )
    }

    #[cold]
    fn diagnose_block(&self, sectors: &[Sector], expected: ExpectedBlock) -> Option<Flaw> {
        let flaws = sectors
            .iter()
            .enumerate()
            .map(|(sector_index, sector)| self.diagnose_sector(sector, sector_index, expected));
        let mut flaw = flaws.clone().flatten().next()?;
        // If only some sectors are old, the last write reached the storage in part.
        if flaw.kind == DamageKind::Stale && flaws.into_iter().any(|flaw| flaw.is_none()) {
            flaw.kind = DamageKind::Torn;
        }
        Some(flaw)
    }

    fn diagnose_sector(
        &self,
        sector: &Sector,
        sector_index: usize,
        expected: ExpectedBlock,
    ) -> Option<Flaw> {
        let sector_number = expected.first_sector + sector_index as u64;
        let sector_start = sector_index * SECTOR_BYTES;
        let wrong_sector =
            |kind, detail| Some(Flaw { kind, offset_in_block: sector_start, detail });
        let generation = match self.read_header(sector) {
            Some(header) if header.sector_number != sector_number => {
                let detail = FlawDetail::BelongsAtSector(header.sector_number);
                return wrong_sector(DamageKind::Misplaced, detail);
            }
            Some(Header { generation, .. }) if generation < expected.generation => {
                return wrong_sector(DamageKind::Stale, FlawDetail::FoundGeneration(generation));
            }
            Some(Header { generation, .. })
                if generation > expected.generation && !expected.may_be_newer =>
            {
                let detail = FlawDetail::FoundGeneration(generation);
                return wrong_sector(DamageKind::Overwritten, detail);
            }
            Some(header) => header.generation,
            // A sector of a pattern without headers may be meant to hold zeros.
            None if self.is_exact_match(
                sector,
                ExpectedBlock { first_sector: sector_number, ..expected },
            ) =>
            {
                return None;
            }
            None if *sector == [0; SECTOR_BYTES] => {
                return wrong_sector(DamageKind::Zeroed, FlawDetail::None);
            }
            None => expected.generation,
        };

        let mut expected_sector = [0; SECTOR_BYTES];
        self.write_sector(&mut expected_sector, Header { sector_number, generation });
        let first_wrong_byte = differences(sector, &expected_sector).position(|bits| bits != 0)?;
        let offset_in_block = sector_start + first_wrong_byte;
        let wrong_bit_count = differences(sector, &expected_sector).map(u8::count_ones).sum();
        Some(if wrong_bit_count <= MAX_FLIPPED_BITS {
            let detail = FlawDetail::WrongBitCount(wrong_bit_count);
            Flaw { kind: DamageKind::FlippedBits, offset_in_block, detail }
        } else {
            let is_of_other_dataset = unmask_header(sector).is_some_and(|(key, header)| {
                header.sector_number == sector_number
                    && header.generation > 0
                    && key != self.key(header)
            });
            let detail =
                if is_of_other_dataset { FlawDetail::OtherDataset } else { FlawDetail::None };
            Flaw { kind: DamageKind::Overwritten, offset_in_block, detail }
        })
    }
}

/// For each byte, the bits in which two sectors differ.
#[inline(always)]
fn differences(actual: &Sector, expected: &Sector) -> impl Iterator<Item = u8> {
    actual.iter().zip(expected).map(|(actual, expected)| actual ^ expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPECTED: ExpectedBlock =
        ExpectedBlock { first_sector: 80, generation: 3, may_be_newer: false };

    fn block_of_generation(stamper: &Stamper, generation: u32) -> Vec<u8> {
        let mut block = vec![0; 4096];
        stamper.write_block(&mut block, EXPECTED.first_sector, generation);
        block
    }

    #[test]
    fn every_single_flipped_bit_is_found_at_its_byte() {
        let stamper = Stamper::new(7, 2.0);
        let mut block = block_of_generation(&stamper, 3);
        for bit in 0..4096 * 8 {
            block[bit / 8] ^= 1 << (bit % 8);
            let flaw = Flaw {
                kind: DamageKind::FlippedBits,
                offset_in_block: bit / 8,
                detail: FlawDetail::WrongBitCount(1),
            };
            assert_eq!(stamper.check_block(&block, EXPECTED), Some(flaw));
            block[bit / 8] ^= 1 << (bit % 8);
        }
        assert_eq!(stamper.check_block(&block, EXPECTED), None);
    }

    #[test]
    fn after_a_crash_a_block_may_be_newer_in_whole_or_in_part_but_not_older() {
        let stamper = Stamper::new(7, 1.0);
        let after_crash = ExpectedBlock { may_be_newer: true, ..EXPECTED };
        let damage_in =
            |block: &[u8]| stamper.check_block(block, after_crash).map(|flaw| flaw.kind);
        let partly_written = |old_generation, new_generation| {
            let old_block = block_of_generation(&stamper, old_generation);
            let new_block = block_of_generation(&stamper, new_generation);
            [&new_block[..1024], &old_block[1024..]].concat()
        };
        assert_eq!(damage_in(&partly_written(3, 3)), None);
        assert_eq!(damage_in(&partly_written(5, 5)), None);
        assert_eq!(damage_in(&partly_written(3, 4)), None);
        assert_eq!(damage_in(&partly_written(2, 2)), Some(DamageKind::Stale));
        assert_eq!(damage_in(&partly_written(2, 3)), Some(DamageKind::Torn));
        let foreign_block = block_of_generation(&Stamper::new(8, 1.0), 3);
        assert_eq!(damage_in(&foreign_block), Some(DamageKind::Overwritten));
    }

    #[test]
    fn data_of_another_run_is_told_from_other_foreign_data() {
        let stamper = Stamper::new(7, 1.0);
        let detail_of = |block: &[u8]| stamper.check_block(block, EXPECTED).unwrap().detail;
        let of_other_run = block_of_generation(&Stamper::new(8, 1.0), 1);
        assert_eq!(detail_of(&of_other_run), FlawDetail::OtherDataset);
        assert_eq!(detail_of(&[0x5a; 4096]), FlawDetail::None);
        let mut with_own_header = block_of_generation(&stamper, 3);
        with_own_header[HEADER_BYTES..].fill(0x5a);
        assert_eq!(detail_of(&with_own_header), FlawDetail::None);
    }

    #[test]
    fn the_format_of_kept_data_stays_as_it_is() {
        let block = block_of_generation(&Stamper::new(7, 1.0), 3);
        assert_eq!(xxhash_rust::xxh3::xxh3_64(&block), 8_642_245_742_996_795_284);
    }
}
