//! Compares the data of a read with what its object should hold, as it arrives.

use std::ops::Range;

use iogauge_core::schema::v1::result::DamageKind;
use iogauge_core::text::counted;

use super::objects::{ObjectContents, ObjectFlaw, ObjectVersion};
use crate::payload::CHUNK_BYTES;

/// Wrong data is compared with this many of the object's earlier writes.
const MAX_EARLIER_WRITES: u32 = 256;
/// If more bytes of a chunk differ, it is taken for other data and not for flipped bits.
const MAX_FLIPPED_BYTES: usize = 16;

#[derive(Debug)]
pub struct ObjectChecker<'a> {
    contents: &'a ObjectContents,
    version: ObjectVersion,
    range: Range<u64>,
    /// Where the data that has not been compared yet starts.
    offset: u64,
    /// The start of a chunk whose rest has not arrived. A few bytes could not tell what is wrong.
    partial_chunk: Vec<u8>,
    /// Only the first flaw is described.
    pub flaw: Option<ObjectFlaw>,
}

impl<'a> ObjectChecker<'a> {
    pub fn new(contents: &'a ObjectContents, version: ObjectVersion, range: Range<u64>) -> Self {
        let offset = range.start;
        ObjectChecker { contents, version, range, offset, partial_chunk: Vec::new(), flaw: None }
    }

    /// Goes back to the start of the range. A flaw that an earlier attempt found still counts.
    pub fn restart(&mut self) {
        self.offset = self.range.start;
        self.partial_chunk.clear();
    }

    pub fn take(&mut self, mut piece: &[u8]) {
        let mut expected = [0; CHUNK_BYTES];
        while !piece.is_empty() && self.flaw.is_none() && self.offset < self.range.end {
            let chunk_end = (self.offset + 1).next_multiple_of(CHUNK_BYTES as u64);
            let chunk_bytes = (chunk_end.min(self.range.end) - self.offset) as usize;
            let (mut actual, rest) =
                piece.split_at(piece.len().min(chunk_bytes - self.partial_chunk.len()));
            piece = rest;
            if actual.len() < chunk_bytes {
                self.partial_chunk.extend_from_slice(actual);
                if self.partial_chunk.len() < chunk_bytes {
                    return;
                }
                actual = &self.partial_chunk;
            }
            let expected = &mut expected[..chunk_bytes];
            self.contents.fill(self.version, self.offset, expected);
            if actual != expected {
                self.flaw = Some(self.describe_flaw(actual, expected));
            }
            self.offset += chunk_bytes as u64;
            self.partial_chunk.clear();
        }
    }

    #[cold]
    fn describe_flaw(&self, actual: &[u8], expected: &[u8]) -> ObjectFlaw {
        let differences = || actual.iter().zip(expected).map(|(left, right)| left ^ right);
        let first_index = differences().position(|bits| bits != 0).unwrap_or(0);
        let wrong_bytes = differences().filter(|bits| *bits != 0).count();
        let latest = self.version.write_number;
        let (kind, detail) = if let Some(earlier) = self.earlier_write_with(actual) {
            let kind =
                if self.offset > self.range.start { DamageKind::Torn } else { DamageKind::Stale };
            let detail = format!(
                "the object should hold its write number {latest}, but holds write number {earlier}"
            );
            (kind, detail)
        } else if wrong_bytes <= MAX_FLIPPED_BYTES {
            let wrong_bits: u32 = differences().map(u8::count_ones).sum();
            (DamageKind::FlippedBits, format!("{} wrong", counted(wrong_bits.into(), "bit")))
        } else if actual.iter().all(|byte| *byte == 0) {
            (DamageKind::Zeroed, "the object was written with other data".to_owned())
        } else {
            (DamageKind::Overwritten, "no recent write of this object had that data".to_owned())
        };
        ObjectFlaw { kind, offset_bytes: self.offset + first_index as u64, detail }
    }

    fn earlier_write_with(&self, actual: &[u8]) -> Option<u32> {
        let latest = self.version.write_number;
        let mut earlier_data = vec![0; actual.len()];
        (latest.saturating_sub(MAX_EARLIER_WRITES).max(1)..latest).rev().find(|&write_number| {
            let version = ObjectVersion { write_number, ..self.version };
            self.contents.fill(version, self.offset, &mut earlier_data);
            earlier_data == actual
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::DatasetContent;

    const VERSION: ObjectVersion = ObjectVersion { entry_index: 3, write_number: 5, bytes: 20_001 };

    fn contents() -> ObjectContents {
        let content = DatasetContent { compress_ratio: 2.0, ..DatasetContent::PLAIN };
        ObjectContents::new(&content, 10, 1 << 20, 77)
    }

    fn data_of(version: ObjectVersion) -> Vec<u8> {
        let mut data = vec![0; version.bytes as usize];
        contents().fill(version, 0, &mut data);
        data
    }

    fn check(data: &[u8], range: Range<usize>, piece_bytes: usize) -> Option<(DamageKind, u64)> {
        let contents = contents();
        let mut checker =
            ObjectChecker::new(&contents, VERSION, range.start as u64..range.end as u64);
        checker.take(&data[range.start..range.start + 1]);
        checker.restart();
        for piece in data[range].chunks(piece_bytes) {
            checker.take(piece);
        }
        checker.flaw.map(|flaw| (flaw.kind, flaw.offset_bytes))
    }

    #[test]
    fn every_byte_of_any_range_is_compared_however_it_arrives() {
        let data = data_of(VERSION);
        for range in [0..20_001, 4096..8192, 1000..13_000, 19_990..20_001] {
            for piece_bytes in [1, 777, 4096, 50_000] {
                assert_eq!(check(&data, range.clone(), piece_bytes), None);
                for offset in [range.start, (range.start + range.end) / 2, range.end - 1] {
                    let mut damaged = data.clone();
                    damaged[offset] ^= 4;
                    let expected = Some((DamageKind::FlippedBits, offset as u64));
                    assert_eq!(check(&damaged, range.clone(), piece_bytes), expected);
                }
            }
        }
    }

    #[test]
    fn old_foreign_and_torn_data_are_told_apart() {
        let old = data_of(ObjectVersion { write_number: 2, ..VERSION });
        let torn = [&data_of(VERSION)[..8192], &old[8192..]].concat();
        for (data, kind) in [
            (old, DamageKind::Stale),
            (torn, DamageKind::Torn),
            (data_of(ObjectVersion { entry_index: 4, ..VERSION }), DamageKind::Overwritten),
            (vec![0; 20_001], DamageKind::Zeroed),
        ] {
            assert_eq!(check(&data, 0..20_001, 1000).unwrap().0, kind);
        }
    }
}
