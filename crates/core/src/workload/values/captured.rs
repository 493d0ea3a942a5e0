//! The value of `captured`.

use crate::Refusal;
use crate::schema::v1::Captured;
use crate::text::with_suggestion;
use crate::units::{exact_bytes, parse_bytes, parse_seconds};

const WORDS: [&str; 7] =
    ["trace", "averages:TIME", "too-short", "saturated", "condensed", "partial", "data:SIZE"];

/// `trace` or `averages:60s`, and any of `too-short`, `saturated`, `condensed`, `partial` and
/// `data:20GiB`.
pub fn captured(text: &str) -> Result<Captured, Refusal> {
    let mut captured = Captured::default();
    for word in text.to_lowercase().split(',').map(str::trim) {
        if let Some(size) = word.strip_prefix("data:") {
            captured.data_bytes = Some(parse_bytes(size)?);
            continue;
        }
        match (word, word.strip_prefix("averages:")) {
            (_, Some(time)) => captured.resolution_s = Some(parse_seconds(time)?),
            ("trace", _) => {}
            ("too-short", _) => captured.is_too_short = true,
            ("saturated", _) => captured.is_saturated = true,
            ("condensed", _) => captured.is_condensed = true,
            ("partial", _) => captured.is_partial = true,
            _ => {
                let advice = format!("Its words are {}", WORDS.join(", "));
                let cause = format!("`{word}` is not a word of `captured`");
                return Err(Refusal::new(cause, with_suggestion(word, WORDS, &advice)));
            }
        }
    }
    Ok(captured)
}

/// The reverse of [`captured`].
pub fn captured_text(captured: &Captured) -> String {
    let mut text = match captured.resolution_s {
        Some(resolution_s) => format!("averages:{resolution_s}s"),
        None => "trace".to_owned(),
    };
    for (is_set, word) in [
        (captured.is_too_short, ",too-short"),
        (captured.is_saturated, ",saturated"),
        (captured.is_condensed, ",condensed"),
        (captured.is_partial, ",partial"),
    ] {
        if is_set {
            text += word;
        }
    }
    if let Some(bytes) = captured.data_bytes {
        text += &format!(",data:{}", exact_bytes(bytes));
    }
    text
}
