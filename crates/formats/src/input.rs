//! A text file of any encoding and length, as a stream of UTF-8 with `\n` line ends.

use std::io::{self, Read};

use encoding_rs::{Decoder, UTF_8};
use iogauge_core::text::encoding_of;
use iogauge_core::{Place, Refusal};

const CHUNK_BYTES: u64 = 1 << 19;
const MAX_LINE_BYTES: usize = 16 << 20;

pub struct Input<'a> {
    /// What messages call the file.
    pub name: String,
    source: Box<dyn Read + 'a>,
    raw: Vec<u8>,
    /// None as long as everything has been ASCII, which says nothing about the rest.
    decoder: Option<Decoder>,
    text: String,
    /// How much of `text` has been handed out.
    used: usize,
    open_line_bytes: usize,
    after_return: bool,
    ended: bool,
}

impl std::fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

pub(crate) fn place(name: &str, line: usize, text: &str) -> Place {
    Place::File {
        name: name.to_owned(),
        line,
        column: 1,
        excerpt: text.chars().take(160).collect(),
    }
}

pub(crate) fn unreadable(name: &str, error: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        format!("cannot read {name}: {error}"),
        "check that this is the right file, and that you may read it",
    )
}

impl<'a> Input<'a> {
    pub fn new(name: impl Into<String>, source: impl Read + 'a) -> Result<Self, Refusal> {
        let mut input = Input {
            name: name.into(),
            source: Box::new(source),
            raw: Vec::new(),
            decoder: None,
            text: String::new(),
            used: 0,
            open_line_bytes: 0,
            after_return: false,
            ended: false,
        };
        input.refill().map_err(|error| unreadable(&input.name, error))?;
        Ok(input)
    }

    /// The start of what is left, to tell the format by.
    pub fn head(&self) -> &str {
        self.text.get(self.used..).unwrap_or_default()
    }

    /// Hands each line to `take` with its number, until that returns false. The flag tells a last
    /// line that has no end.
    pub(crate) fn lines(
        &mut self,
        mut take: impl FnMut(usize, &str, bool) -> Result<bool, Refusal>,
    ) -> Result<(), Refusal> {
        let mut number = 0;
        loop {
            let head = self.head();
            let mut from = 0;
            for end in memchr::memchr_iter(b'\n', head.as_bytes()) {
                number += 1;
                if !take(number, &head[from..end], false)? {
                    return Ok(());
                }
                from = end + 1;
            }
            if self.ended {
                return if from < head.len() {
                    take(number + 1, &head[from..], true).map(drop)
                } else {
                    Ok(())
                };
            }
            self.used += from;
            self.refill().map_err(|error| unreadable(&self.name, error))?;
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let done = (0..=self.used).rfind(|&at| self.text.is_char_boundary(at)).unwrap_or(0);
        self.text.drain(..done);
        self.used -= done;
        self.raw.clear();
        self.ended = (self.source.by_ref().take(CHUNK_BYTES).read_to_end(&mut self.raw)? as u64)
            < CHUNK_BYTES;
        let encoding = self.decoder.is_none().then(|| encoding_of(&self.raw));
        if let Some(encoding) =
            encoding.filter(|encoding| *encoding != UTF_8 || !self.raw.is_ascii())
        {
            self.decoder = Some(encoding.new_decoder_with_bom_removal());
        }
        let mut fresh = String::with_capacity(3 * self.raw.len() + 16);
        let mut plain = UTF_8.new_decoder_without_bom_handling();
        let _ = self
            .decoder
            .as_mut()
            .unwrap_or(&mut plain)
            .decode_to_string(&self.raw, &mut fresh, self.ended);
        self.append(&fresh)
    }

    fn append(&mut self, fresh: &str) -> io::Result<()> {
        let (start, mut from) =
            (self.text.len(), usize::from(self.after_return && fresh.starts_with('\n')));
        for at in memchr::memchr_iter(b'\r', fresh.as_bytes()) {
            self.text.push_str(&fresh[from..at]);
            self.text.push('\n');
            from = at + 1 + usize::from(fresh[at + 1..].starts_with('\n'));
        }
        self.text.push_str(&fresh[from..]);
        self.after_return = fresh.ends_with('\r');
        let added = &self.text.as_bytes()[start..];
        if self.open_line_bytes + memchr::memchr(b'\n', added).unwrap_or(added.len())
            > MAX_LINE_BYTES
        {
            return Err(io::Error::other("a line is past the limit of 16 MiB"));
        }
        self.open_line_bytes = memchr::memrchr(b'\n', added)
            .map_or(self.open_line_bytes + added.len(), |at| added.len() - at - 1);
        Ok(())
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.used == self.text.len() && !self.ended {
            self.refill()?;
        }
        let count = (&self.text.as_bytes()[self.used..]).read(buffer)?;
        self.used += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl Read) -> io::Result<String> {
        io::read_to_string(Input::new("test", bytes).unwrap())
    }

    #[test]
    fn a_character_or_a_line_end_may_straddle_two_chunks() {
        for lead in CHUNK_BYTES as usize - 4..CHUNK_BYTES as usize + 2 {
            let text = format!("{}é\r\nb\rc", "a".repeat(lead));
            let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [text.as_bytes(), &wide] {
                assert!(read(bytes).unwrap() == format!("{}é\nb\nc", "a".repeat(lead)));
            }
        }
    }

    #[test]
    fn a_code_page_is_recognised() {
        let text = "Физический диск: обращений чтения с диска в секунду";
        assert_eq!(read(&*encoding_rs::WINDOWS_1251.encode(text).0).unwrap(), text);
    }

    #[test]
    fn an_endless_line_is_refused() {
        assert!(read(io::repeat(b'x')).unwrap_err().to_string().contains("16 MiB"));
    }
}
