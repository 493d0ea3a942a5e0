//! The runner for pods: it makes them, runs them as a group of hosts, and removes them.

use std::sync::Arc;

use iogauge_core::judge::{CheckedData, Evidence};
use iogauge_core::runner::{Cancel, Event, Plan, Runner, Sink};
use iogauge_core::schema::v1::pods::{Pod, VolumeMode};
use iogauge_core::schema::v1::result::Status;
use iogauge_core::state_store::StateStore;
use iogauge_core::text::shell_word;
use iogauge_core::workload::{OpKind, Stream, Test};
use iogauge_core::{Error, Refusal};

use super::agents::PodTransport;
use super::facts::notes_on_pods;
use super::host_name;
use super::kubectl::Kubectl;
use super::labels::RunIdentity;
use super::manifests::PodPlan;
use super::options::{PodOptions, RunAs};
use super::pod_set::{Notify, PodSet};
use super::program::LocalProgram;
use super::sizing::SpaceDemand;
use super::targets::{check_targets, needs_volume, settings_in_pods};
use super::volumes::{ClaimSource, ClusterView, Volumes};
use crate::group::{HostGroup, tests_for_hosts};
use crate::protocol::HostSettings;

const FILLING_NOTE: &str = "A new block volume holds no data, and reading it would be too fast. So \
     each working set is written once before it is read, as with `precondition = 1`.";

/// What a group of pods is made for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodPurpose {
    /// `plan` starts the pods, because only their agents can plan.
    Run,
    /// The same with one pod, whose runs are reported as they are, and not as a sum of hosts.
    Probe,
    /// `plan` only refuses what is sure to fail, and makes nothing.
    Check,
    /// `plan` returns the manifests and makes nothing. It also works without a cluster.
    DryRun,
}

#[derive(Debug)]
pub struct PodGroup {
    /// The fields are dropped in this order, so the links close before the pods are removed.
    hosts: Option<HostGroup>,
    set: Option<PodSet>,
    options: PodOptions,
    settings: HostSettings,
    purpose: PodPurpose,
    kubectl: Kubectl,
    cancel: Cancel,
    notify: Notify,
    has_run: bool,
}

impl PodGroup {
    pub fn new(
        options: PodOptions,
        settings: HostSettings,
        purpose: PodPurpose,
        cancel: Cancel,
        notify: Notify,
    ) -> Result<PodGroup, Refusal> {
        options.check()?;
        check_targets(&options, &settings)?;
        let pod_count = options.pod_count.map_or(options.claims.len(), |count| count as usize);
        if purpose == PodPurpose::Probe && pod_count > 1 {
            let cause = "xray examines one volume, from one pod";
            return Err(Refusal::new(cause, "leave --pods out, and name at most one claim"));
        }
        let kubectl = Kubectl::new(&options, &cancel)?;
        Ok(PodGroup {
            hosts: None,
            set: None,
            options,
            settings,
            purpose,
            kubectl,
            cancel,
            notify,
            has_run: false,
        })
    }

    /// It is empty until the pods run.
    pub fn pods(&self) -> &[Pod] {
        self.set.as_ref().map_or(&[], |set| &set.pods)
    }

    /// What about the pods may shape the result.
    pub fn notes(&self) -> Vec<String> {
        self.set.iter().flat_map(|set| notes_on_pods(&set.pods, &set.plan, &set.view)).collect()
    }

    /// Starts pods with room for these tests, and returns them as hosts whose agents have not
    /// started yet. The pods are removed when this group is dropped.
    pub(crate) fn start_pods(&mut self, tests: &[Test]) -> Result<HostGroup, Refusal> {
        let (plan, view, _) = self.plan_pods(tests)?;
        self.start(plan, view)
    }

    /// Checks the data in the claims that `--claim` names, or else in those that `--keep` left.
    pub fn check_kept_data(
        &mut self,
        states: &Arc<dyn StateStore>,
        is_copy: bool,
        sink: &mut dyn Sink,
    ) -> Result<CheckedData, Error> {
        let run = RunIdentity::new()?;
        let program = self.program_to_copy(&mut Vec::new())?;
        let mut view = ClusterView::default();
        let volumes = if needs_volume(&self.options, &self.settings, &[])? {
            view = ClusterView::read(&self.kubectl, true)?;
            if self.options.claims.is_empty() {
                Volumes::kept_earlier(&self.options, &view, &run)?
            } else {
                Volumes::of_user(&self.options, &view, false)?
            }
        } else {
            Volumes::none(&self.options)
        };
        let volumes = Volumes { is_read_only: true, ..volumes };
        let plan = PodPlan { options: self.options.clone(), run, volumes, program };
        self.start(plan, view)?.check_kept_data(states, is_copy, sink)
    }

    /// Runs `iogauge clean --json` with these flags in each claim that `--claim` names. Returns the
    /// name of each claim with that output.
    pub fn clean_claims(&mut self, flags: &[&str]) -> Result<Vec<(String, String)>, Refusal> {
        self.options.pod_count = None;
        let (plan, view, _) = self.plan_pods(&[])?;
        if plan.volumes.mode == VolumeMode::Block {
            let cause = "a claim in block mode holds no test files";
            return Err(Refusal::new(cause, "name a claim in file mode"));
        }
        let targets = settings_in_pods(&self.settings, &plan.volumes).targets;
        let directories: Vec<&str> = targets.iter().filter_map(|path| path.to_str()).collect();
        let set = PodSet::start(self.kubectl.clone(), plan, view, self.notify.clone())?;
        let transport = PodTransport::new(&set);
        let kubectl = set.kubectl.with_timeout(self.options.start_timeout());
        let mut outputs = Vec::new();
        for (pod, claim) in set.pods.iter().zip(&self.options.claims) {
            let program = transport.install(pod)?;
            let words = [&[&program, "clean", "--json"], flags, &directories].concat();
            let output = kubectl.exec(&pod.name, &words, None);
            let output = output.map_err(|it| it.refusal(&format!("clean the claim {claim}")))?;
            outputs.push((claim.clone(), output));
        }
        Ok(outputs)
    }

    /// A dry run only notes what would stop a real run on this machine.
    fn tolerate<T: Default>(
        &self,
        result: Result<T, Refusal>,
        notes: &mut Vec<String>,
    ) -> Result<T, Refusal> {
        match result {
            Err(refusal) if self.purpose == PodPurpose::DryRun && !self.cancel.is_requested() => {
                let reason = Error::from(refusal).to_single_line();
                notes.push(format!("Warning: a real run would be refused: {reason}."));
                Ok(T::default())
            }
            result => result,
        }
    }

    fn program_to_copy(&self, notes: &mut Vec<String>) -> Result<Option<LocalProgram>, Refusal> {
        let program = LocalProgram::to_copy(&self.options)?;
        if let Some(program) = &program {
            self.tolerate(program.check(&self.options), notes)?;
        }
        Ok(program)
    }

    /// This only reads from the cluster. It also returns the notes of a dry run.
    fn plan_pods(&self, tests: &[Test]) -> Result<(PodPlan, ClusterView, Vec<String>), Refusal> {
        let PodGroup { options, settings, .. } = self;
        let mut notes = Vec::new();
        let run = RunIdentity::new()?;
        let program = self.program_to_copy(&mut notes)?;
        let mut view = ClusterView::default();
        let mut volumes = Volumes::none(options);
        if needs_volume(options, settings, tests)? {
            let needs_claims = settings.keep || !options.claims.is_empty();
            view = self.tolerate(ClusterView::read(&self.kubectl, needs_claims), &mut notes)?;
            volumes = if options.claims.is_empty() {
                let demand =
                    SpaceDemand { tests, leaves_half_free: settings.max_prepare_s.is_some() };
                Volumes::of_class(options, &view, &run, demand, settings.keep)?
            } else {
                Volumes::of_user(options, &view, !settings.overwrite.is_empty())?
            };
        }
        Ok((PodPlan { options: options.clone(), run, volumes, program }, view, notes))
    }

    fn start(&mut self, plan: PodPlan, view: ClusterView) -> Result<HostGroup, Refusal> {
        let settings = settings_in_pods(&self.settings, &plan.volumes);
        let set = PodSet::start(self.kubectl.clone(), plan, view, self.notify.clone())?;
        let transport = Box::new(PodTransport::new(self.set.insert(set)));
        Ok(HostGroup::new(transport, settings, self.cancel.clone()))
    }

    fn hosts(&mut self) -> Result<&mut HostGroup, Error> {
        self.hosts.as_mut().ok_or_else(|| Error::Failed("the pods have not been started".into()))
    }
}

/// A thin volume answers reads of blocks that were never written without going to the storage.
fn with_filling(test: &Test, volumes: &Volumes) -> Test {
    let reads = |stream: &Stream| stream.pct_of(OpKind::Read) > 0.0;
    // A kept volume may hold the evidence of a crash, which a test that only reads must not
    // destroy.
    let has_new_claim = volumes.claims.iter().any(|claim| claim.source == ClaimSource::New);
    let needs_filling = volumes.mode == VolumeMode::Block
        && !volumes.are_the_users()
        && (has_new_claim || test.writes())
        && test.streams().iter().any(reads);
    Test { precondition: test.precondition.max(needs_filling.into()), ..test.clone() }
}

fn describe_dry_run(volumes: &Volumes) -> String {
    format!(
        "This would start {}, from the manifests below. A new claim also gets its Job as its owner. \
         The targets are checked only once the pods run.",
        volumes.describe()
    )
}

impl Runner for PodGroup {
    fn plan(&mut self, tests: &[Test]) -> Result<Plan, Refusal> {
        let (pod_plan, view, mut notes) = self.plan_pods(tests)?;
        let volumes = &pod_plan.volumes;
        let filled_tests: Vec<Test> = tests.iter().map(|it| with_filling(it, volumes)).collect();
        if filled_tests != tests {
            notes.push(FILLING_NOTE.to_owned());
        }
        let host_names: Vec<String> = (0..volumes.pod_count).map(host_name).collect();
        let planned_tests = tests_for_hosts(&filled_tests, &host_names)?;
        let tests = planned_tests.into_iter().map(Test::with_stated_sizes).collect();
        match self.purpose {
            PodPurpose::Check => return Ok(Plan { tests, notes, ..Plan::default() }),
            PodPurpose::DryRun => {
                notes.insert(0, describe_dry_run(volumes));
                let manifests = [pod_plan.jobs(), pod_plan.claims(&[])].concat();
                return Ok(Plan { tests, notes, manifests, ..Plan::default() });
            }
            PodPurpose::Run | PodPurpose::Probe => {}
        }
        let mut hosts = self.start(pod_plan, view)?;
        if self.purpose == PodPurpose::Probe {
            hosts.report_single_host();
        }
        let mut plan = self.hosts.insert(hosts).plan(&filled_tests)?;
        plan.notes.extend(notes);
        plan.notes.extend(self.notes());
        Ok(self.with_pods(plan))
    }

    fn save_states_in(&mut self, store: Arc<dyn StateStore>) {
        if let Some(hosts) = &mut self.hosts {
            hosts.save_states_in(store);
        }
    }

    fn prepare(&mut self, sink: &mut dyn Sink, cancel: &Cancel) -> Result<Plan, Error> {
        let plan = self.hosts()?.prepare(sink, cancel).map_err(|error| self.explain(error))?;
        if let Some(set) = &mut self.set {
            set.keep_claims()?;
        }
        Ok(self.with_pods(plan))
    }

    fn run(
        &mut self,
        test: &Test,
        seed: u64,
        sink: &mut dyn Sink,
        cancel: &Cancel,
    ) -> Result<Evidence, Error> {
        // The first probe of an x-ray covers the whole working set, and later ones only parts of
        // it.
        let is_filled =
            std::mem::replace(&mut self.has_run, true) && self.purpose == PodPurpose::Probe;
        let test = match &self.set {
            Some(set) if !is_filled => with_filling(test, &set.plan.volumes),
            _ => test.clone(),
        };
        let outcome = self.hosts()?.run(&test, seed, sink, cancel);
        let mut evidence = outcome.map_err(|error| self.explain(error))?;
        if evidence.ending.status == Status::Failed {
            evidence.ending.error = evidence.ending.error.map(|error| self.with_lost_pods(error));
        }
        Ok(evidence)
    }

    fn teardown(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        // The agents' advice is about paths that exist only in the pods, so it is replaced.
        let mut are_files_left = false;
        let mut sink_without_advice = |event: Event<'_>| match event {
            Event::Notice(_) => are_files_left = true,
            event => sink.event(event),
        };
        let hosts = self.hosts.take();
        let removed = hosts.map_or(Ok(()), |mut hosts| hosts.teardown(&mut sink_without_advice));
        let Some(set) = self.set.take() else { return removed };
        let volumes = &set.plan.volumes;
        if volumes.are_temporary() {
            return Ok(());
        }
        if are_files_left || removed.is_err() {
            if volumes.are_the_users() && volumes.mode == VolumeMode::File {
                let kept = if self.settings.keep { " --kept" } else { "" };
                let mut flags = format!("{kept} --claim {}", volumes.claim_names().join(","));
                if let Some(RunAs { user_id, group_id }) = self.options.run_as {
                    flags += &format!(" --run-as {user_id}:{group_id}");
                }
                if let Some(image) = &self.options.image {
                    flags += &format!(" --image {}", shell_word(image));
                }
                let command = set.clean_command(&flags);
                self.notify.note(&format!(
                    "test files may be left in the claim; `{command}` removes them"
                ));
            } else if volumes.claims.is_empty() && !self.settings.targets.is_empty() {
                self.notify.note("test data may be left in the target; `iogauge clean` removes it");
            }
        }
        removed
    }
}

impl PodGroup {
    /// Every group has a `pod-0`, so the name of the group goes before those of its pods.
    fn with_pods(&self, mut plan: Plan) -> Plan {
        plan.pods = self.pods().to_vec();
        if let Some(group_name) = &self.options.group_name {
            let hosts = plan.pods.iter_mut().map(|pod| &mut pod.host);
            let paths = plan.targets.iter_mut().map(|planned| &mut planned.target.path);
            for name in hosts.chain(paths) {
                *name = format!("{group_name}/{name}");
            }
        }
        plan
    }

    /// An agent cannot tell why its pod was stopped, but the cluster can.
    fn with_lost_pods(&self, message: String) -> String {
        let causes = self.set.as_ref().map(PodSet::explain_lost_pods).unwrap_or_default();
        match causes.first() {
            Some(cause) => format!("{message}; {cause}"),
            None => message,
        }
    }

    /// An agent whose pod is deleted reports an interrupt, although the user has not asked for one.
    fn explain(&self, error: Error) -> Error {
        match error {
            Error::Failed(message) => Error::Failed(self.with_lost_pods(message)),
            Error::Interrupted if !self.cancel.is_requested() => {
                Error::Failed(self.with_lost_pods("an agent was stopped".to_owned()))
            }
            error => error,
        }
    }
}
