//! The store for an existing file or block device. Writing to it destroys what was there, so it is
//! opened for writing only after the safety rules have allowed that.

use std::io;
use std::sync::Arc;

use iogauge_core::runner::Sink;
use iogauge_core::schema::v1::environment::{Target, TargetKind};
use iogauge_core::workload::FlushKind;
use iogauge_core::{Error, Refusal};
use iogauge_host::prelude::*;
use iogauge_host::{Access, Consent, InspectedTarget, Permission, TargetLock, authorize_writes};

use super::interface::{Store, StoreHealth};
use super::local_files::{LocalPaths, cannot_open};
use crate::assignment::Assignment;
use crate::capabilities::{Capabilities, IoMethod};
use crate::worker::BackendFactory;

#[derive(Debug)]
pub struct FileStore {
    target: InspectedTarget,
    consent: Consent,
    /// This is set once writes have been authorised.
    write_lock: Option<TargetLock>,
}

impl FileStore {
    pub fn new(target: InspectedTarget, consent: Consent) -> Self {
        FileStore { target, consent, write_lock: None }
    }

    fn paths(&self, assignment: &Assignment) -> LocalPaths {
        LocalPaths {
            paths: vec![self.target.path.clone(); assignment.region.file_count as usize],
            expected_identity: Some(self.target.identity),
        }
    }
}

impl Store for FileStore {
    fn target(&self) -> &Target {
        &self.target.description
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            stores_data: true,
            is_one_byte_range: true,
            holds_objects: false,
            serializes_trims: System::TRIMS_ONE_AT_A_TIME,
            io_method: IoMethod::of_local_target(self.target()),
            replaces_targets_for: None,
        }
    }

    fn authorize(&mut self, permission: Permission) -> Result<(), Refusal> {
        match permission {
            Permission::Read => System::check_access(&self.target.path, Permission::Read),
            Permission::ReadWrite => {
                let lock = authorize_writes(&System::live(), &self.target, &self.consent)?;
                self.write_lock = Some(lock);
                Ok(())
            }
        }
    }

    fn overwrites_existing_data(&self) -> bool {
        self.write_lock.is_some()
    }

    /// A file system knows the holes in a file, but a device does not say what has been written.
    fn unwritten_bytes(&self, assignment: &Assignment) -> Option<u64> {
        if self.target().kind != TargetKind::File {
            return None;
        }
        let handle = System::open_file(&self.target.path, Access::default()).ok()?;
        System::unwritten_bytes(
            &handle,
            assignment.region.start_bytes,
            assignment.region.file_bytes,
        )
    }

    fn open(&self, assignment: &Assignment) -> Result<Arc<dyn BackendFactory>, Error> {
        if assignment.access.write && self.write_lock.is_none() {
            return Err(cannot_open(&self.target.path, "writing to it was not planned"));
        }
        self.paths(assignment).open(assignment)
    }

    fn bypass_cache(&self, assignment: &Assignment) -> Access {
        self.paths(assignment).bypass_cache(assignment.region)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let handle = System::open_file(&self.target.path, Access::default())?;
        System::read_at(&handle, buffer, offset)
    }

    fn file_name(&self, _: &Assignment, _: u32) -> String {
        self.target.path.display().to_string()
    }

    fn flush_call_name(&self, kind: FlushKind) -> &'static str {
        System::flush_call_name(kind)
    }

    fn clean_up(&mut self, _: StoreHealth, _: &mut dyn Sink) -> Result<(), Error> {
        self.write_lock = None;
        Ok(())
    }
}
