//! Makes the data that workers write.
//!
//! Each chunk of 4 KiB is a fixed table of random words, mixed with a 64-bit key of its own. The
//! mixing is one to one, so chunks with different keys differ in every word. No word depends on
//! another, which lets the compiler use vector instructions of any width and still get the same
//! bytes. Verified data that was kept depends on these bytes, so they must not change.

use iogauge_core::workload::DataPattern;

use crate::random::{random_u64, scramble};
use crate::repeated_pattern::RepeatedPattern;

pub const CHUNK_BYTES: usize = 4096;
const WORDS_PER_CHUNK: usize = CHUNK_BYTES / size_of::<u64>();

#[repr(align(64))]
struct WordTable([u64; WORDS_PER_CHUNK]);

static WORD_TABLE: WordTable = {
    let mut words = [0; WORDS_PER_CHUNK];
    let mut index = 0;
    while index < WORDS_PER_CHUNK {
        words[index] = scramble((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        index += 1;
    }
    WordTable(words)
};

#[inline(always)]
fn mix_word(table_word: u64, key: u64) -> [u8; 8] {
    let x = table_word.wrapping_add(key);
    let x = x ^ (x >> 29);
    x.wrapping_add(x << 19).to_le_bytes()
}

/// Fills up to one chunk with the random bytes that belong to a key.
#[inline(always)]
pub fn fill_from_key(chunk: &mut [u8], key: u64) {
    let (words, last_bytes) = chunk.as_chunks_mut::<8>();
    for (word, table_word) in words.iter_mut().zip(&WORD_TABLE.0) {
        *word = mix_word(*table_word, key);
    }
    for (byte, value) in last_bytes.iter_mut().zip(mix_word(0, key)) {
        *byte = value;
    }
}

/// Runs `work` compiled for AVX2, if this processor has it. Only the functions that `work` inlines
/// are compiled that way, so they must be `#[inline(always)]`.
///
/// AVX-512 would make the data faster, but many Xeons then lower their clock speed. That made the
/// system calls in between 15% slower, which was reported as the storage's latency.
#[inline]
pub fn with_vector_instructions<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the line above has checked that the processor has AVX2.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// The limited set of chunks that data with duplicates is drawn from.
#[derive(Debug, Clone, Copy)]
struct ChunkPool {
    size: u64,
    /// This makes the chunks differ from those of other datasets.
    salt: u64,
}

/// One worker's supply of data.
#[derive(Debug, Clone)]
pub struct PayloadGenerator {
    /// This starts at a random value whatever the seed, so that a repeated run writes new data.
    chunk_counter: u64,
    /// The share of each chunk that is random. The rest is zeros, which compress.
    random_share: f64,
    duplicate_pool: Option<ChunkPool>,
    /// If this is set, it takes the place of the random data.
    pattern: Option<RepeatedPattern>,
}

impl PayloadGenerator {
    pub fn new(compress_ratio: f64, dedupe_ratio: f64, working_set_bytes: u64, salt: u64) -> Self {
        let chunk_count = (working_set_bytes / CHUNK_BYTES as u64) as f64;
        let duplicate_pool = (dedupe_ratio > 1.0)
            .then(|| ChunkPool { size: pool_size(chunk_count, dedupe_ratio), salt });
        PayloadGenerator {
            chunk_counter: random_u64(),
            random_share: 1.0 / compress_ratio,
            duplicate_pool,
            pattern: None,
        }
    }

    /// With a pattern, each buffer starts with the start of that pattern.
    pub fn with_pattern(self, pattern: Option<&DataPattern>) -> Self {
        PayloadGenerator { pattern: pattern.map(RepeatedPattern::new), ..self }
    }

    /// A second generator of the same kind of data, which does not repeat this one's output.
    pub fn independent_copy(&self) -> Self {
        PayloadGenerator { chunk_counter: random_u64(), ..self.clone() }
    }

    /// Fills the buffer with the chunks that follow a position. The same position always gives the
    /// same data.
    pub fn fill_at(&self, position: u64, buffer: &mut [u8]) {
        PayloadGenerator { chunk_counter: position, ..self.clone() }.fill(buffer);
    }

    pub fn fill(&mut self, buffer: &mut [u8]) {
        if let Some(pattern) = &self.pattern {
            return pattern.fill(buffer, 0);
        }
        with_vector_instructions(
            #[inline(always)]
            || {
                for chunk in buffer.chunks_mut(CHUNK_BYTES) {
                    let random_bytes = (chunk.len() as f64 * self.random_share) as usize;
                    let (random_part, zero_part) = chunk.split_at_mut(random_bytes);
                    fill_from_key(random_part, self.next_key());
                    // Even filling nothing would cost a call into the C library.
                    if !zero_part.is_empty() {
                        zero_part.fill(0);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn next_key(&mut self) -> u64 {
        self.chunk_counter = self.chunk_counter.wrapping_add(1);
        let unique_key = scramble(self.chunk_counter);
        match self.duplicate_pool {
            Some(pool) => scramble(pool.salt.wrapping_add(unique_key % pool.size)),
            None => unique_key,
        }
    }
}

/// The size of a pool from which `chunk_count` random draws give `chunk_count / dedupe_ratio`
/// different chunks. Drawing at random keeps the ratio right in whatever order the working set is
/// overwritten. The size is found by bisection.
fn pool_size(chunk_count: f64, dedupe_ratio: f64) -> u64 {
    const BISECTION_STEPS: u32 = 80;
    let wanted_distinct = chunk_count / dedupe_ratio;
    let mut low = 1.0;
    let mut high = chunk_count.max(1.0) * 1e4;
    for _ in 0..BISECTION_STEPS {
        let size = (low + high) / 2.0;
        let expected_distinct = -size * (-chunk_count / size).exp_m1();
        if expected_distinct < wanted_distinct {
            low = size;
        } else {
            high = size;
        }
    }
    low.round() as u64
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn generator(compress_ratio: f64, dedupe_ratio: f64) -> PayloadGenerator {
        PayloadGenerator::new(compress_ratio, dedupe_ratio, 32 << 20, 5)
    }

    #[test]
    fn each_chunk_compresses_by_the_ratio_and_none_repeats() {
        let mut data = vec![0; 1 << 20];
        generator(2.0, 1.0).fill(&mut data);
        for part in data.chunks(4096).chain([&data[..]]) {
            let ratio = part.len() as f64 / zstd::bulk::compress(part, 3).unwrap().len() as f64;
            assert!((ratio - 2.0).abs() < 0.2);
        }
        assert_eq!(data.chunks(4096).collect::<HashSet<_>>().len(), 256);
    }

    #[test]
    fn a_working_set_written_by_several_workers_deduplicates_by_the_ratio() {
        for ratio in [1.25, 2.0, 10.0] {
            let mut data = vec![0; 32 << 20];
            for part in data.chunks_mut(8 << 20) {
                generator(1.0, ratio).fill(part);
            }
            let distinct =
                data.chunks(4096).map(|chunk| &chunk[..16]).collect::<HashSet<_>>().len();
            assert!((8192.0 / distinct as f64 / ratio - 1.0).abs() < 0.05, "{ratio}: {distinct}");
        }
    }

    #[test]
    fn the_default_data_does_not_compress() {
        let mut data = vec![0; 4 << 20];
        generator(1.0, 1.0).fill(&mut data);
        for level in [1, 19] {
            assert!(zstd::bulk::compress(&data, level).unwrap().len() * 100 > data.len() * 99);
        }
    }

    #[test]
    fn no_sector_repeats_across_workers_or_buffers() {
        let mut seen_sectors = HashSet::new();
        let mut buffer = vec![0; 128 << 10];
        for mut worker_generator in [generator(1.0, 1.0), generator(1.0, 1.0)] {
            for _ in 0..32 {
                worker_generator.fill(&mut buffer);
                for sector in buffer.chunks(512) {
                    assert!(seen_sectors.insert(sector.to_vec()));
                }
            }
        }
    }

    #[test]
    fn vector_instructions_give_the_same_bytes_as_plain_code_also_in_a_partial_word() {
        let mut buffer = vec![0; 2300];
        PayloadGenerator { chunk_counter: 6, ..generator(1.0, 1.0) }.fill(&mut buffer);
        let key = scramble(7);
        let whole_words = WORD_TABLE.0[..287].iter().flat_map(|word| mix_word(*word, key));
        let expected = whole_words.chain(mix_word(0, key)).take(2300);
        assert!(buffer.iter().copied().eq(expected));
    }
}
