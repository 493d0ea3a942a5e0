//! `iogauge agent`: runs this host's part of a test on many hosts.

use std::sync::Arc;

use iogauge_core::Error;
use iogauge_core::judge::CheckedData;
use iogauge_core::runner::{Cancel, Runner, Sink};
use iogauge_core::state_store::StateStore;
use iogauge_engine::{HostShare, KeptDataCheck, KeptDataRequest, ShrinkToFit, StorageOptions};
use iogauge_host::Consent;
use iogauge_host::prelude::*;
use iogauge_remote::{
    DataCheck, HostSettings, HostWork, WatchOrder, WatchReporter, serve_as_agent,
};

use crate::runners::LocalRunner;
use crate::session::Session;

/// Serves the coordinator until it hangs up. Without `coordinator_addresses`, the coordinator is on
/// standard input and output.
pub fn serve(session: &Session, coordinator_addresses: &[String]) -> Result<(), Error> {
    System::ignore_file_size_signal();
    serve_as_agent(coordinator_addresses, &ThisHost, &session.observer.listen_for_stop_request())
}

/// The main process of a Kubernetes pod, which ends when the agent in that pod does.
pub fn wait_in_pod(session: &Session) -> Result<(), Error> {
    iogauge_remote::wait_for_agent(&session.observer.listen_for_stop_request())
}

struct ThisHost;

impl HostWork for ThisHost {
    fn make_runner(&self, settings: HostSettings) -> Box<dyn Runner> {
        Box::new(runner_for(settings))
    }

    fn check_data(
        &self,
        check: DataCheck,
        states: Arc<dyn StateStore>,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<CheckedData, Error> {
        let request = KeptDataRequest {
            targets: check.settings.targets,
            is_copy: check.is_copy,
            host_name: Some(check.settings.host.name),
            other_host_names: check.other_host_names,
            are_names_reused: check.settings.is_pod,
        };
        Ok(KeptDataCheck::find(request, states)?.run(sink, cancel))
    }

    fn watch(
        &self,
        order: WatchOrder,
        reporter: WatchReporter,
        cancel: &Cancel,
    ) -> Result<serde_json::Value, Error> {
        super::watch::serve_order(order, reporter, cancel)
    }
}

fn runner_for(settings: HostSettings) -> LocalRunner {
    let host = settings.host;
    let storage = StorageOptions {
        targets: settings.targets,
        bindings: settings.bindings,
        consent: Consent {
            overwrite: settings.overwrite,
            erase: settings.erase,
            host_name: Some(host.name),
        },
        keep: settings.keep,
        bucket_access: settings.bucket_access,
        work_directory_id: settings.work_directory_id.map(|id| format!("{id}-{}", host.index)),
        skips_telemetry: settings.skips_telemetry,
        shrink_to_fit: settings.max_prepare_s.map(|max_prepare_s| ShrinkToFit { max_prepare_s }),
        host_share: (!settings.has_own_devices)
            .then_some(HostShare { index: host.index, host_count: host.host_count }),
    };
    LocalRunner::new(storage, settings.database_url)
        .with_database_product(settings.database_product)
}
