//! DiskSpd commands, one for each stream.

use iogauge_core::units::{GIB, KIB, MIB};
use iogauge_core::workload::{OpKind, Skew, Stream, Test};

use super::{Exported, plain, thinking};

fn size(bytes: u64) -> String {
    let unit = [(GIB, "G"), (MIB, "M"), (KIB, "K")]
        .into_iter()
        .find(|(unit, _)| bytes > 0 && bytes.is_multiple_of(*unit));
    unit.map_or(bytes.to_string(), |(unit, letter)| format!("{}{letter}", bytes / unit))
}

pub fn write(tests: &[Test], out: &mut Exported) -> String {
    let mut text = String::new();
    for test in tests {
        let (warmup_s, duration_s) = out.times("DiskSpd", test);
        let times = format!(
            "-W{} -d{}",
            out.whole("A warm-up", warmup_s),
            out.whole("A duration", duration_s).max(1)
        );
        if test.streams.len() > 1 {
            out.note(format!(
                "One DiskSpd command has one load, so start the {} commands of {} together.",
                test.streams.len(),
                test.name
            ));
        }
        for stream in test.streams.iter().filter(|stream| !stream.is_tree()) {
            text += &format!(
                "diskspd {} {times} -L -D iogauge-{}.dat\n",
                flags(stream, out).join(" "),
                plain(stream.data_name())
            );
        }
    }
    text
}

fn flags(stream: &Stream, out: &mut Exported) -> Vec<String> {
    let share = |bytes: u64| {
        stream.mix.iter().filter(|entry| entry.bytes == bytes).map(|entry| entry.pct).sum::<f64>()
    };
    let block_bytes =
        stream.block_sizes().max_by(|a, b| share(*a).total_cmp(&share(*b))).unwrap_or(4 * KIB);
    out.lacks(
        "DiskSpd",
        &[
            (stream.only_block_bytes().is_none(), "any block size but the commonest"),
            (
                stream.mix.iter().any(|entry| entry.random_pct != stream.mix[0].random_pct),
                "a random share for each kind of operation",
            ),
            (stream.trims(), "trims"),
            (stream.arrival.is_poisson(), "`arrival`"),
            (stream.flush_every.is_some(), "`flush`"),
            (stream.verify, "`verify`"),
            (stream.compress > 1.0 || stream.dedupe > 1.0, "`compress` or `dedupe`"),
            (stream.files > Some(1), "`files`"),
            (stream.split_cursors, "`split-cursors`"),
            (matches!(stream.skew, Some(Skew::Zipf(_))), "a Zipf `skew`"),
        ],
    );
    let (bytes, base_bytes, random_pct) = (
        out.size_bytes(stream),
        stream.offset_bytes.unwrap_or(0),
        out.whole("The random share", stream.random_pct()),
    );
    let zones = match &stream.skew {
        Some(Skew::Zones(zones)) if random_pct > 0 => {
            let io = out.whole_pcts(&Vec::from_iter(zones.iter().map(|zone| zone.io_pct)));
            let space =
                out.whole_pcts(&Vec::from_iter(zones.iter().map(|zone| zone.space_pct.max(1.0))));
            Some(
                Vec::from_iter(io.iter().zip(space).map(|(io, space)| format!("{io}/{space}")))
                    .join(":"),
            )
        }
        _ => None,
    };
    let part_bytes = bytes / u64::from(stream.workers) / block_bytes * block_bytes;
    let flags = [
        Some(format!(
            "-b{} -w{}",
            size(block_bytes),
            out.whole("The share of writes", stream.pct_of(OpKind::Write))
        )),
        (random_pct > 0).then(|| format!("-r{}", stream.align_bytes.map(size).unwrap_or_default())),
        (1..100).contains(&random_pct).then(|| format!("-rs{random_pct}")),
        zones.map(|zones| format!("-rdpct{zones}")),
        Some(format!("-t{} -o{}", stream.workers, stream.depth)),
        (random_pct == 0 && stream.workers > 1 && !stream.overlap)
            .then(|| format!("-T{}", size(part_bytes))),
        stream.rate_iops.map(|rate| {
            format!("-g{}i", out.whole("A thread's rate", rate / f64::from(stream.workers)).max(1))
        }),
        thinking(stream).map(|(think_s, ops)| {
            format!("-i{ops} -j{}", out.whole("A think time in milliseconds", think_s * 1e3))
        }),
        Some(
            ["-Su", "-Suw", "-Sb", "-Sbw"]
                [2 * usize::from(stream.buffered) + usize::from(stream.write_through)]
            .to_owned(),
        ),
        stream.writes().then(|| "-Zr".to_owned()),
        Some(format!("-c{}", size(base_bytes + bytes))),
        (base_bytes > 0).then(|| format!("-B{}", size(base_bytes))),
    ];
    flags.into_iter().flatten().collect()
}
