//! Makes the runner for Kubernetes pods.

use std::sync::Arc;

use iogauge_core::Refusal;
use iogauge_core::runner::Runner;
use iogauge_engine::StorageOptions;
use iogauge_remote::{HostSettings, Notify, PodGroup, PodOptions, PodPurpose};

use super::host_settings;
use crate::observer::Notice;
use crate::request::RunRequest;
use crate::session::Session;

/// In a dry run, the runner makes nothing, whatever its `purpose`.
pub fn create_pod_runner(
    session: &Session,
    request: &RunRequest,
    options: &PodOptions,
    storage: StorageOptions,
    purpose: PodPurpose,
) -> Result<Box<dyn Runner>, Refusal> {
    let purpose = if request.dry_run { PodPurpose::DryRun } else { purpose };
    Ok(Box::new(create_pod_group(session, options, host_settings(request, storage)?, purpose)?))
}

pub fn create_pod_group(
    session: &Session,
    options: &PodOptions,
    settings: HostSettings,
    purpose: PodPurpose,
) -> Result<PodGroup, Refusal> {
    let status_observer = session.observer.clone();
    let note_observer = session.observer.clone();
    let notify = Notify {
        on_status: Arc::new(move |text| status_observer.notice(Notice::Status(text))),
        on_note: Arc::new(move |text| note_observer.notice(Notice::Remark(text))),
    };
    let cancel = session.observer.listen_for_stop_request();
    PodGroup::new(options.clone(), settings, purpose, cancel, notify)
}
