//! Sectors that say where they belong and which write made them.
//!
//! A sector's content follows wholly from the data's salt, its own number and its generation:
//! how many times its block has been written. So no checksum is needed, and a wrong byte can be
//! pointed at. Kept files hold this format, so it must never change.

use iogauge_core::result::DamageKind;

use crate::payload::{stir, vectorised};
use crate::scramble;

pub const SECTOR_BYTES: usize = 512;
const HEADER_BYTES: usize = 24;
/// With more wrong bits than this, a sector was overwritten and did not just decay.
const FEW_BITS: u32 = 32;

type Sector = [u8; SECTOR_BYTES];

#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    salt: u64,
    /// The rest of a sector is zeros.
    random_bytes: usize,
}

/// What is wrong with a block.
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    pub kind: DamageKind,
    /// From the start of the block.
    pub at_bytes: usize,
    pub clue: Clue,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Clue {
    WrongBits(u32),
    /// The sector that the data was written for.
    BelongsAt(u64),
    Generation(u32),
    None,
}

/// Disguises the header's numbers, so that it neither compresses nor repeats.
#[inline(always)]
fn masks(key: u64) -> (u64, u64) {
    (
        key.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29),
        key.wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(41),
    )
}

impl Stamp {
    pub fn new(salt: u64, compress: f64) -> Self {
        Stamp {
            salt,
            random_bytes: ((SECTOR_BYTES as f64 / compress) as usize)
                .clamp(HEADER_BYTES, SECTOR_BYTES),
        }
    }

    #[inline(always)]
    fn key(&self, number: u64, generation: u32) -> u64 {
        scramble(scramble(self.salt.wrapping_add(generation.into())) ^ number)
    }

    #[inline(always)]
    fn make(&self, sector: &mut Sector, number: u64, generation: u32) {
        let key = self.key(number, generation);
        stir(sector, key);
        if self.random_bytes < SECTOR_BYTES {
            sector[self.random_bytes..].fill(0);
        }
        let header = [key, number ^ masks(key).0, u64::from(generation) ^ masks(key).1];
        sector[..HEADER_BYTES].copy_from_slice(header.map(u64::to_le_bytes).as_flattened());
    }

    /// Fills a block whose first sector has the number `first`.
    pub fn write(&self, block: &mut [u8], first: u64, generation: u32) {
        vectorised(
            #[inline(always)]
            || {
                for (sector, number) in block.as_chunks_mut().0.iter_mut().zip(first..) {
                    self.make(sector, number, generation);
                }
            },
        );
    }

    /// The sector number and generation in an intact header.
    fn read_header(&self, sector: &Sector) -> Option<(u64, u32)> {
        let word = |at: usize| u64::from_le_bytes(sector.as_chunks().0[at]);
        let (number, generation) =
            (word(1) ^ masks(word(0)).0, u32::try_from(word(2) ^ masks(word(0)).1).ok()?);
        (self.key(number, generation) == word(0)).then_some((number, generation))
    }

    /// Checks that a block is of `generation`; or, with `or_newer`, that each sector is at least.
    pub fn check(&self, block: &[u8], first: u64, generation: u32, or_newer: bool) -> Option<Flaw> {
        let sectors = block.as_chunks::<SECTOR_BYTES>().0;
        let intact = vectorised(
            #[inline(always)]
            || {
                let (mut expected, mut wrong) = ([0; SECTOR_BYTES], 0);
                for (sector, number) in sectors.iter().zip(first..) {
                    self.make(&mut expected, number, generation);
                    wrong |= sector
                        .iter()
                        .zip(&expected)
                        .fold(0, |wrong, (found, expected)| wrong | (found ^ expected));
                }
                wrong == 0
            },
        );
        if intact { None } else { self.diagnose(sectors, first, generation, or_newer) }
    }

    #[cold]
    fn diagnose(
        &self,
        sectors: &[Sector],
        first: u64,
        generation: u32,
        or_newer: bool,
    ) -> Option<Flaw> {
        let flaw_in =
            |at: usize| self.diagnose_sector(&sectors[at], first + at as u64, generation, or_newer);
        let (at, mut flaw) = (0..sectors.len()).find_map(|at| Some((at, flaw_in(at)?)))?;
        flaw.at_bytes += at * SECTOR_BYTES;
        if flaw.kind == DamageKind::Stale && (0..sectors.len()).any(|at| flaw_in(at).is_none()) {
            flaw.kind = DamageKind::Torn;
        }
        Some(flaw)
    }

    fn diagnose_sector(
        &self,
        sector: &Sector,
        number: u64,
        generation: u32,
        or_newer: bool,
    ) -> Option<Flaw> {
        let whole = |kind, clue| Some(Flaw { kind, at_bytes: 0, clue });
        let generation = match self.read_header(sector) {
            Some((other, _)) if other != number => {
                return whole(DamageKind::Misplaced, Clue::BelongsAt(other));
            }
            Some((_, found)) if found < generation => {
                return whole(DamageKind::Stale, Clue::Generation(found));
            }
            Some((_, found)) if found > generation && !or_newer => {
                return whole(DamageKind::Overwritten, Clue::Generation(found));
            }
            Some((_, found)) => found,
            None if *sector == [0; SECTOR_BYTES] => return whole(DamageKind::Zeroed, Clue::None),
            None => generation,
        };
        let mut expected = [0; SECTOR_BYTES];
        self.make(&mut expected, number, generation);
        let differences = || sector.iter().zip(&expected).map(|(found, expected)| found ^ expected);
        let at_bytes = differences().position(|bits| bits != 0)?;
        Some(match differences().map(u8::count_ones).sum() {
            bits @ ..=FEW_BITS => {
                Flaw { kind: DamageKind::FlippedBits, at_bytes, clue: Clue::WrongBits(bits) }
            }
            _ => Flaw { kind: DamageKind::Overwritten, at_bytes, clue: Clue::None },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(stamp: &Stamp, first: u64, generation: u32) -> Vec<u8> {
        let mut block = vec![0; 4096];
        stamp.write(&mut block, first, generation);
        block
    }

    #[test]
    fn every_single_flipped_bit_is_pointed_at() {
        let stamp = Stamp::new(7, 2.0);
        let mut data = block(&stamp, 80, 3);
        for bit in 0..4096 * 8 {
            data[bit / 8] ^= 1 << (bit % 8);
            let flaw =
                Flaw { kind: DamageKind::FlippedBits, at_bytes: bit / 8, clue: Clue::WrongBits(1) };
            assert_eq!(stamp.check(&data, 80, 3, false), Some(flaw));
            data[bit / 8] ^= 1 << (bit % 8);
        }
        assert_eq!(stamp.check(&data, 80, 3, false), None);
    }

    #[test]
    fn after_a_crash_an_unflushed_write_may_be_old_new_or_both_but_not_older() {
        let stamp = Stamp::new(7, 1.0);
        let kind = |data: &[u8]| stamp.check(data, 80, 3, true).map(|flaw| flaw.kind);
        let torn =
            |old, new| [&block(&stamp, 80, new)[..1024], &block(&stamp, 80, old)[1024..]].concat();
        assert_eq!([kind(&torn(3, 3)), kind(&torn(5, 5)), kind(&torn(3, 4))], [None; 3]);
        assert_eq!(
            [kind(&torn(2, 2)), kind(&torn(2, 3))],
            [Some(DamageKind::Stale), Some(DamageKind::Torn)]
        );
        assert_eq!(kind(&block(&Stamp::new(8, 1.0), 80, 3)), Some(DamageKind::Overwritten));
    }

    #[test]
    fn the_format_of_kept_data_stays_as_it_is() {
        assert_eq!(
            xxhash_rust::xxh3::xxh3_64(&block(&Stamp::new(7, 1.0), 80, 3)),
            8_642_245_742_996_795_284
        );
    }
}
