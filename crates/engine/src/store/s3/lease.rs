//! Shows `iogauge clean` that a run is still alive.
//!
//! A bucket has no locks. So the run writes its manifest again at short intervals, which any machine
//! can see. It also locks a file on its own machine, where `clean` then needs no wait after a kill.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use iogauge_core::runner::Cancel;
use iogauge_s3::{BlockingClient, Bucket, RetryLimits};

use super::manifest::Manifest;

pub const RENEWAL_INTERVAL: Duration = Duration::from_secs(15);
/// A run whose manifest is older than this is taken to have ended.
pub const LEASE_S: i64 = 60;
/// A renewal that is under way gets this long, so that it does not bring a deleted manifest back.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The file exists from before a run's first object until its last one has been removed.
#[derive(Debug)]
pub struct LockFile {
    _locked_file: Option<File>,
}

fn lock_path(work_name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("{work_name}.lock"))
}

impl LockFile {
    /// Without a writable temporary folder, the age of the manifest alone decides.
    pub fn create(work_name: &str) -> LockFile {
        let file = File::create_new(lock_path(work_name)).ok();
        let locked_file = file.filter(|file| file.try_lock().is_ok());
        if locked_file.is_none() {
            LockFile::remove(work_name);
        }
        LockFile { _locked_file: locked_file }
    }

    /// Returns `None` if the run did not leave a lock file here.
    pub fn is_locked(work_name: &str) -> Option<bool> {
        match File::open(lock_path(work_name)).ok()?.try_lock_shared() {
            Ok(()) => Some(false),
            Err(TryLockError::WouldBlock) => Some(true),
            Err(TryLockError::Error(_)) => None,
        }
    }

    pub fn remove(work_name: &str) {
        // An empty file that stays in the temporary folder does no harm.
        let _ = std::fs::remove_file(lock_path(work_name));
    }
}

/// Whoever writes the manifest holds its lock meanwhile, so that an old one never lands last.
#[derive(Debug, Clone)]
pub struct SharedManifest(Arc<Mutex<Manifest>>);

impl SharedManifest {
    pub fn new(manifest: Manifest) -> SharedManifest {
        SharedManifest(Arc::new(Mutex::new(manifest)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Manifest> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The thread that renews the lease, and the credentials too. It ends when this is dropped.
#[derive(Debug)]
pub struct LeaseKeeper {
    stop_sender: Sender<()>,
    /// This is disconnected when the thread has ended.
    end_receiver: Receiver<()>,
    cancel: Cancel,
}

impl LeaseKeeper {
    pub fn start(bucket: Arc<Bucket>, key: String, manifest: SharedManifest) -> io::Result<Self> {
        let (stop_sender, stop_receiver) = channel();
        let (end_sender, end_receiver) = channel();
        let cancel = Cancel::default();
        let client_cancel = cancel.clone();
        let keep_renewing = move || {
            let _end_sender = end_sender;
            let Ok(client) = BlockingClient::new(bucket.clone(), RetryLimits::QUICK, client_cancel)
            else {
                return;
            };
            while stop_receiver.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(refusal) = bucket.renew_credentials_if_due() {
                    tracing::warn!(cause = refusal.cause, "the credentials were not renewed");
                }
                let manifest = manifest.lock();
                let json = manifest.to_json();
                if let Err(error) = client.run(async |it| it.write_small(&key, json).await) {
                    tracing::warn!(%error, "the lease was not renewed");
                }
            }
        };
        std::thread::Builder::new().name("iogauge-lease".to_owned()).spawn(keep_renewing)?;
        Ok(LeaseKeeper { stop_sender, end_receiver, cancel })
    }
}

impl Drop for LeaseKeeper {
    fn drop(&mut self) {
        // Both fail only if the thread has ended already, or does not end in time.
        let _ = self.stop_sender.send(());
        let _ = self.end_receiver.recv_timeout(STOP_TIMEOUT);
        self.cancel.request();
    }
}
