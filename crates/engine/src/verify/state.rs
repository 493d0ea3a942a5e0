//! A ledger on disk, away from the target, so that data can be checked after a reboot.
//!
//! A state file is a line of JSON, each block's generation in four little-endian bytes, and an
//! XXH3 checksum of both.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Ledger, Terms};

const FORMAT: &str = "iogauge-verify-state";
const CHECKPOINT: Duration = Duration::from_secs(2);

/// The heading of a state file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Saved {
    format: String,
    version: u32,
    /// The file or device; none for files that a manifest lists.
    pub target: Option<String>,
    pub terms: Terms,
    /// Every write had completed and been flushed. Otherwise the data may be newer.
    pub exact: bool,
}

/// The folder of state files, which are named by their data's salt.
#[derive(Debug, Clone)]
pub struct States(pub PathBuf);

fn damaged(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

fn read_heading(path: &Path) -> io::Result<(Saved, Vec<u8>, BufReader<File>)> {
    let (mut file, mut line) = (BufReader::new(File::open(path)?), Vec::new());
    file.by_ref().take(1 << 16).read_until(b'\n', &mut line)?;
    let saved: Saved =
        serde_json::from_slice(&line).map_err(|_| damaged("its heading is damaged"))?;
    if saved.format != FORMAT || saved.version != 1 {
        return Err(damaged("it is of another format, or a newer version"));
    }
    let region = saved.terms.region;
    let bytes = region
        .file_bytes
        .checked_mul(region.files.into())
        .filter(|bytes| *bytes > 0 && region.start_bytes.checked_add(*bytes).is_some());
    let is_sane = (512..=1 << 28).contains(&region.grain_bytes)
        && region.grain_bytes.is_multiple_of(512)
        && region.file_bytes.is_multiple_of(region.grain_bytes);
    if bytes
        .filter(|_| is_sane)
        .map(|bytes| line.len() as u64 + 4 * (bytes / region.grain_bytes) + 8)
        != Some(file.get_ref().metadata()?.len())
    {
        return Err(damaged("its length does not match its heading"));
    }
    Ok((saved, line, file))
}

impl States {
    pub fn path(&self, salt: u64) -> PathBuf {
        self.0.join(format!("{salt:016x}.state"))
    }

    pub fn save(
        &self,
        target: Option<&str>,
        terms: Terms,
        generations: &[u32],
        exact: bool,
    ) -> io::Result<()> {
        let saved = Saved {
            format: FORMAT.to_owned(),
            version: 1,
            target: target.map(Into::into),
            terms,
            exact,
        };
        let (path, mut checksum) = (self.path(terms.salt), Xxh3::new());
        let draft = path.with_extension("new");
        fs::create_dir_all(&self.0)?;
        let mut out = BufWriter::new(File::create(&draft)?);
        let heading = [serde_json::to_vec(&saved)?, b"\n".to_vec()].concat();
        let body = generations
            .chunks(1 << 14)
            .map(|chunk| chunk.iter().flat_map(|generation| generation.to_le_bytes()).collect());
        for bytes in std::iter::once(heading).chain(body) {
            checksum.update(&bytes);
            out.write_all(&bytes)?;
        }
        out.write_all(&checksum.digest().to_le_bytes())?;
        out.into_inner()?.sync_all()?;
        fs::rename(draft, path)?;
        // The old state must not come back after a power cut: it could call newer data foreign.
        File::open(&self.0).and_then(|folder| folder.sync_all())
    }

    pub fn load(&self, salt: u64) -> io::Result<Ledger> {
        let (saved, heading, mut file) = read_heading(&self.path(salt))?;
        let (mut rest, mut checksum) = (Vec::new(), Xxh3::new());
        file.read_to_end(&mut rest)?;
        let (body, sum) = rest.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
        [&heading, body].into_iter().for_each(|bytes| checksum.update(bytes));
        if checksum.digest() != u64::from_le_bytes(*sum) || saved.terms.salt != salt {
            return Err(damaged("its checksum is wrong"));
        }
        Ok(Ledger::new(
            saved.terms,
            body.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)),
            !saved.exact,
        ))
    }

    /// The headings of the states that were saved for a file or device.
    pub fn of_targets(&self) -> Vec<Saved> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let states =
            paths.filter(|path| path.extension().is_some_and(|extension| extension == "state"));
        let mut found: Vec<Saved> = states
            .filter_map(|path| Some(read_heading(&path).ok()?.0))
            .filter(|saved| saved.target.is_some())
            .collect();
        found.sort_by_key(|saved| saved.terms.region.start_bytes);
        found
    }

    pub fn forget(&self, salt: u64) {
        let _ = fs::remove_file(self.path(salt));
    }
}

/// Keeps a state file up with what is durable while a run writes.
#[derive(Debug)]
pub struct Keeper {
    stop: Sender<bool>,
    thread: JoinHandle<io::Result<()>>,
}

impl Keeper {
    /// With `write_through`, a completed write is durable without a flush.
    pub fn start(
        states: States,
        target: Option<String>,
        ledger: Arc<Ledger>,
        write_through: bool,
    ) -> io::Result<Keeper> {
        let mut durable = Durable::new(&ledger, write_through);
        let save = move |terms, generations: &[u32], exact| {
            states.save(target.as_deref(), terms, generations, exact)
        };
        save(ledger.terms, &durable.generations, false)?;
        let (stop, stopped) = channel();
        let keep = move || {
            let mut pause = CHECKPOINT;
            loop {
                let ended = match stopped.recv_timeout(pause) {
                    Ok(true) => return save(ledger.terms, &ledger.snapshot(), true),
                    Err(RecvTimeoutError::Timeout) => false,
                    _ => true,
                };
                let start = Instant::now();
                if durable.advance(&ledger) {
                    save(ledger.terms, &durable.generations, false)?;
                }
                if ended {
                    return Ok(());
                }
                // Saving a large ledger must not become the load.
                pause = CHECKPOINT.max(start.elapsed() * 50);
            }
        };
        Ok(Keeper {
            stop,
            thread: std::thread::Builder::new().name("iogauge-state".into()).spawn(keep)?,
        })
    }

    /// `exact` is for when every write has completed and been flushed.
    pub fn finish(self, exact: bool) -> io::Result<()> {
        let _ = self.stop.send(exact);
        self.thread.join().map_err(|_| io::Error::other("its thread ended early"))?
    }
}

/// The writes that are known to be durable, and those that the next flush will make so.
#[derive(Debug)]
struct Durable {
    generations: Vec<u32>,
    pending: Vec<u32>,
    /// For each file, the epoch of the flush that its pending part waits for.
    epochs: Vec<u64>,
    write_through: bool,
}

impl Durable {
    fn new(ledger: &Ledger, write_through: bool) -> Self {
        let (generations, epochs) =
            (ledger.snapshot(), vec![0; ledger.terms.region.files as usize]);
        Durable { pending: generations.clone(), generations, epochs, write_through }
    }

    /// Moves on in each file that has been flushed. Returns whether more is durable now.
    fn advance(&mut self, ledger: &Ledger) -> bool {
        let file_grains = self.generations.len() / self.epochs.len().max(1);
        let files =
            self.generations.chunks_mut(file_grains).zip(self.pending.chunks_mut(file_grains));
        let mut changed = false;
        for (file, ((durable, pending), epoch)) in files.zip(&mut self.epochs).enumerate() {
            if !(self.write_through || durable == pending || ledger.is_flushed(file, *epoch)) {
                continue;
            }
            for (at, (durable, pending)) in durable.iter_mut().zip(pending).enumerate() {
                let latest = ledger.generation((file * file_grains + at) as u64);
                let flushed = if self.write_through { latest } else { *pending };
                changed |= std::mem::replace(durable, flushed) != flushed;
                *pending = latest;
            }
            *epoch = ledger.next_epoch();
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use iogauge_core::workload::OpKind;

    use super::*;
    use crate::backend::Op;
    use crate::layout::Region;

    const TERMS: Terms = Terms {
        salt: 9,
        compress: 1.0,
        region: Region { files: 2, start_bytes: 0, file_bytes: 1024, grain_bytes: 512 },
    };

    #[test]
    fn only_a_flush_that_began_after_a_write_makes_it_durable() {
        let ledger = Ledger::new(TERMS, std::iter::empty(), false);
        let mut durable = Durable::new(&ledger, false);
        let flush = |file| Op { grain: ledger.epoch(), ..Op::flush(file) };
        let early = flush(1);
        for grain in [0, 3] {
            let write = Op { kind: OpKind::Write, grain, grains: 1, ..Op::flush(0) };
            assert!(ledger.reserve(&write) && !ledger.reserve(&write));
            ledger.completed(&write, &[]);
        }
        assert!(!durable.advance(&ledger));
        let slow = flush(0);
        assert!(!durable.advance(&ledger));
        [early, slow].iter().for_each(|op| ledger.completed(op, &[]));
        assert!(durable.advance(&ledger));
        assert_eq!(durable.generations, [1, 0, 0, 0]);
    }

    #[test]
    fn a_state_file_is_read_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let states = States(folder.path().to_owned());
        states.save(Some("/dev/x"), TERMS, &[1, 0, 7, 2], false).unwrap();
        let (ledger, saved) = (states.load(9).unwrap(), fs::read(states.path(9)).unwrap());
        assert_eq!((ledger.snapshot(), ledger.after_crash), (vec![1, 0, 7, 2], true));
        for at in 0..saved.len() {
            let flipped = [&saved[..at], &[saved[at] ^ 1], &saved[at + 1..]].concat();
            for bytes in [&flipped[..], &saved[..at]] {
                fs::write(states.path(9), bytes).unwrap();
                assert!(states.load(9).is_err());
            }
        }
    }
}
