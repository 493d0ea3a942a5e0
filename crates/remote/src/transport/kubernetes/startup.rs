//! Waits for the pods to run, and explains from the cluster's own events why one does not.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use iogauge_core::Refusal;
use iogauge_core::text::counted;
use iogauge_core::units::show_seconds;

use super::host_name;
use super::kubectl::{Kubectl, KubectlError, QUOTA_FIX};
use super::labels::POD_LABEL;
use super::manifests::{CONTAINER_NAME, PodPlan};
use super::object::Object;
use super::pod_set::Notify;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A namespace can have thousands of events, so they are read less often than the pods.
const EVENTS_INTERVAL: Duration = Duration::from_secs(2);
const STATUS_INTERVAL: Duration = Duration::from_secs(15);
/// A registry may refuse one attempt. The kubelet tries again after 10 s.
const PULL_PATIENCE: Duration = Duration::from_secs(25);
/// In a namespace that was just made, pods are refused until it has its service account.
const CREATION_PATIENCE: Duration = Duration::from_secs(2);
const RETRY_FIX: &str = "give the command again";
const PULL_FAILURES: [&str; 2] = ["ErrImagePull", "ImagePullBackOff"];
const IMAGE_MISTAKES: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];

/// The pods when all of them run, and how long they took.
#[derive(Debug, Default)]
pub struct StartedPods {
    /// By pod index.
    pub pods: Vec<Object>,
    pub start_times_s: BTreeMap<usize, f64>,
    /// By the name of the claim.
    pub bind_times_s: BTreeMap<String, f64>,
}

/// A reason why a pod does not run, which waiting is unlikely to mend.
#[derive(Debug)]
pub struct Obstacle {
    pub refusal: Refusal,
    /// How long it must last before it counts.
    pub patience: Duration,
}

/// The pods, claims and events of a run at one moment.
#[derive(Debug)]
pub struct Snapshot<'a> {
    pub plan: &'a PodPlan,
    pub objects: Vec<Object>,
    pub events: Vec<Object>,
}

impl Snapshot<'_> {
    pub fn pod(&self, pod_index: usize) -> Option<&Object> {
        let label = pod_index.to_string();
        self.objects.iter().find(|it| it.is_pod() && it.label(POD_LABEL) == Some(&label))
    }

    fn is_running(&self, pod_index: usize) -> bool {
        self.pod(pod_index)
            .is_some_and(|it| it.is_active() && it.text("/status/phase") == "Running")
    }

    fn claim(&self, pod_index: usize) -> Option<&Object> {
        let name = &self.plan.volumes.claim_of(pod_index)?.name;
        self.objects.iter().find(|object| object.is_claim() && object.name() == name)
    }

    /// The latest warning among the events that are selected, or else the latest of them all.
    fn latest_event(&self, is_selected: impl Fn(&Object) -> bool) -> Option<&Object> {
        self.events.iter().filter(|event| is_selected(event)).max_by_key(|event| {
            let time = event.text("/lastTimestamp").max(event.text("/eventTime"));
            (event.text("/type") == "Warning", time)
        })
    }

    /// A claim with the same name may have existed before, so its events are found by its id.
    fn claim_event(&self, pod_index: usize) -> Option<&Object> {
        let claim = self.claim(pod_index).filter(|it| it.text("/status/phase") != "Bound")?;
        self.latest_event(|it| it.text("/involvedObject/uid") == claim.text("/metadata/uid"))
    }

    /// The pod itself may be gone, so its events are found by the name of its Job.
    pub fn pod_event(&self, pod_index: usize, is_wanted: fn(&str) -> bool) -> Option<&Object> {
        let prefix = format!("{}-", self.plan.run.job_name(pod_index));
        self.latest_event(|event| {
            event.text("/involvedObject/name").starts_with(&prefix)
                && is_wanted(event.text("/reason"))
        })
    }

    fn container_state(&self, pod_index: usize) -> Object {
        let pod = self.pod(pod_index);
        let status =
            pod.and_then(|it| it.entry("/status/containerStatuses", "name", CONTAINER_NAME));
        status.map(|status| Object(status.0["state"].clone())).unwrap_or_default()
    }

    /// Why a pod has ended or is being deleted, as far as the cluster still says.
    pub fn cause_of_end(&self, pod_index: usize) -> Option<String> {
        let pod = self.pod(pod_index);
        if pod.is_some_and(Object::is_active) {
            return None;
        }
        let disruption =
            pod.and_then(|pod| pod.entry("/status/conditions", "type", "DisruptionTarget"));
        let is_removal =
            |reason: &str| ["Evicted", "Preempted", "TaintManagerEviction"].contains(&reason);
        let state = self.container_state(pod_index);
        let is_deleted = pod.is_none_or(Object::is_being_deleted);
        let cause = disruption
            .and_then(|condition| quote(&condition, ""))
            .or_else(|| quote(self.pod_event(pod_index, is_removal)?, ""))
            .or_else(|| quote(pod?, "/status"))
            .or_else(|| quote(&state, "/terminated").filter(|_| !is_deleted));
        Some(cause.unwrap_or_else(|| "it no longer exists, or is being deleted".to_owned()))
    }

    pub fn obstacle(&self, pod_index: usize) -> Option<Obstacle> {
        let host = host_name(pod_index);
        let obstacle = |cause: String, fix: &str, patience| {
            Some(Obstacle { refusal: Refusal::new(cause, fix), patience })
        };
        if let Some(event) = self.claim_event(pod_index)
            && let Some(class) = &self.plan.options.storage_class
            && event.text("/message").contains(&format!("\"{class}\" not found"))
        {
            let cause = format!("there is no storage class `{class}` ({})", quote(event, "")?);
            let fix = "your role may not list the classes, so ask the cluster's administrator";
            return obstacle(cause, fix, Duration::ZERO);
        }
        if self.pod(pod_index).is_none() {
            let job_name = self.plan.run.job_name(pod_index);
            let event = self.latest_event(|event| {
                event.text("/involvedObject/name") == job_name
                    && event.text("/reason") == "FailedCreate"
            })?;
            let message = event.text("/message");
            let fix = if message.contains(" quota: ") {
                QUOTA_FIX
            } else {
                "--run-as, --pod-cpus, --pod-memory and --image change what such a policy sees; \
                 --dry-run shows the manifests"
            };
            return obstacle(
                format!("the cluster refuses {host}: {message}"),
                fix,
                CREATION_PATIENCE,
            );
        }
        let state = self.container_state(pod_index);
        if let Some(cause) = self.cause_of_end(pod_index) {
            let fix = if matches!(state.text("/terminated/reason"), "StartError" | "Error") {
                "an image needs `sh`, unless it holds iogauge of this version; --agent-in-image \
                 says where it does"
            } else {
                RETRY_FIX
            };
            return obstacle(format!("{host} ended at its start: {cause}"), fix, Duration::ZERO);
        }

        let reason = state.text("/waiting/reason");
        if reason.starts_with("CreateContainer") {
            let cause =
                format!("the container of {host} cannot be made: {}", quote(&state, "/waiting")?);
            return obstacle(cause, "check the image, and --run-as", PULL_PATIENCE);
        }
        if !PULL_FAILURES.contains(&reason) && !IMAGE_MISTAKES.contains(&reason) {
            return None;
        }
        // The state soon says only that the kubelet is waiting, while an event keeps the cause.
        let pod_name = self.pod(pod_index)?.name();
        let event = self.latest_event(|event| {
            event.text("/involvedObject/name") == pod_name
                && event.text("/message").starts_with("Failed to pull")
        });
        let message = event.map_or(state.text("/waiting/message"), |event| event.text("/message"));
        obstacle(
            format!("the image {} cannot be pulled: {message}", self.plan.options.image()),
            "give --image one that the nodes can pull: any small image with a shell, or iogauge's own",
            if PULL_FAILURES.contains(&reason) { PULL_PATIENCE } else { Duration::ZERO },
        )
    }

    /// What a pod is waiting for, in the cluster's words.
    pub fn describe_wait(&self, pod_index: usize) -> String {
        let mut parts = Vec::new();
        if let Some(claim) = self.claim(pod_index).filter(|it| it.text("/status/phase") != "Bound")
        {
            let reason = self.claim_event(pod_index).and_then(|event| quote(event, ""));
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            parts.push(format!("its claim {} is pending{reason}", claim.name()));
        }
        let scheduling = self
            .pod(pod_index)
            .and_then(|it| it.entry("/status/conditions", "type", "PodScheduled"));
        if let Some(condition) = scheduling.filter(|it| it.text("/status") == "False") {
            let message = condition.text("/message");
            // The scheduler's remarks on a pending claim add nothing, and may be out of date.
            if parts.is_empty() || !message.to_lowercase().contains("persistentvolumeclaim") {
                parts.push(format!("no node takes it ({message})"));
            }
        } else if let Some(event) = self.pod_event(pod_index, |reason| reason != "FailedScheduling")
        {
            parts.extend(quote(event, ""));
        }
        if parts.is_empty() { "the cluster gives no reason".to_owned() } else { parts.join("; ") }
    }
}

/// The reason and the message at `pointer`, as in `FailedMount: the volume is busy`.
fn quote(object: &Object, pointer: &str) -> Option<String> {
    let reason = object.optional_text(&format!("{pointer}/reason"))?;
    let message = object.text(&format!("{pointer}/message")).split_whitespace();
    let message = Vec::from_iter(message).join(" ");
    Some(if message.is_empty() { reason } else { format!("{reason}: {message}") })
}

pub struct Startup<'a> {
    pub kubectl: &'a Kubectl,
    pub plan: &'a PodPlan,
    /// The claims that existed before. They do not have this run's labels.
    pub earlier_claims: Vec<Object>,
    pub started: Instant,
    pub claims_made: Instant,
    pub notify: &'a Notify,
}

impl Startup<'_> {
    pub fn wait_until_running(&self) -> Result<StartedPods, Refusal> {
        let pod_indexes = 0..self.plan.volumes.pod_count;
        let timeout = self.plan.options.start_timeout();
        let mut result = StartedPods::default();
        let mut obstacle_times = BTreeMap::new();
        let mut seen_pods = BTreeSet::new();
        let mut events = Ok(Vec::new());
        let mut last_events_time = self.started;
        let mut last_status_time = self.started;
        loop {
            let mut snapshot = self.read_objects()?;
            self.record_times(&snapshot, &mut result);
            let waiting =
                Vec::from_iter(pod_indexes.clone().filter(|&it| !snapshot.is_running(it)));
            let Some(&first_waiting) = waiting.first() else {
                result.pods = pod_indexes.filter_map(|it| snapshot.pod(it).cloned()).collect();
                return Ok(result);
            };

            let elapsed = self.started.elapsed();
            let is_late = elapsed >= timeout;
            if is_late || last_events_time.elapsed() >= EVENTS_INTERVAL {
                events = self.kubectl.get(&["events"]);
                last_events_time = Instant::now();
            }
            snapshot.events = events.clone().unwrap_or_default();
            for &pod_index in &waiting {
                if snapshot.pod(pod_index).is_none() && seen_pods.contains(&pod_index) {
                    let cause = format!("{} was deleted while it started", host_name(pod_index));
                    return Err(Refusal::new(cause, RETRY_FIX));
                }
                let Some(Obstacle { refusal, patience }) = snapshot.obstacle(pod_index) else {
                    continue;
                };
                let key = (pod_index, patience);
                let since: &mut Instant = obstacle_times.entry(key).or_insert_with(Instant::now);
                if is_late || since.elapsed() >= patience {
                    return Err(refusal);
                }
            }
            seen_pods.extend(pod_indexes.clone().filter(|&index| snapshot.pod(index).is_some()));
            if is_late {
                return Err(self.too_late(&snapshot, &waiting, events.err()));
            }
            if last_status_time.elapsed() >= STATUS_INTERVAL {
                last_status_time = Instant::now();
                let reason = snapshot.describe_wait(first_waiting);
                self.notify.status(&format!("Waiting for {}: {reason}", host_name(first_waiting)));
            }
            std::thread::sleep((elapsed / 20).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
        }
    }

    fn read_objects(&self) -> Result<Snapshot<'_>, Refusal> {
        let mut objects = self
            .kubectl
            .get(&["pods,persistentvolumeclaims", &self.plan.run.selector()])
            .map_err(|error| error.refusal("see whether the pods have started"))?;
        objects.extend_from_slice(&self.earlier_claims);
        Ok(Snapshot { plan: self.plan, objects, events: Vec::new() })
    }

    /// The cluster does not record when a claim was bound, so these are the times of first sight.
    fn record_times(&self, snapshot: &Snapshot<'_>, result: &mut StartedPods) {
        let tenths_since = |time: Instant| (time.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        for pod_index in 0..self.plan.volumes.pod_count {
            if snapshot.is_running(pod_index) {
                result.start_times_s.entry(pod_index).or_insert(tenths_since(self.started));
            }
            // The pods are listed before the claims, so a running pod's claim is seen as bound.
            if let Some(claim) = snapshot.claim(pod_index)
                && claim.text("/status/phase") == "Bound"
            {
                let name = claim.name().to_owned();
                result.bind_times_s.entry(name).or_insert(tenths_since(self.claims_made));
            }
        }
    }

    fn too_late(
        &self,
        snapshot: &Snapshot<'_>,
        waiting: &[usize],
        events_error: Option<KubectlError>,
    ) -> Refusal {
        let others = match waiting.len() {
            1 => String::new(),
            count => format!(", like {},", counted(count as u64 - 1, "other pod")),
        };
        let mut cause = format!(
            "{}{others} did not start within {}: {}",
            host_name(waiting[0]),
            show_seconds(self.plan.options.start_timeout().as_secs_f64()),
            snapshot.describe_wait(waiting[0])
        );
        if let Some(error) = events_error {
            cause += &format!("; {}", error.refusal("read the events").cause);
        }
        let fix = "check that the class can provide this size and mode, and that a node can take \
             the pod; if the cluster is only slow, raise --start-timeout";
        Refusal::new(cause, fix)
    }
}
