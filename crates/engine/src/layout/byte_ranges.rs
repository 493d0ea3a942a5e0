//! Decides where each dataset starts on a target, and how large it is before it is rounded to whole
//! blocks.

use iogauge_core::Refusal;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::units::{GIB, MIB, show_bytes};
use iogauge_core::workload::{Size, Stream};

/// The size of a working set that has files of its own, unless the stream gives one.
pub const DEFAULT_SIZE_BYTES: u64 = 4 * GIB;
/// A size that is a multiple of the RAM is cut to this, so that sums of sizes cannot overflow.
const MAX_SIZE_BYTES: u64 = 1 << 60;
/// Datasets that lie side by side start at a multiple of this, or of a larger sector.
const PAGE_BYTES: u64 = 4096;

/// Which of several hosts this one is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HostShare {
    pub index: u32,
    pub host_count: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct ByteRange {
    pub start_bytes: u64,
    pub length_bytes: u64,
}

/// The size that a stream asks for, in bytes. `None` if it asks for none, or for what is free.
fn requested_bytes(
    stream: &Stream,
    available_bytes: u64,
    memory_bytes: Option<u64>,
) -> Result<Option<u64>, Refusal> {
    let Some(size) = stream.working_set.size else { return Ok(None) };
    let bytes = match (size, memory_bytes) {
        (Size::Bytes(bytes), _) => bytes,
        (Size::FreeSpace, _) => return Ok(None),
        (Size::TargetPct(pct), _) => (available_bytes as f64 * pct / 100.0) as u64,
        (Size::TimesRam(factor), Some(memory_bytes)) => {
            ((memory_bytes as f64 * factor) as u64).min(MAX_SIZE_BYTES)
        }
        (Size::TimesRam(_), None) => {
            let refusal = Refusal::new("the amount of RAM is unknown", "give the size in bytes");
            return Err(refusal.at(stream.origins.of("size")));
        }
    };
    Ok(Some(bytes))
}

/// The range of a dataset that has files of its own. `max_bytes` limits the size of those files.
pub fn separate_range(
    stream: &Stream,
    target: &Target,
    memory_bytes: Option<u64>,
    max_bytes: Option<u64>,
) -> Result<ByteRange, Refusal> {
    let bytes = requested_bytes(stream, target.size_bytes, memory_bytes)?;
    let start_bytes = stream.working_set.offset_bytes.unwrap_or(0);
    let skipped_bytes = start_bytes.saturating_mul(stream.working_set.files.unwrap_or(1).into());
    let max_length_bytes = max_bytes.map_or(u64::MAX, |bytes| bytes.saturating_sub(skipped_bytes));
    let length_bytes = bytes.unwrap_or(DEFAULT_SIZE_BYTES).min(max_length_bytes);
    Ok(ByteRange { start_bytes, length_bytes })
}

/// The part of a file or device that this host may use.
#[derive(Debug)]
pub struct SharedSpace {
    /// How messages refer to it.
    name: String,
    start_bytes: u64,
    size_bytes: u64,
    /// Datasets that lie side by side start at a multiple of this.
    boundary_bytes: u64,
}

/// A dataset that needs a range, as its first stream describes it.
struct RangeRequest<'a> {
    stream: &'a Stream,
    offset_bytes: Option<u64>,
    length_bytes: Option<u64>,
}

impl SharedSpace {
    /// Several hosts can reach the same file or device under different names. So each host always
    /// keeps to an equal part of its own, whether or not the target is really shared.
    pub fn new(target: &Target, host_share: Option<HostShare>) -> Self {
        let mut space = SharedSpace {
            name: target.path.clone(),
            start_bytes: 0,
            size_bytes: target.size_bytes,
            boundary_bytes: target.alignment_bytes.max(PAGE_BYTES),
        };
        if let Some(HostShare { index, host_count: host_count @ 2.. }) = host_share {
            space.name = format!("this host's part of {}", target.path);
            space.size_bytes = target.size_bytes / u64::from(host_count) / MIB * MIB;
            space.start_bytes = u64::from(index) * space.size_bytes;
        }
        space
    }

    /// Returns one range for each stream. Those without an `offset` lie side by side if they fit.
    /// Otherwise they all start at the beginning, and overlap.
    pub fn divide(
        &self,
        streams: &[&Stream],
        memory_bytes: Option<u64>,
    ) -> Result<Vec<ByteRange>, Refusal> {
        let mut requests = Vec::new();
        for stream in streams {
            requests.push(RangeRequest {
                stream,
                offset_bytes: stream.working_set.offset_bytes,
                length_bytes: requested_bytes(stream, self.size_bytes, memory_bytes)?,
            });
        }
        let side_by_side_default_bytes = self.default_length_side_by_side(&requests);
        let mut next_free_bytes = 0;
        let mut ranges = Vec::new();
        for request in &requests {
            let start_bytes;
            let length_bytes;
            if let (None, Some(default_bytes)) = (request.offset_bytes, side_by_side_default_bytes)
            {
                start_bytes = next_free_bytes;
                length_bytes = request.length_bytes.unwrap_or(default_bytes);
                next_free_bytes += length_bytes.next_multiple_of(self.boundary_bytes);
            } else {
                start_bytes = request.offset_bytes.unwrap_or(0);
                let rest_bytes = self.size_bytes.saturating_sub(start_bytes);
                length_bytes = request.length_bytes.unwrap_or(rest_bytes);
            }
            self.check_end(start_bytes + length_bytes, request.stream)?;
            ranges.push(ByteRange { start_bytes: self.start_bytes + start_bytes, length_bytes });
        }
        Ok(ranges)
    }

    /// The length of each dataset that gives no size: an equal share of what the others leave.
    /// Returns `None` if the datasets without an offset are fewer than two, or do not fit.
    fn default_length_side_by_side(&self, requests: &[RangeRequest<'_>]) -> Option<u64> {
        let mut movable_count = 0;
        let mut unsized_count = 0;
        let mut taken_bytes: u64 = 0;
        for request in requests.iter().filter(|request| request.offset_bytes.is_none()) {
            movable_count += 1;
            match request.length_bytes {
                Some(bytes) => {
                    taken_bytes =
                        taken_bytes.saturating_add(bytes.next_multiple_of(self.boundary_bytes));
                }
                None => unsized_count += 1,
            }
        }
        let remaining_bytes = self.size_bytes.checked_sub(taken_bytes)?;
        if movable_count < 2 || remaining_bytes < unsized_count * self.boundary_bytes {
            return None;
        }
        Some(remaining_bytes / unsized_count.max(1) / self.boundary_bytes * self.boundary_bytes)
    }

    fn check_end(&self, end_bytes: u64, stream: &Stream) -> Result<(), Refusal> {
        if end_bytes <= self.size_bytes {
            return Ok(());
        }
        let cause = format!(
            "the working set would end at {}, and {} has only {}",
            show_bytes(end_bytes),
            self.name,
            show_bytes(self.size_bytes)
        );
        let fix = "use a smaller `size` or `offset`; a file is never extended";
        Err(Refusal::new(cause, fix).at(stream.origins.of("size").or(stream.origins.of("offset"))))
    }
}
