//! The store for a bucket: it creates trees of objects, opens them for workers, and removes them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use iogauge_core::bucket_access::BucketAccess;
use iogauge_core::runner::{Cancel, Event, Sink};
use iogauge_core::schema::v1::bucket::RequestPlan;
use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::text::shell_word;
use iogauge_core::workload::FlushKind;
use iogauge_core::{Error, Refusal};
use iogauge_host::{Access, Permission};
use iogauge_s3::{BlockingClient, Bucket, BucketUrl, RetryLimits};

use super::backend::BucketBackends;
use super::clean::{clean_work_prefix, list_work_prefixes};
use super::dataset::ObjectTree;
use super::manifest::{TreeRecord, object_key};
use super::preflight::inspect_bucket;
use super::request_plan::plan_requests;
use super::work_prefix::{WorkPrefix, name_start};
use crate::assignment::Assignment;
use crate::capabilities::{Capabilities, IoMethod};
use crate::dataset::{TreeEntry, TreeState};
use crate::layout::TestLayout;
use crate::store::interface::{DatasetStore, ExistingDataset, Store, StoreHealth};
use crate::worker::BackendFactory;

/// A worker notices within a tenth of a second that its tree is abandoned.
const WORKER_EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const WORKER_EXIT_POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub struct BucketStore {
    target: Target,
    url: BucketUrl,
    bucket: Arc<Bucket>,
    /// With this, a new work prefix replaces those that the same command had to leave behind.
    work_id: Option<String>,
    /// This is created together with the first dataset.
    work_prefix: Option<WorkPrefix>,
    /// A dataset that is created again comes after the one that it replaces.
    datasets: Vec<Dataset>,
}

#[derive(Debug)]
struct Dataset {
    key: String,
    salt: u64,
    /// This is zero until every object has been written.
    filled_bytes: u64,
    /// Each worker holds a reference.
    tree: Arc<ObjectTree>,
}

impl Dataset {
    fn has_workers(&self) -> bool {
        Arc::strong_count(&self.tree) > 1
    }
}

impl BucketStore {
    /// This finds the credentials, but sends nothing to the store.
    pub fn new(
        url: BucketUrl,
        roles: Vec<String>,
        access: &BucketAccess,
        work_id: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<BucketStore, Refusal> {
        let bucket = Bucket::new(&url.bucket, access)?;
        if let Some(expiry) =
            bucket.final_expiry_s().and_then(|it| jiff::Timestamp::from_second(it).ok())
        {
            notes.push(format!(
                "The credentials that the hosts were given expire at {expiry}, and are not renewed."
            ));
        }
        let target = Target {
            path: url.to_string(),
            kind: TargetKind::Bucket,
            roles,
            alignment_bytes: 1,
            bucket: Some(Box::new(bucket.describe())),
            ..Target::default()
        };
        Ok(BucketStore {
            target,
            url,
            bucket: Arc::new(bucket),
            work_id: work_id.map(str::to_owned),
            work_prefix: None,
            datasets: Vec::new(),
        })
    }

    fn find(&self, assignment: &Assignment) -> Option<&Dataset> {
        self.datasets.iter().rfind(|dataset| dataset.key == assignment.dataset_key)
    }

    fn create_work_prefix(&self, client: &BlockingClient) -> Result<WorkPrefix, Error> {
        let id = self.work_id.as_deref();
        if id.is_some() {
            // What cannot be removed now stays for `iogauge clean`.
            for prefix in list_work_prefixes(client, &self.url, &name_start(id)).unwrap_or_default()
            {
                clean_work_prefix(client, &self.url, &prefix, false);
            }
        }
        let is_versioned = self.target.bucket.as_ref().and_then(|bucket| bucket.is_versioned);
        WorkPrefix::new(client, self.bucket.clone(), &self.url, id, is_versioned == Some(true))
    }

    /// Makes the workers of an interrupted or hung run let go. Returns whether there were any.
    fn abandon_operations(&self) -> bool {
        let has_workers = || self.datasets.iter().any(Dataset::has_workers);
        let had_workers = has_workers();
        for dataset in &self.datasets {
            dataset.tree.is_abandoned.store(true, Relaxed);
        }
        let start = Instant::now();
        while has_workers() && start.elapsed() < WORKER_EXIT_TIMEOUT {
            std::thread::sleep(WORKER_EXIT_POLL_INTERVAL);
        }
        had_workers
    }
}

impl Store for BucketStore {
    fn target(&self) -> &Target {
        &self.target
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            stores_data: true,
            is_one_byte_range: false,
            holds_objects: true,
            serializes_trims: false,
            io_method: IoMethod::OwnBackend { name: "s3" },
            replaces_targets_for: None,
        }
    }

    fn authorize(&mut self, _: Permission) -> Result<(), Refusal> {
        let client =
            BlockingClient::new(self.bucket.clone(), RetryLimits::QUICK, Cancel::default())?;
        inspect_bucket(&client, &self.url, self.target.bucket.get_or_insert_default())
    }

    fn plan_requests(
        &self,
        store_index: usize,
        datasets: &[&Assignment],
        layouts: &[TestLayout],
    ) -> Option<RequestPlan> {
        Some(plan_requests(self.target.bucket.as_ref()?, store_index, datasets, layouts))
    }

    fn datasets(&self) -> Option<&dyn DatasetStore> {
        Some(self)
    }

    fn datasets_mut(&mut self) -> Option<&mut dyn DatasetStore> {
        Some(self)
    }

    fn unwritten_bytes(&self, _: &Assignment) -> Option<u64> {
        Some(0)
    }

    fn open(&self, assignment: &Assignment) -> Result<Arc<dyn BackendFactory>, Error> {
        let not_created = || Error::Failed("the test objects have not been created".to_owned());
        Ok(Arc::new(BucketBackends {
            bucket: self.bucket.clone(),
            tree: self.find(assignment).ok_or_else(not_created)?.tree.clone(),
            transfer: assignment.transfer,
            has_failed_to_connect: AtomicBool::new(false),
        }))
    }

    fn object_name(&self, assignment: &Assignment, entry_index: u64) -> Option<String> {
        Some(self.url.url_of(&object_key(&self.find(assignment)?.tree.key_prefix, entry_index)))
    }

    fn describe_failure(&self, assignment: &Assignment, entry_index: u64) -> Option<String> {
        self.find(assignment)?.tree.failure_of(entry_index)
    }

    fn flush_call_name(&self, _: FlushKind) -> &'static str {
        "none"
    }

    /// Unlike a system call, a request can be given up. So even a store that hung is tried again.
    fn clean_up(&mut self, health: StoreHealth, sink: &mut dyn Sink) -> Result<(), Error> {
        let Some(work_prefix) = self.work_prefix.take() else { return Ok(()) };
        let path = self.url.url_of(&work_prefix.key_prefix);
        let command =
            format!("`iogauge clean {}` and the same S3 flags", shell_word(&self.target.path));
        let description = "Removing the test objects";
        sink.event(Event::UnmeasuredTask { description, done_bytes: 0, total_bytes: 0 });
        let had_workers = self.abandon_operations();
        if (had_workers || health == StoreHealth::Hung) && !work_prefix.is_store_answering() {
            sink.event(Event::Notice(&format!(
                "{path} is left in place; once the store is back, remove it with {command}"
            )));
            return Ok(());
        }
        let mut upload_names = Vec::new();
        for Dataset { tree, .. } in self.datasets.drain(..) {
            let entries = tree.unfinished_uploads();
            upload_names.extend(entries.iter().map(|&index| object_key(&tree.name, index)));
        }
        match work_prefix.remove(upload_names, had_workers) {
            Ok(false) => {}
            Ok(true) => sink.event(Event::Notice(&format!(
                "{path} holds objects that iogauge did not create, and those are left in place"
            ))),
            Err(reason) => {
                let text =
                    format!("cannot remove {path}: {reason}; remove it later with {command}");
                return Err(Error::Failed(text));
            }
        }
        Ok(())
    }
}

impl DatasetStore for BucketStore {
    fn free_file_count(&self) -> Option<u64> {
        None
    }

    fn largest_dataset_bytes(&self) -> u64 {
        self.datasets.iter().map(|dataset| dataset.filled_bytes).max().unwrap_or(0)
    }

    fn existing_dataset(&self, assignment: &Assignment) -> Option<ExistingDataset> {
        let dataset = self.find(assignment)?;
        Some(ExistingDataset {
            salt: dataset.salt,
            bytes: dataset.filled_bytes,
            is_verified: dataset.tree.contents.is_verified,
            is_filled: dataset.filled_bytes > 0,
        })
    }

    /// After an operation that failed or never ended, nobody knows what its object holds.
    fn ready_bytes(&self, assignment: &Assignment) -> u64 {
        let Some(dataset) = self.find(assignment) else { return 0 };
        let entries = &dataset.tree.entries;
        let is_busy = |index| matches!(entries.entry(index), TreeEntry::Busy(_));
        if (0..entries.shape.entry_count()).any(is_busy) { 0 } else { dataset.filled_bytes }
    }

    /// Nothing is kept in a bucket from one command to the next.
    fn inspect_tree(&self, _: &Assignment) -> Option<TreeState> {
        None
    }

    fn create_dataset(
        &mut self,
        assignment: &Assignment,
        cancel: &Cancel,
    ) -> Result<Access, Error> {
        let (Some(entries), Some(contents)) = (&assignment.state.tree, &assignment.state.objects)
        else {
            return Err(Error::Failed("a bucket can hold only trees".to_owned()));
        };
        if let Some(replaced) = self.find(assignment) {
            replaced.tree.is_abandoned.store(true, Relaxed);
        }
        let client = BlockingClient::new(self.bucket.clone(), RetryLimits::QUICK, cancel.clone())?;
        let work_prefix = match self.work_prefix.take() {
            Some(work_prefix) => work_prefix,
            None => self.create_work_prefix(&client)?,
        };
        let work_prefix = self.work_prefix.insert(work_prefix);
        let record = TreeRecord {
            entry_count: entries.shape.entry_count(),
            file_sizes: entries.shape.file_sizes.clone(),
            part_bytes: assignment.transfer.part_bytes,
        };
        let name = work_prefix.add_tree(&client, record)?;
        let tree =
            ObjectTree::new(&work_prefix.key_prefix, name, entries.clone(), contents.clone());
        self.datasets.push(Dataset {
            key: assignment.dataset_key.clone(),
            salt: assignment.state.salt,
            filled_bytes: 0,
            tree: Arc::new(tree),
        });
        Ok(Access { write: true, ..assignment.access })
    }

    fn mark_filled(&mut self, assignment: &Assignment, file_bytes: u64) -> Result<(), Error> {
        if let Some(dataset) = self.datasets.iter_mut().rfind(|it| it.key == assignment.dataset_key)
        {
            dataset.filled_bytes = file_bytes;
        }
        Ok(())
    }
}
