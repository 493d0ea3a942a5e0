//! Lines of JSON in both directions, with a pulse. Threads do the waiting, so a cut link blocks nobody.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

const PULSE: Duration = Duration::from_secs(1);
/// After this long without a word, the other side counts as lost.
pub const PATIENCE: Duration = Duration::from_secs(6);
const MOST_LINE_BYTES: u64 = 256 << 20;

/// Signs the lines of one direction with their number, so that none can be forged, dropped or replayed.
#[derive(Debug)]
pub struct Seal(hmac::Key, u64);

impl Seal {
    pub fn new(secret: &str, context: &str) -> Seal {
        let derived =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), context.as_bytes());
        Seal(hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref()), 0)
    }

    fn next(&mut self, line: &str) -> String {
        let mut signing = hmac::Context::with_key(&self.0);
        self.1 += 1;
        signing.update(&self.1.to_le_bytes());
        signing.update(line.as_bytes());
        crate::hex(signing.sign().as_ref())
    }
}

pub struct Incoming(pub Box<dyn BufRead + Send>, pub Option<Seal>);

pub struct Outgoing(pub Box<dyn Write + Send>, pub Option<Seal>);

impl Incoming {
    pub fn line(&mut self, most_bytes: u64) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.0.by_ref().take(most_bytes).read_until(b'\n', &mut bytes)?;
        let line =
            String::from_utf8_lossy(bytes.strip_suffix(b"\n").ok_or(io::ErrorKind::UnexpectedEof)?)
                .into_owned();
        let Some(seal) = &mut self.1 else { return Ok(line) };
        let (tag, line) = line.split_once(' ').unwrap_or_default();
        // One wrong tag ends the link, so the time that comparing takes tells a stranger nothing of use.
        if tag == seal.next(line) {
            Ok(line.to_owned())
        } else {
            Err(io::Error::other("it does not know the secret"))
        }
    }

    /// Hands over each message, `None` for a pulse, and at last what ended the link.
    pub fn listen<T: DeserializeOwned>(
        mut self,
        mut take: impl FnMut(io::Result<Option<T>>) + Send + 'static,
    ) -> io::Result<()> {
        let work = move || loop {
            let message =
                self.line(MOST_LINE_BYTES).and_then(|line| Ok(serde_json::from_str(&line)?));
            let is_last = message.is_err();
            take(message);
            if is_last {
                return;
            }
        };
        std::thread::Builder::new().name("iogauge-in".into()).spawn(work).map(drop)
    }
}

impl Outgoing {
    pub fn line(&mut self, line: &str) -> io::Result<()> {
        let tag = self.1.as_mut().map(|seal| seal.next(line) + " ").unwrap_or_default();
        self.0.write_all(format!("{tag}{line}\n").as_bytes()).and_then(|()| self.0.flush())
    }

    /// The link closes once every `Post` is dropped and all is written.
    pub fn open(mut self) -> io::Result<(Post, std::thread::JoinHandle<()>)> {
        let (post, waiting) = channel::<String>();
        let next = move || match waiting.recv_timeout(PULSE) {
            Err(RecvTimeoutError::Timeout) => Some("null".to_owned()),
            other => other.ok(),
        };
        let work = move || _ = std::iter::from_fn(next).try_for_each(|line| self.line(&line));
        Ok((Post(post), std::thread::Builder::new().name("iogauge-out".into()).spawn(work)?))
    }
}

#[derive(Debug, Clone)]
pub struct Post(Sender<String>);

impl Post {
    /// A link that has ended shows on its incoming side.
    pub fn send(&self, message: &impl Serialize) {
        let _ = serde_json::to_string(message).map(|line| self.0.send(line));
    }
}

#[test]
fn a_line_is_taken_only_once_in_its_place_and_under_its_secret() {
    let mut seal = Seal::new("secret", "up");
    let [first, second] = ["1", "2"].map(|line| format!("{} {line}\n", seal.next(line)));
    let read = |text: String, secret: &str| {
        let mut incoming = Incoming(Box::new(io::Cursor::new(text)), Some(Seal::new(secret, "up")));
        std::iter::from_fn(|| incoming.line(999).ok()).collect::<String>()
    };
    assert_eq!(
        [
            read(first.clone() + &second, "secret"),
            read(first.repeat(2), "secret"),
            read(second, "secret"),
            read(first, "guess")
        ],
        ["12", "1", "", ""]
    );
}
