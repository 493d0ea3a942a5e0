//! strace's output, with or without `-f`, `-t`, `-T` and `-y`.

use std::collections::HashMap;

use iogauge_core::Refusal;
use iogauge_core::observe::Io;
use iogauge_core::workload::OpKind;

use super::{DayClock, Summary, Taker, scaled};
use crate::Input;

const MOST_KEPT: usize = 1 << 16;

#[derive(Debug, Clone, Copy, Default)]
struct Handle {
    space: u64,
    position: Option<u64>,
    is_direct: bool,
    is_durable: bool,
}

/// The trace does not show which threads share their descriptors, so all are taken to.
#[derive(Debug, Default)]
struct Process {
    handles: HashMap<u32, Handle>,
    /// By thread: the first half of a call, and its time.
    unfinished: HashMap<u32, (String, Option<u64>)>,
    clock: DayClock,
    /// With `-r`, each time is since the last.
    elapsed_ns: u64,
}

pub fn read(
    mut input: Input<'_>,
    summary: &mut Summary,
    take: &mut Taker<'_>,
) -> Result<(), Refusal> {
    let mut process = Process::default();
    input.lines(|_, line, _| Ok(process.line(line, summary).is_none_or(|io| take(0, io))))?;
    summary.note("strace slows what it traces, so the true rate is higher. Plain reads and writes count only on descriptors that are known to be files; strace -y shows them all.");
    Ok(())
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim_start().split_once(' ').unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn is_stored(path: &str) -> bool {
    let is_disk = [
        "/dev/sd",
        "/dev/vd",
        "/dev/xvd",
        "/dev/nvme",
        "/dev/mapper/",
        "/dev/loop",
        "/dev/md",
        "/dev/dm-",
    ]
    .iter()
    .any(|start| path.starts_with(start));
    is_disk
        || !(["/dev/", "/proc/", "/sys/"].iter().any(|start| path.starts_with(start))
            || path.contains(":["))
}

impl Process {
    fn line(&mut self, line: &str, summary: &mut Summary) -> Option<Io> {
        let (word, rest) = first_word(line.strip_prefix("[pid").unwrap_or(line));
        let (thread, line) = word
            .trim_end_matches(']')
            .parse()
            .map_or((0, line.trim_start()), |thread| (thread, rest));
        let (word, rest) = first_word(line);
        let at_ns = match word.starts_with(|c: char| c.is_ascii_digit()) {
            false => None,
            true if word.contains(':') => {
                self.clock.read(word).inspect(|_| summary.is_time_of_day = true)
            }
            true if word.find('.') >= Some(9) => scaled(word, 9),
            true => scaled(word, 9)
                .map(|ns| self.elapsed_ns.saturating_add(ns))
                .inspect(|ns| self.elapsed_ns = *ns),
        };
        let call = if at_ns.is_some() { rest } else { line }.trim_end();
        if let Some(start) = call
            .strip_suffix("<unfinished ...>")
            .filter(|start| self.unfinished.len() < MOST_KEPT && start.len() < 8192)
        {
            self.unfinished.insert(thread, (start.to_owned(), at_ns));
            return None;
        }
        match call.strip_prefix("<... ").and_then(|call| call.split_once("resumed>")) {
            Some((_, end)) => self
                .unfinished
                .remove(&thread)
                .and_then(|(start, at_ns)| self.call(&(start + end), at_ns, summary)),
            None => self.call(call, at_ns, summary),
        }
    }

    fn call(&mut self, text: &str, at_ns: Option<u64>, summary: &mut Summary) -> Option<Io> {
        let (name, rest) = text.split_once('(')?;
        let equals = memchr::memrchr_iter(b'=', rest.as_bytes())
            .find(|&at| rest[..at].trim_end().ends_with(')'))?;
        let (arguments, (returned, after)) =
            (rest[..equals].trim_end().strip_suffix(')')?, first_word(&rest[equals + 1..]));
        let number = |text: &str| {
            text.trim().split('<').next()?.trim_matches(['[', ']']).parse::<u64>().ok()
        };
        let (result, first) = (number(returned)?, arguments.split(", ").next()?);
        let (kind, offset) = match name {
            "read" | "readv" => (OpKind::Read, None),
            "write" | "writev" => (OpKind::Write, None),
            "pread" | "pread64" | "preadv" => (OpKind::Read, number(arguments.rsplit(',').next()?)),
            "pwrite" | "pwrite64" | "pwritev" => {
                (OpKind::Write, number(arguments.rsplit(',').next()?))
            }
            "preadv2" | "pwritev2" => (
                if name == "preadv2" { OpKind::Read } else { OpKind::Write },
                number(arguments.rsplit(',').nth(1)?),
            ),
            "fsync" | "fdatasync" => (OpKind::Flush, None),
            "open" | "openat" | "creat" | "open64" => {
                return self.open(arguments, result as u32, summary).and(None);
            }
            "close" => return self.handles.remove(&(number(first)? as u32)).and(None),
            "dup" | "dup2" | "dup3" => {
                let copy = self.handles.get(&(number(first)? as u32)).copied();
                self.handles.remove(&(result as u32));
                self.handles.extend(
                    copy.filter(|_| self.handles.len() < MOST_KEPT)
                        .map(|copy| (result as u32, copy)),
                );
                return None;
            }
            "lseek" | "_llseek" => {
                self.handles.get_mut(&(number(first)? as u32))?.position = if name == "lseek" {
                    Some(result)
                } else {
                    number(arguments.split(',').nth(2)?)
                };
                return None;
            }
            "io_submit" | "io_uring_enter" => {
                summary.note("The process uses AIO or io_uring, whose operations are not read from strace. Use `capture --pid`.");
                return None;
            }
            _ => return None,
        };
        let handle = self.handle(first, offset.is_some() || kind == OpKind::Flush, summary)?;
        let place = offset.or(handle.position);
        handle.position = if offset.is_none() {
            place.map(|at| at.saturating_add(result))
        } else {
            handle.position
        };
        let latency_ns =
            after.strip_suffix('>').and_then(|time| scaled(time.rsplit('<').next()?, 9));
        Some(Io {
            space: handle.space,
            latency_ns,
            buffered: !handle.is_direct,
            durable: handle.is_durable,
            ..Io::new(kind, at_ns, place, result.min(u32::MAX.into()))
        })
    }

    fn open(&mut self, arguments: &str, descriptor: u32, summary: &mut Summary) -> Option<Handle> {
        self.handles.remove(&descriptor);
        let (path, flags) = arguments
            .split_once('"')?
            .1
            .rsplit_once('"')
            .filter(|(path, _)| is_stored(path) && self.handles.len() < MOST_KEPT)?;
        let has = |flag: &str| flags.split(['|', ',', ' ']).any(|own| own == flag);
        let handle = Handle {
            space: summary.space(path),
            position: Some(0),
            is_direct: has("O_DIRECT"),
            is_durable: has("O_SYNC") || has("O_DSYNC"),
        };
        self.handles.insert(descriptor, handle)
    }

    /// `argument` is `7`, or `7</path>`.
    fn handle(
        &mut self,
        argument: &str,
        must_be_file: bool,
        summary: &mut Summary,
    ) -> Option<&mut Handle> {
        let (digits, path) = argument
            .split_once('<')
            .map_or((argument, None), |(digits, path)| (digits, Some(path.trim_end_matches('>'))));
        let descriptor: u32 = digits.trim().parse().ok()?;
        if path.is_some_and(|path| !is_stored(path) || !path.starts_with('/'))
            || self.handles.len() >= MOST_KEPT
        {
            return None;
        }
        if !self.handles.contains_key(&descriptor) && (must_be_file || path.is_some()) {
            let space = summary.space(path.unwrap_or(&format!("descriptor {descriptor}")));
            self.handles
                .insert(descriptor, Handle { space, position: Some(0), ..Handle::default() });
        }
        let handle = self.handles.get_mut(&descriptor)?;
        handle.space = path.map_or(handle.space, |path| summary.space(path));
        Some(handle)
    }
}
