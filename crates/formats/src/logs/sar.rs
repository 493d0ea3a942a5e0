//! sar's text. Each activity is a table of its own that goes through the day again.

use std::collections::BTreeMap;

use iogauge_core::Refusal;

use super::Builder;
use crate::line::decimal;
use crate::stamp::Stamp;
use crate::traces::DayClock;
use crate::{Input, pattern};

pub fn read(mut input: Input<'_>, builder: &mut Builder<'_>) -> Result<(), Refusal> {
    let (mut date, mut header, mut key, mut object) =
        (String::new(), Vec::<String>::new(), None, String::new());
    let (mut rows, mut clocks) = (BTreeMap::new(), BTreeMap::<Vec<String>, DayClock>::new());
    input.lines(|_, line, _| {
        let cells = Vec::from_iter(line.split_whitespace());
        if cells.first() == Some(&"Linux") {
            date = pattern!(r"\s(\d+[-/.]\d+[-/.]\d+)\s")
                .captures_iter(line)
                .last()
                .map(|date| date[1].to_owned())
                .unwrap_or_default();
            clocks.clear();
        }
        let taken = if matches!(cells.get(1), Some(&"AM" | &"PM")) { 2 } else { 1 };
        let Some((time, cells)) =
            cells.split_at_checked(taken).map(|(time, cells)| (time.join(" "), cells))
        else {
            return Ok(true);
        };
        if DayClock::default().read(&time).is_none() || cells.is_empty() || cells[0] == "LINUX" {
            return Ok(true);
        }
        if cells.iter().all(|cell| decimal(cell).is_none()) {
            header = cells.iter().map(|cell| (*cell).to_owned()).collect();
            key = [0, cells.len() - 1]
                .into_iter()
                .find(|&at| cells[at].bytes().all(|byte| byte.is_ascii_uppercase()));
            object = key
                .map_or("system".to_owned(), |at| cells[at].replace("DEV", "disk").to_lowercase());
        } else if let Some(at_ns) = clocks
            .entry(header.clone())
            .or_default()
            .read(&time)
            .filter(|_| cells.len() == header.len())
        {
            let stamp = || {
                Some(
                    Stamp::parse(&format!("{date} {time}"))?
                        .days_later((at_ns / 86_400_000_000_000) as i64),
                )
            };
            let row = *rows.entry((date.clone(), at_ns)).or_insert_with(|| builder.row(stamp()));
            builder.put_line(&object, &header, cells, key, row);
        }
        Ok(true)
    })
}
