//! iostat's text and JSON.

use std::io::Read;

use iogauge_core::Refusal;
use serde_json::Value;

use super::Builder;
use crate::Input;
use crate::input::{place, unreadable};
use crate::stamp::Stamp;

pub fn read_text(mut input: Input<'_>, builder: &mut Builder<'_>) -> Result<(), Refusal> {
    let (name, mut stamp, mut has_banner) = (input.name.clone(), None, false);
    let (mut object, mut header, mut key, mut seen, mut row) =
        ("", Vec::<String>::new(), None, Vec::new(), 0);
    let mut long_name = None::<String>;
    input.lines(|number, line, is_open| {
        let held = long_name.take();
        let cells = Vec::from_iter(held.as_deref().into_iter().chain(line.split_whitespace()));
        let device = cells.iter().position(|cell| cell.trim_end_matches(':') == "Device");
        if device.is_some() || cells.first() == Some(&"avg-cpu:") {
            object = if device.is_some() { "disk" } else { "cpu" };
            (header, key) = (
                cells
                    .iter()
                    .skip(usize::from(device.is_none()))
                    .map(|cell| (*cell).to_owned())
                    .collect(),
                device,
            );
            // A report ends when one of its tables comes again.
            if seen.is_empty() || seen.contains(&object) {
                (seen, row) = (Vec::new(), builder.row(stamp.take()));
            }
            seen.push(object);
        } else if cells.first() == Some(&"Linux") {
            has_banner = true;
        } else if let Some(own) = (cells.len() <= 4).then(|| Stamp::parse(line)).flatten() {
            stamp = Some(own);
        } else if cells.len() == header.len() && !cells.is_empty() {
            builder.put_line(object, &header, &cells, key, row);
        } else if let ([name], Some(0)) = (&cells[..], key) {
            // Old versions put a long name on a line of its own.
            long_name = Some((*name).to_owned());
        } else if cells.iter().skip(1).filter(|cell| crate::line::decimal(cell).is_some()).count()
            + 1
            == cells.len().max(3)
            && !header.is_empty()
        {
            if !is_open {
                return Err(Refusal::new(
                    "this line has other columns than its heading",
                    "mend or remove it",
                )
                .at(place(&name, number, line)));
            }
            builder
                .log
                .notes
                .push(format!("The log is cut off within line {number}, which is left out."));
        }
        Ok(true)
    })?;
    drop_first(builder, has_banner);
    Ok(())
}

/// The first report is the average since the machine started.
fn drop_first(builder: &mut Builder<'_>, starts_at_boot: bool) {
    if builder.rows > 1 && starts_at_boot {
        builder
            .log
            .counters
            .iter_mut()
            .for_each(|counter| counter.points.retain(|point| point.0 > 0));
        builder
            .log
            .notes
            .push("iostat's first report covers the time since boot, and is left out.".to_owned());
    } else if starts_at_boot {
        builder.log.notes.push("The log has only one report, which is the average since boot unless iostat ran with -y.".to_owned());
    }
}

pub fn read_json(input: Input<'_>, builder: &mut Builder<'_>) -> Result<(), Refusal> {
    let (name, mut input, mut text) = (input.name.clone(), input, String::new());
    input.read_to_string(&mut text).map_err(|error| unreadable(&name, error))?;
    let list = text.split_once("\"statistics\"").and_then(|(_, rest)| rest.split_once('['));
    let mut rest = list
        .ok_or_else(|| {
            Refusal::new(
                format!("{name} holds no statistics"),
                "record them with: iostat -dxt -o JSON 1",
            )
        })?
        .1;
    // Report by report, since an iostat that was killed never closes the document.
    while let Some(start) = Some(rest.trim_start_matches(|c: char| c.is_whitespace() || c == ','))
        .filter(|rest| rest.starts_with('{'))
    {
        let mut values = serde_json::Deserializer::from_str(start).into_iter::<Value>();
        let line = || text[..text.len() - start.len()].lines().count().max(1);
        match values.next() {
            Some(Ok(report)) => take(&report, builder),
            Some(Err(error)) if !error.is_eof() => {
                let number = line() + error.line().max(1) - 1;
                return Err(Refusal::new(
                    "this is not valid JSON",
                    "with a decimal comma, run iostat with LC_ALL=C",
                )
                .at(place(
                    &name,
                    number,
                    text.lines().nth(number - 1).unwrap_or_default(),
                )));
            }
            _ => {
                builder.log.notes.push(format!(
                    "The log is cut off within the report at line {}, which is left out.",
                    line()
                ));
                break;
            }
        }
        rest = &start[values.byte_offset()..];
    }
    drop_first(builder, true);
    Ok(())
}

fn take(report: &Value, builder: &mut Builder<'_>) {
    let row = builder.row(report["timestamp"].as_str().and_then(Stamp::parse));
    let disks = report["disk"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|disk| ("disk", disk["disk_device"].as_str().unwrap_or_default(), disk));
    for (object, instance, figures) in disks.chain([("cpu", "all", &report["avg-cpu"])]) {
        for (name, value) in figures.as_object().into_iter().flatten() {
            let counter = value.as_f64().and_then(|_| {
                builder.counter(
                    object,
                    instance,
                    &if object == "cpu" { format!("%{name}") } else { name.clone() },
                )
            });
            builder.put(counter, row, value.as_f64().filter(|value| (0.0..1e30).contains(value)));
        }
    }
}
