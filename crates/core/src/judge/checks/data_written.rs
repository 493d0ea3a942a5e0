//! Checks that the working set holds data. A read of space that was never written reaches no disk.

use crate::judge::check_id::CheckId;
use crate::judge::evidence::{Evidence, Setup};
use crate::judge::finding::Finding;
use crate::judge::reason::DataWrittenReason;
use crate::schema::v1::OpKind;
use crate::schema::v1::environment::TargetKind;
use crate::schema::v1::evidence::StreamTarget;
use crate::schema::v1::result::Verdict::{Fail, Pass, Unknown, Warn};
use crate::workload::Stream;

pub fn data_written(evidence: &Evidence) -> Vec<Finding> {
    let setup = &evidence.setup;
    setup.stream_targets.iter().filter_map(|stream_target| judge(setup, stream_target)).collect()
}

fn judge(setup: &Setup, stream_target: &StreamTarget) -> Option<Finding> {
    let target = setup.targets.get(stream_target.target_index)?;
    let stream = setup.stream_of(stream_target)?;
    let is_directory = target.kind == TargetKind::Directory;
    // The files of an appending stream are meant to start empty.
    if !target.kind.stores_data() || (is_directory && stream.appends()) {
        return None;
    }
    // An object has no holes.
    if target.kind == TargetKind::Bucket {
        return None;
    }
    let path = target.path.clone();
    let reads = stream.pct_of(OpKind::Read) > 0.0;
    let (verdict, reason) = match stream_target.unwritten_bytes {
        Some(0) if is_directory => (Pass, DataWrittenReason::WrittenByIogauge),
        Some(0) => (Pass, DataWrittenReason::NoHoles { path }),
        Some(unwritten_bytes) => {
            let size_bytes = stream_target.size_bytes.max(1);
            let unwritten_pct = 100.0 * unwritten_bytes as f64 / size_bytes as f64;
            if reads {
                (Fail, DataWrittenReason::ReadsUnwritten { path, unwritten_pct, unwritten_bytes })
            } else {
                (Warn, DataWrittenReason::WritesUnwritten { path, unwritten_pct, unwritten_bytes })
            }
        }
        None if !reads || shows_unwritten_blocks(stream) => return None,
        None if setup.test.precondition > 0 => (Pass, DataWrittenReason::Preconditioned { path }),
        None if target.kind == TargetKind::Device => {
            (Unknown, DataWrittenReason::DeviceCannotTell { path })
        }
        None => (Unknown, DataWrittenReason::FileSystemCannotTell { path }),
    };
    Some(Finding::new(CheckId::DataWritten, verdict, reason))
}

/// Whether the check `integrity` notices a block that was never written. Such a block may read as
/// zeros, so a pattern of zeros without stamps does not show it.
fn shows_unwritten_blocks(stream: &Stream) -> bool {
    let content = &stream.content;
    let expects_zeros =
        content.verify_pattern_only && content.pattern.as_ref().is_some_and(|it| it.is_zeros());
    stream.verify_existing && !expects_zeros
}
