//! An Iometer 1.1.0 configuration. Each stream has workers of its own, idle in the other tests.

use iogauge_core::workload::{OpKind, Stream, Test};

use super::{Exported, plain, thinking};

/// A key, and the values below it.
fn entry(key: &str, values: &[String]) -> String {
    format!("'{key}\n{}", String::from_iter(values.iter().map(|value| format!("\t{value}\n"))))
}

fn one(key: &str, value: impl ToString) -> String {
    entry(key, &[value.to_string()])
}

pub fn write(tests: &[Test], out: &mut Exported) -> String {
    let times = Vec::from_iter(tests.iter().map(|test| out.times("Iometer", test)));
    let (warmup_s, duration_s) = times.first().copied().unwrap_or_default();
    out.lacks(
        "Iometer",
        &[(times.iter().any(|own| *own != times[0]), "a different time for each test")],
    );
    let run_s = out.whole("A duration", duration_s).max(1);
    let mut text = format!("Version 1.1.0\n'TEST SETUP {}\n", "=".repeat(68));
    text += &one(
        "Run Time\n'\thours      minutes    seconds",
        format!("{}          {}          {}", run_s / 3600, run_s / 60 % 60, run_s % 60),
    );
    text += &(one("Ramp Up Time (s)", out.whole("A warm-up", warmup_s))
        + &one("Record Results", "ALL")
        + &one("Test Type", "NORMAL")
        + "'END test setup\n");
    let (mut specs, mut workers, mut count) = (String::new(), String::new(), 0);
    for (at, test) in tests.iter().enumerate() {
        for stream in test.streams.iter().filter(|stream| {
            !stream.is_tree() && stream.mix.iter().any(|entry| entry.op.moves_data())
        }) {
            let name = format!(
                "{}{}",
                plain(&test.name),
                if test.streams.len() > 1 {
                    format!(".{}", plain(&stream.name))
                } else {
                    String::new()
                }
            );
            let name = if specs.to_lowercase().contains(&format!("\t{},", name.to_lowercase()))
                || name.eq_ignore_ascii_case("idle")
            {
                format!("{name}.{count}")
            } else {
                name
            };
            specs += &one("Access specification name,default assignment", format!("{name},NONE"));
            specs += &entry(
                "size,% of size,% reads,% random,delay,burst,align,reply",
                &rows(stream, out),
            );
            let assigned = Vec::from_iter(
                (0..tests.len())
                    .map(|other| if other == at { name.clone() } else { "Idle".to_owned() }),
            );
            for _ in 0..stream.workers {
                count += 1;
                workers += &worker(count, stream, &assigned, out);
            }
        }
    }
    out.note("The workers have no target: tick one for each in Iometer.".to_owned());
    text +=
        &format!("'ACCESS SPECIFICATIONS {}\n{specs}'END access specifications\n", "=".repeat(57));
    text += &format!(
        "'MANAGER LIST {}\n{}{}",
        "=".repeat(66),
        one("Manager ID, manager name", "1,(Local)"),
        one("Manager network address", "")
    );
    format!("{text}{workers}'End manager\n'END manager list\nVersion 1.1.0\n").replace('\n', "\r\n")
}

fn rows(stream: &Stream, out: &mut Exported) -> Vec<String> {
    out.lacks(
        "Iometer",
        &[
            (stream.rate_iops.is_some(), "`rate`"),
            (stream.skew.is_some(), "`skew`"),
            (stream.trims(), "trims"),
            (stream.buffered, "`buffered`"),
            (stream.flush_every.is_some() || stream.write_through, "`flush` or `write-through`"),
            (stream.verify, "`verify`"),
            (stream.compress > 1.0 || stream.dedupe > 1.0, "`compress` or `dedupe`"),
            (stream.files > Some(1), "`files`"),
            (stream.split_cursors, "`split-cursors`"),
            (
                stream.workers > 1 && !stream.seeks() && !stream.overlap,
                "a part of its own for each sequential worker",
            ),
        ],
    );
    // Size and randomness, with the share of all operations and of the reads among them.
    let mut rows: Vec<((u64, f64), f64, f64)> = Vec::new();
    for entry in stream.mix.iter().filter(|entry| entry.op.moves_data()) {
        let (key, reads) = (
            (entry.bytes, entry.random_pct),
            if entry.op == OpKind::Read { entry.pct } else { 0.0 },
        );
        match rows.iter_mut().find(|row| row.0 == key) {
            Some(row) => (row.1, row.2) = (row.1 + entry.pct, row.2 + reads),
            None => rows.push((key, entry.pct, reads)),
        }
    }
    let (think_s, burst) = thinking(stream).unwrap_or((0.0, 1));
    let pcts = out.whole_pcts(&Vec::from_iter(rows.iter().map(|row| row.1)));
    let row = |(((bytes, random_pct), all, reads), pct): (((u64, f64), f64, f64), u64)| {
        let (reads, random) = (
            out.whole("The share of reads", 100.0 * reads / all),
            out.whole("The random share", random_pct),
        );
        format!(
            "{bytes},{pct},{reads},{random},{},{burst},{},0",
            out.whole("A think time in milliseconds", think_s * 1e3),
            stream.step_bytes()
        )
    };
    rows.into_iter().zip(pcts).filter(|(_, pct)| *pct > 0).map(row).collect()
}

fn worker(number: u32, stream: &Stream, assigned: &[String], out: &mut Exported) -> String {
    const FULL_RANDOM: u8 = 2;
    let (sectors, first) = (out.size_bytes(stream) / 512, stream.offset_bytes.unwrap_or(0) / 512);
    [
        one("Worker", format!("Worker {number}")),
        one("Worker type", "DISK"),
        entry("Default target settings for worker", &[]),
        one("Number of outstanding IOs,test connection rate,transactions per connection,use fixed seed,fixed seed value", format!("{},DISABLED,1,DISABLED,0", stream.depth)),
        one("Disk maximum size,starting sector,Data pattern", format!("{sectors},{first},{FULL_RANDOM}")),
        entry("End default target settings for worker", &[]),
        entry("Assigned access specs", assigned),
        "'End assigned access specs\n'Target assignments\n'End target assignments\n'End worker\n".to_owned(),
    ]
    .concat()
}
