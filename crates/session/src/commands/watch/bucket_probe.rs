//! The probe for a bucket, which reads and writes whole objects.

use iogauge_core::Refusal;
use iogauge_core::workload::{FileSize, FileTree, MixEntry, Ops, Slo, Test};

/// Writing more objects before the watch starts would show nothing more.
const DEFAULT_OBJECT_COUNT: u32 = 16;

/// As in a directory, reads and writes each get a stream. `--block-size` is the size of an object.
pub fn bucket_probe(load: &Test, slos: &[Slo]) -> Result<Test, Refusal> {
    let mut timed_kinds = slos.iter().filter_map(|slo| slo.op_key()?.io_kind());
    if let Some(kind) = timed_kinds.find(|kind| !kind.is_scheduled()) {
        let cause = format!("a bucket has no {}", kind.name());
        return Err(Refusal::new(cause, "give the objective for `write`, which is durable"));
    }
    let mut streams = Vec::new();
    for whole in load.streams() {
        for entry in &whole.mix {
            let mut stream = whole.clone();
            stream.name = entry.op.name().to_owned();
            let file_sizes = vec![FileSize { bytes: entry.bytes, pct: 100.0 }];
            stream.ops = Ops::Files(FileTree { file_sizes });
            stream.mix = vec![MixEntry { pct: 100.0, ..*entry }];
            stream.set_rate_iops(whole.rate_iops().unwrap_or(0.0) * entry.pct / 100.0);
            if stream.working_set.size.is_none() {
                stream.working_set.files = Some(DEFAULT_OBJECT_COUNT);
            }
            streams.push(stream);
        }
    }
    Ok(Test { load: Test::of_streams(streams).load, ..load.clone() })
}
