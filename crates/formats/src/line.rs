//! A line that knows where it is from, and the numbers in it.

use std::rc::Rc;

use iogauge_core::{Place, Refusal};

use crate::pattern;

#[derive(Debug, Clone)]
pub struct Line {
    pub file: Rc<str>,
    pub number: usize,
    pub text: Rc<str>,
}

impl Line {
    /// The lines that hold anything, trimmed.
    pub fn all(file: &str, text: &str) -> Vec<Line> {
        let file = Rc::<str>::from(file);
        let lines = (1..).zip(
            text.lines()
                .map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')),
        );
        lines
            .filter(|(_, text)| !text.is_empty())
            .map(|(number, text)| Line { file: file.clone(), number, text: text.into() })
            .collect()
    }

    pub fn place(&self) -> Place {
        crate::input::place(&self.file, self.number, &self.text)
    }

    pub fn refuse(&self, cause: impl Into<String>, fix: impl Into<String>) -> Refusal {
        Refusal::new(cause, fix).at(self.place())
    }

    /// For a value that cannot be read. `example` is one that can.
    pub fn bad_value(&self, what: &str, value: &str, example: &str) -> Refusal {
        let value = String::from_iter(value.chars().take(80));
        match is_placeholder(&value) {
            true => self.refuse(
                format!(
                    "`{value}` is a template's placeholder for {what}, and was never filled in"
                ),
                format!("replace it with a value such as {example}"),
            ),
            false => self.refuse(
                format!("`{value}` is not a valid {what}"),
                format!("write it like {example}"),
            ),
        }
    }

    pub fn cut_off(&self, within: &str) -> Refusal {
        self.refuse(
            format!("the file is cut off: it ends within {within}"),
            "copy the whole file again",
        )
    }
}

pub fn is_placeholder(value: &str) -> bool {
    pattern!(r"<[\w -]+>|\[\*|\{\{|\$[@\w{(]|%\w+%|@\w+@|^TBD$").is_match(value)
}

/// A finite number that is not negative, from a program that marks no thousands. A comma marks decimals.
pub fn decimal(text: &str) -> Option<f64> {
    let text = text.trim();
    let number: f64 = text.parse().or_else(|_| text.replace(',', ".").parse()).ok()?;
    (0.0..1e30).contains(&number).then_some(number.abs())
}

/// The same from a program that may mark thousands with commas.
pub fn grouped_decimal(text: &str) -> Option<f64> {
    match pattern!(r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").is_match(text.trim()) {
        true => decimal(&text.replace(',', "")),
        false => decimal(text),
    }
}
