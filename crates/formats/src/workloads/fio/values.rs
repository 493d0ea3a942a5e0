//! fio's numbers: its units, and its arithmetic.

const MAX_NESTING: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// With the `kb_base`. Under 1024, `k` and `kb` are 1024, and `kib` is 1000.
    Bytes(f64),
    /// In seconds, with the length of a bare number.
    Time(f64),
}

impl Scale {
    fn of(self, unit: &str) -> Option<f64> {
        match (self, unit) {
            (Scale::Bytes(_), "" | "b") => Some(1.0),
            (Scale::Bytes(base), _) => "kmgtp".chars().zip(1..).find_map(|(prefix, power)| {
                match unit.strip_prefix(prefix)? {
                    "" | "b" | "i" => Some(base.powi(power)),
                    "ib" => Some((2024.0 - base).powi(power)),
                    _ => None,
                }
            }),
            (Scale::Time(bare_s), "") => Some(bare_s),
            (_, "us" | "usec") => Some(1e-6),
            (_, "ms" | "msec") => Some(1e-3),
            (_, "s" | "sec") => Some(1.0),
            (_, "m") => Some(60.0),
            (_, "h") => Some(3600.0),
            (_, "d") => Some(86_400.0),
            _ => None,
        }
    }
}

/// A number with a unit, or an expression.
pub fn number(text: &str, scale: Scale) -> Option<f64> {
    let text = text.to_lowercase().replace(' ', "");
    let value = match scale {
        // Within parentheses a bare time is in microseconds, and a factor is just that.
        Scale::Time(_) if text.starts_with('(') => {
            Expression { rest: &text, scale, unit: 1e-6 }.whole()?
        }
        Scale::Time(bare_s) => Expression { rest: &text, scale, unit: bare_s }.whole()?,
        Scale::Bytes(_) => Expression { rest: &text, scale, unit: 1.0 }.whole()?.floor(),
    };
    (0.0..1e18).contains(&value).then_some(value.abs())
}

/// Works in the unit of a bare number.
struct Expression<'a> {
    rest: &'a str,
    scale: Scale,
    unit: f64,
}

impl Expression<'_> {
    fn whole(mut self) -> Option<f64> {
        self.sum(0)
            .filter(|_| self.rest.is_empty())
            .map(|value| (value * self.unit * 1e9).round() / 1e9)
    }

    fn take(&mut self, signs: &[char]) -> Option<char> {
        let sign = self.rest.chars().next().filter(|c| signs.contains(c))?;
        self.rest = &self.rest[1..];
        Some(sign)
    }

    fn sum(&mut self, depth: u32) -> Option<f64> {
        let mut value = self.product(depth)?;
        while let Some(sign) = self.take(&['+', '-']) {
            value += if sign == '+' { 1.0 } else { -1.0 } * self.product(depth)?;
        }
        Some(value)
    }

    fn product(&mut self, depth: u32) -> Option<f64> {
        let mut value = self.power(depth)?;
        while let Some(sign) = self.take(&['*', '/', '%']) {
            let other = self.power(depth)?;
            value = match sign {
                '*' => value * other,
                '/' => value / other,
                _ => value % other,
            };
        }
        Some(value)
    }

    fn power(&mut self, depth: u32) -> Option<f64> {
        let base = match self.take(&['(']) {
            _ if depth >= MAX_NESTING => None,
            Some(_) => self.sum(depth + 1).filter(|_| self.take(&[')']).is_some()),
            None => self.literal(),
        }?;
        self.take(&['^']).map_or(Some(base), |_| Some(base.powf(self.power(depth + 1)?)))
    }

    fn literal(&mut self) -> Option<f64> {
        let end = self
            .rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '.')
            .unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        if let Some(digits) = word.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().map(|number| number as f64);
        }
        let (digits, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
        let factor = if unit.is_empty() { 1.0 } else { self.scale.of(unit)? / self.unit };
        // fio would stop at the point of 1.5g and read 1 byte, which nobody means.
        Some(
            digits.parse::<f64>().ok().filter(|_| unit.is_empty() || !digits.contains('.'))?
                * factor,
        )
    }
}

/// Reads `4k/50:8k/:16k/`: values, and shares of which those left out split the rest.
pub fn split(text: &str, value: impl Fn(&str) -> Option<f64>) -> Option<Vec<(f64, f64)>> {
    let entry = |entry: &str| {
        let (first, share) = entry.split_once('/').unwrap_or((entry, ""));
        Some((
            value(first)?,
            if share.trim().is_empty() { 0.0 } else { crate::line::decimal(share)? },
        ))
    };
    let entries: Vec<(f64, f64)> =
        text.split(':').filter(|entry| !entry.is_empty()).map(entry).collect::<Option<_>>()?;
    let (given, missing) = (
        entries.iter().map(|entry| entry.1).sum::<f64>(),
        entries.iter().filter(|entry| entry.1 == 0.0).count(),
    );
    let each = (100.0 - given) / missing.max(1) as f64;
    (each >= 0.0 && !entries.is_empty()).then(|| {
        entries
            .into_iter()
            .map(|(value, share)| (value, if share > 0.0 { share } else { each }))
            .collect()
    })
}

#[test]
fn units_and_arithmetic_are_fios() {
    let (usual, si) = (Scale::Bytes(1024.0), Scale::Bytes(1000.0));
    for (text, scale, value) in [
        ("4GiB", usual, Some(4e9)),
        ("4GB", usual, Some(4294967296.0)),
        ("4KiB", si, Some(4096.0)),
        ("4k", si, Some(4000.0)),
        ("0x1000", usual, Some(4096.0)),
        ("(2^3+1)*4k", usual, Some(36864.0)),
        ("3*2", usual, Some(6.0)),
        ("1.5g", usual, None),
        ("(1/0)", usual, None),
        ("5m", Scale::Time(1.0), Some(300.0)),
        ("(2s*3)", Scale::Time(1.0), Some(6.0)),
        ("(500000)", Scale::Time(1.0), Some(0.5)),
        ("250", Scale::Time(1e-6), Some(0.00025)),
    ] {
        assert_eq!(number(text, scale), value, "{text}");
    }
    assert_eq!(number(&"(".repeat(100_000), usual), None);
}
