//! Carries out one operation of a tree on its object, and checks what the store answers.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use iogauge_core::schema::v1::result::DamageKind;
use iogauge_core::workload::{ObjectTransfer, OpKind};
use iogauge_s3::{Client, Content, Error, ListingKind, ObjectRange, ObjectSink, Operation, Upload};

use super::dataset::ObjectTree;
use super::manifest::{folder_entries, folder_prefix, object_key};
use crate::clock::now_ns;
use crate::dataset::{ObjectChecker, ObjectFlaw, ObjectVersion, TreeEntry};
use crate::op::Op;

/// An object that is not found is asked for this often, which takes about a second.
const MAX_ATTEMPTS_TO_FIND: u32 = 8;
/// The start of an upload only fills the socket's buffer, even if the store has hung.
const MIN_AGE_FOR_PROGRESS_NS: u64 = 100_000_000;

/// Why an operation was given up.
#[derive(Debug)]
pub enum OpFailure {
    Request(Error),
    Missing,
}

impl std::fmt::Display for OpFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            OpFailure::Request(error) => error.fmt(f),
            OpFailure::Missing => write!(
                f,
                "the store did not find the object in {MAX_ATTEMPTS_TO_FIND} attempts, although \
                 it had acknowledged its write"
            ),
        }
    }
}

/// What all operations of one worker share.
#[derive(Debug)]
pub struct ObjectWorker {
    pub client: Client,
    pub tree: Arc<ObjectTree>,
    pub transfer: ObjectTransfer,
    /// Whether a long transfer has got further since the backend last looked.
    pub has_progressed: Cell<bool>,
}

impl ObjectWorker {
    /// Returns when the first byte of data arrived, if the operation is a read.
    pub async fn carry_out(self: &Rc<Self>, op: Op) -> Result<Option<u64>, OpFailure> {
        let entry_index = op.tree_entry_index();
        let key = object_key(&self.tree.key_prefix, entry_index);
        let contents = &self.tree.contents;
        let version = ObjectVersion {
            entry_index,
            write_number: contents.write_number(entry_index),
            bytes: self.tree.entries.shape.file_bytes(entry_index),
        };
        let mut operation = self.client.begin_operation();
        match op.kind {
            OpKind::Read => return self.read(&mut operation, &key, version, &op).await,
            OpKind::Write | OpKind::Create => {
                let write_number = contents.begin_write(entry_index);
                self.write(&mut operation, &key, ObjectVersion { write_number, ..version }).await?;
            }
            OpKind::Stat => {
                let stat = async |it: &mut Operation<'_>| it.stat(&key, version.bytes).await;
                self.until_found(&mut operation, entry_index, stat).await?;
            }
            OpKind::List => Box::pin(self.list(&mut operation, entry_index)).await?,
            OpKind::Delete => {
                contents.note_loss_of_content(entry_index);
                operation.delete(&key, None).await.map_err(OpFailure::Request)?;
            }
            OpKind::Rename | OpKind::Flush | OpKind::Commit | OpKind::Trim => {
                let problem = format!("a bucket has no {}", op.kind.name());
                return Err(OpFailure::Request(Error::BadRequest(problem)));
            }
        }
        Ok(None)
    }

    async fn read(
        &self,
        operation: &mut Operation<'_>,
        key: &str,
        version: ObjectVersion,
        op: &Op,
    ) -> Result<Option<u64>, OpFailure> {
        let contents = &self.tree.contents;
        let range = op.tree_file_range();
        let is_whole = u64::from(op.bytes) == version.bytes;
        let wanted =
            ObjectRange { object_bytes: version.bytes, range: (!is_whole).then(|| range.clone()) };
        let mut reader = Reader {
            worker: self,
            checker: contents.is_verified.then(|| ObjectChecker::new(contents, version, range)),
            progress: Progress::new(),
            received_bytes: 0,
            first_byte_ns: None,
        };
        let read = async |it: &mut Operation<'_>| it.read(key, &wanted, &mut reader).await;
        let result = self.until_found(operation, version.entry_index, read).await;
        if let Some(checker) = reader.checker {
            if result.is_ok() {
                self.client.count(|counts| counts.compared += 1);
                contents.note_checked(version.entry_index, is_whole);
            }
            if let Some(flaw) = checker.flaw {
                self.record_flaw(version.entry_index, flaw);
            }
        }
        result.map(|()| reader.first_byte_ns)
    }

    async fn write(
        self: &Rc<Self>,
        operation: &mut Operation<'_>,
        key: &str,
        version: ObjectVersion,
    ) -> Result<(), OpFailure> {
        let entry_index = version.entry_index;
        let upload = Upload {
            content: Rc::new(Writer { worker: self.clone(), version, progress: Progress::new() }),
            object_bytes: version.bytes,
            transfer: self.transfer,
        };
        let is_multipart = self.transfer.part_count(version.bytes).is_some();
        let is_newly_suspected = is_multipart && self.tree.unfinished_uploads().insert(entry_index);
        operation.write(key, &upload).await.map_err(OpFailure::Request)?;
        // An attempt whose reply was lost may have started an upload of its own.
        if is_newly_suspected && !operation.has_retried() {
            self.tree.unfinished_uploads().remove(&entry_index);
        }
        self.tree.contents.note_written(entry_index);
        Ok(())
    }

    /// Lists an entry's folder. Where objects come and go, only that entry is sure to be in it.
    async fn list(&self, operation: &mut Operation<'_>, entry_index: u64) -> Result<(), OpFailure> {
        let tree_prefix = &self.tree.key_prefix;
        let prefix = folder_prefix(tree_prefix, entry_index);
        let shape = &self.tree.entries.shape;
        let expected_entries = if shape.has_spare_entries {
            entry_index..entry_index + 1
        } else {
            folder_entries(entry_index, shape.entry_count())
        };
        let mut attempt_count = 0;
        loop {
            let empty_entries = self.empty_entries_beside(entry_index);
            let listed = operation.list_all(ListingKind::Objects, &prefix).await;
            let listed = listed.map_err(OpFailure::Request)?;
            let indexes: HashSet<u64> = (listed.iter())
                .filter_map(|it| it.key.strip_prefix(&prefix)?.strip_prefix('f')?.parse().ok())
                .collect();
            self.check_deletes(&empty_entries, &indexes);
            let Some(absent) = expected_entries.clone().find(|it| !indexes.contains(it)) else {
                return Ok(());
            };
            let detail = "a listing left it out after its write had been acknowledged";
            self.wait_after_miss(operation, absent, detail, &mut attempt_count).await?;
        }
    }

    /// With `verify`: the entries of this one's folder that hold no object, and their write numbers.
    fn empty_entries_beside(&self, entry_index: u64) -> Vec<(u64, u32)> {
        let ObjectTree { entries, contents, .. } = &*self.tree;
        if !contents.is_verified {
            return Vec::new();
        }
        // The number is read first, so that a create which starts meanwhile is seen to change it.
        let numbered = folder_entries(entry_index, entries.shape.entry_count())
            .map(|index| (index, contents.write_number(index)));
        numbered.filter(|(index, _)| entries.entry(*index) == TreeEntry::Empty).collect()
    }

    /// An entry that was empty before a listing, and has not been written since, must not be in it.
    fn check_deletes(&self, empty_entries: &[(u64, u32)], listed_indexes: &HashSet<u64>) {
        let survivor = empty_entries.iter().find(|(index, write_number)| {
            listed_indexes.contains(index)
                && self.tree.contents.write_number(*index) == *write_number
        });
        if let Some(&(entry_index, _)) = survivor {
            let detail = "a listing still had it after its delete had been acknowledged".to_owned();
            let flaw = ObjectFlaw { kind: DamageKind::Stale, offset_bytes: 0, detail };
            self.record_flaw(entry_index, flaw);
        }
    }

    /// Repeats a request for an object that must exist, since some stores show it only after a while.
    async fn until_found(
        &self,
        operation: &mut Operation<'_>,
        entry_index: u64,
        mut request: impl AsyncFnMut(&mut Operation<'_>) -> Result<(), Error>,
    ) -> Result<(), OpFailure> {
        let mut attempt_count = 0;
        loop {
            let Err(error) = request(operation).await else { return Ok(()) };
            if let Error::WrongSize { expected_bytes, actual_bytes } = error {
                let offset_bytes = expected_bytes.min(actual_bytes);
                let flaw =
                    ObjectFlaw { kind: DamageKind::Torn, offset_bytes, detail: error.to_string() };
                self.record_flaw(entry_index, flaw);
            }
            if !error.is_not_found() {
                return Err(OpFailure::Request(error));
            }
            let detail = "it was not found after its write had been acknowledged";
            self.wait_after_miss(operation, entry_index, detail, &mut attempt_count).await?;
        }
    }

    async fn wait_after_miss(
        &self,
        operation: &mut Operation<'_>,
        entry_index: u64,
        detail: &str,
        attempt_count: &mut u32,
    ) -> Result<(), OpFailure> {
        *attempt_count += 1;
        if *attempt_count == 1 {
            let flaw = ObjectFlaw {
                kind: DamageKind::Missing,
                offset_bytes: 0,
                detail: detail.to_owned(),
            };
            self.record_flaw(entry_index, flaw);
        }
        if *attempt_count == MAX_ATTEMPTS_TO_FIND {
            return Err(OpFailure::Missing);
        }
        operation.back_off(*attempt_count - 1).await;
        Ok(())
    }

    fn record_flaw(&self, entry_index: u64, flaw: ObjectFlaw) {
        self.client.count(|counts| match flaw.kind {
            DamageKind::Missing => counts.missing += 1,
            DamageKind::Stale => counts.stale += 1,
            _ => counts.wrong += 1,
        });
        self.tree.contents.record_flaw(entry_index, flaw);
    }
}

/// Tells a slow transfer of a large object from a stall. Bytes that are moved again do not count.
struct Progress {
    start_ns: u64,
    furthest_bytes: Cell<u64>,
}

impl Progress {
    fn new() -> Progress {
        Progress { start_ns: now_ns(), furthest_bytes: Cell::new(0) }
    }

    fn note(&self, moved_bytes: u64, worker: &ObjectWorker) {
        if moved_bytes > self.furthest_bytes.get() {
            self.furthest_bytes.set(moved_bytes);
            if now_ns().saturating_sub(self.start_ns) >= MIN_AGE_FOR_PROGRESS_NS {
                worker.has_progressed.set(true);
            }
        }
    }
}

struct Reader<'a> {
    worker: &'a ObjectWorker,
    checker: Option<ObjectChecker<'a>>,
    progress: Progress,
    received_bytes: u64,
    first_byte_ns: Option<u64>,
}

impl ObjectSink for Reader<'_> {
    /// The data of an attempt that failed was of no use, so its first byte does not count.
    fn restart(&mut self) {
        self.received_bytes = 0;
        self.first_byte_ns = None;
        if let Some(checker) = &mut self.checker {
            checker.restart();
        }
    }

    fn take(&mut self, piece: &[u8]) {
        self.first_byte_ns.get_or_insert_with(now_ns);
        self.progress.note(self.received_bytes, self.worker);
        self.received_bytes += piece.len() as u64;
        if let Some(checker) = &mut self.checker {
            checker.take(piece);
        }
    }
}

struct Writer {
    worker: Rc<ObjectWorker>,
    version: ObjectVersion,
    progress: Progress,
}

impl Content for Writer {
    fn fill(&self, offset: u64, buffer: &mut [u8]) {
        self.worker.tree.contents.fill(self.version, offset, buffer);
    }

    fn note_sent(&self, offset: u64) {
        self.progress.note(offset, &self.worker);
    }
}
