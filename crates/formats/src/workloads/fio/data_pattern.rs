//! Reads the values of `buffer_pattern` and `verify_pattern`. A value is any number of parts without
//! separators: `0xdead`, `-12`, `"text"`, `'file'` and `%o`.

use iogauge_core::Refusal;
use iogauge_core::workload::DataPattern;

use super::values::JobValues;
use crate::pattern::pattern;
use crate::workloads::notes::ImportNotes;

const EXAMPLE: &str = "0xdeadbeef, \"text\" or 'file'";

#[derive(Debug)]
enum Part {
    Bytes(Vec<u8>),
    File(String),
    /// The offset of each block.
    Offset,
}

/// Returns `None` if the job has no such option, or if it has been listed as unmapped.
pub fn read(
    values: JobValues<'_>,
    key: &str,
    notes: &mut ImportNotes,
) -> Result<Option<DataPattern>, Refusal> {
    let parts = values.read(key, EXAMPLE, parse_parts)?.unwrap_or_default();
    if parts.is_empty() {
        return Ok(None);
    }
    match join(parts, values, key, notes) {
        Ok(pattern) => Ok(Some(pattern)),
        Err(reason) => {
            values.job.report_unmapped(key, &reason, notes);
            Ok(None)
        }
    }
}

/// The error says why iogauge cannot write the pattern.
fn join(
    parts: Vec<Part>,
    values: JobValues<'_>,
    key: &str,
    notes: &mut ImportNotes,
) -> Result<DataPattern, String> {
    const MAX_FILES: usize = 8;
    if parts.iter().filter(|part| matches!(part, Part::File(_))).count() > MAX_FILES {
        return Err(format!("iogauge takes a pattern from at most {MAX_FILES} files"));
    }
    let mut bytes = Vec::new();
    for part in parts {
        match part {
            Part::Bytes(more_bytes) => bytes.extend(more_bytes),
            Part::File(name) => {
                let file = values
                    .environment
                    .include(values.job.file_name_of(key), &name)
                    .map_err(|error| {
                        format!("cannot read {name} in the folder of the job file: {error}")
                    })?;
                notes.add_note(format!(
                    "The data pattern has the contents of {}, and the result records them.",
                    file.name
                ));
                bytes.extend(file.contents);
            }
            Part::Offset => {
                return Err("iogauge's patterns have no `%o`; its own `verify` writes the offset \
                            into each sector"
                    .to_owned());
            }
        }
    }
    DataPattern::new(&bytes).ok_or_else(|| "iogauge takes a pattern of 1 byte to 64 KiB".to_owned())
}

fn parse_parts(mut text: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        let part;
        (part, text) = if let Some(rest) = text.strip_prefix('"') {
            let (characters, rest) = rest.split_once('"')?;
            (Part::Bytes(characters.into()), rest)
        } else if let Some(rest) = text.strip_prefix('\'') {
            let (name, rest) = rest.split_once('\'')?;
            (Part::File(name.to_owned()), rest)
        } else if let Some(rest) = text.strip_prefix("%o") {
            (Part::Offset, rest)
        } else {
            let mut number = pattern!(r"^(0[xX][0-9a-fA-F]+|[-+]?\d+)").find(text)?.as_str();
            // The last 0 may start the next number, as in `-120xff`.
            if text[number.len()..].starts_with(['x', 'X']) {
                number = number.strip_suffix('0')?;
            }
            (Part::Bytes(bytes_of_number(number)?), &text[number.len()..])
        };
        parts.push(part);
    }
    Some(parts)
}

/// Hexadecimal digits stay in their order. A decimal number has its lowest byte first, and ends
/// with its highest byte that is not zero.
fn bytes_of_number(number: &str) -> Option<Vec<u8>> {
    if let Some(digits) = number.strip_prefix("0x").or(number.strip_prefix("0X")) {
        let pairs = digits.as_bytes().rchunks(2).rev();
        return pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect();
    }
    let bytes = number.parse::<i32>().ok()?.to_le_bytes();
    let last_index = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
    Some(bytes[..=last_index].to_vec())
}
