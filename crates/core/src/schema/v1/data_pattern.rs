//! The bytes that a stream writes again and again, in place of random data.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Refusal;

/// It is never empty. In the JSON it is `0x` and two hexadecimal digits for each byte.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct DataPattern(Arc<[u8]>);

impl DataPattern {
    /// Each result holds the whole pattern, so it cannot be very long.
    pub const MAX_BYTES: usize = 64 << 10;

    /// Returns `None` if there are no bytes, or too many.
    pub fn new(bytes: &[u8]) -> Option<DataPattern> {
        (1..=DataPattern::MAX_BYTES).contains(&bytes.len()).then(|| DataPattern(bytes.into()))
    }

    pub fn zeros() -> DataPattern {
        DataPattern([0].into())
    }

    /// Reads `zeros`, `0xdeadbeef` or `text:abc`.
    pub fn parse(text: &str) -> Result<DataPattern, Refusal> {
        if text.trim().eq_ignore_ascii_case("zeros") {
            return Ok(DataPattern::zeros());
        }
        let bytes = match text.strip_prefix("text:") {
            Some(characters) => Some(characters.as_bytes().to_vec()),
            None => bytes_of_hex(text.trim()),
        };
        let Some(bytes) = bytes.filter(|bytes| !bytes.is_empty()) else {
            return Err(Refusal::new(
                "this is not a data pattern",
                "write \"zeros\", \"text:abc\", or two hexadecimal digits for each byte, as in \
                 \"0xdeadbeef\"; in a file, the quotes are needed",
            ));
        };
        DataPattern::new(&bytes).ok_or_else(|| {
            Refusal::new("the data pattern is over the limit of 64 KiB", "use a shorter pattern")
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_zeros(&self) -> bool {
        self.0.iter().all(|&byte| byte == 0)
    }
}

fn bytes_of_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"))?;
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else { return None };
    let value_of = |digit: u8| char::from(digit).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((value_of(high)? * 16 + value_of(low)?) as u8)).collect()
}

impl fmt::Display for DataPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0x")?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl From<DataPattern> for String {
    fn from(pattern: DataPattern) -> String {
        pattern.to_string()
    }
}

impl TryFrom<String> for DataPattern {
    type Error = String;

    fn try_from(text: String) -> Result<DataPattern, String> {
        DataPattern::parse(&text).map_err(|refusal| refusal.cause)
    }
}
