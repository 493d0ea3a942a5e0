//! Divides a text into its words and the commands that stand in backticks.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Span<'a> {
    Text(&'a str),
    Code(&'a str),
}

/// If a user's text has brought in a backtick that pairs with none, the whole text is plain text.
pub fn spans(text: &str) -> Vec<Span<'_>> {
    if !text.matches('`').count().is_multiple_of(2) || text.contains("``") {
        return vec![Span::Text(text)];
    }
    let span_at = |(index, text)| if index % 2 == 0 { Span::Text(text) } else { Span::Code(text) };
    text.split('`').enumerate().map(span_at).collect()
}
