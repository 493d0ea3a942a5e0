//! fio's iolog. Version 3 starts each line with microseconds; version 2 has only waits.

use iogauge_core::Refusal;
use iogauge_core::observe::Io;
use iogauge_core::workload::OpKind;

use super::{Summary, Taker};
use crate::Input;

pub fn read(
    mut input: Input<'_>,
    summary: &mut Summary,
    take: &mut Taker<'_>,
) -> Result<(), Refusal> {
    let (name, mut is_timed, mut waited_ns) =
        (input.name.clone(), None, input.head().contains(" wait ").then_some(0u64));
    input.lines(|number, line, is_open| {
        if line.starts_with("fio version") {
            is_timed = Some(line.contains(" 3 "));
        }
        // From the end, since a file's name may have spaces.
        let mut words = line.trim_end().rsplitn(4, ' ');
        let (Some(is_timed), Some(length), Some(offset)) = (is_timed, words.next(), words.next())
        else {
            return Ok(true);
        };
        let (action, start) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let kind = match action {
            "read" => OpKind::Read,
            "write" => OpKind::Write,
            "trim" => OpKind::Trim,
            "sync" | "datasync" => OpKind::Flush,
            "wait" => {
                waited_ns = waited_ns
                    .zip(offset.parse::<u64>().ok())
                    .map(|(ns, us)| ns.saturating_add(us.saturating_mul(1000)));
                return Ok(true);
            }
            _ if matches!(offset, "read" | "write") => {
                return summary.damaged(&name, number, line, is_open);
            }
            _ => return Ok(true),
        };
        let timed = start.split_once(' ').and_then(|(time, path)| {
            Some((Some(time.parse::<u64>().ok()?.checked_mul(1000)?), path))
        });
        match (
            if is_timed { timed } else { Some((waited_ns, start)) },
            offset.parse(),
            length.parse::<u32>(),
        ) {
            (Some((at_ns, path)), Ok(offset), Ok(bytes)) => Ok(take(
                0,
                Io {
                    space: summary.space(path),
                    ..Io::new(kind, at_ns, Some(offset), bytes.into())
                },
            )),
            _ if kind == OpKind::Trim => Ok(take(0, Io::new(kind, None, None, 0))),
            _ => summary.damaged(&name, number, line, is_open),
        }
    })
}
