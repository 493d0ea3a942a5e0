//! Gets iogauge into pods that run, and starts the agents there with `kubectl exec`.

use std::fs::File;
use std::path::Path;
use std::process::Child;
use std::time::Instant;

use iogauge_core::Refusal;
use iogauge_core::runner::Cancel;
use iogauge_core::schema::v1::pods::Pod;
use serde_json::json;

use super::in_pod::POD_DIRECTORY;
use super::kubectl::{Kubectl, KubectlError};
use super::manifests::PodPlan;
use super::pod_set::PodSet;
use super::program::{LocalProgram, OTHER_PROGRAM_FIX, STATIC_BUILD_FIX};
use crate::agent_pool::AgentPool;
use crate::connected_agent::{AgentRegistrar, ConnectedAgent};
use crate::protocol::VERSION;
use crate::transport::Transport;
use crate::transport::agent_process::{AgentProcess, StartError, start_agent_process};
use crate::transport::parallel::for_each_host;

/// Takes the pod's directory and the wanted version. Prints `installed`, or else the architecture.
const PROBE_SCRIPT: &str = r#"if [ "$(iogauge --version 2>/dev/null)" = "$2" ]; then
ln -s "$(command -v iogauge)" "$1/iogauge" && echo installed; else uname -m; fi"#;
/// Takes the pod's directory, a file name and the file's size.
const COPY_SCRIPT: &str = r#"cd "$1" && cat > "$2" && chmod 755 "$2" || exit 1
[ $(wc -c < "$2") -eq "$3" ] || { echo "the copy of $2 is incomplete" >&2; exit 1; }"#;
/// Takes the pod's directory and the name of the dynamic loader there. Writes the script `start`,
/// which runs the copy with the libraries in that directory, whatever the image has.
const WRITE_STARTER_SCRIPT: &str = r#"cd "$1" &&
printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "$1/$2" "$1" "$1/copy" > start &&
chmod 755 start"#;
/// Takes the pod's directory, a file name and the wanted version. The file is named `iogauge` last,
/// because the pod's main process starts it then.
const ACTIVATE_SCRIPT: &str = r#"cd "$1" || exit 1
version=$("./$2" --version) || exit 86
[ "$version" = "$3" ] || { echo "it is $version, and the coordinator is $3" >&2; exit 87; }
mv "$2" iogauge"#;
const EXIT_DOES_NOT_RUN: i32 = 86;
const EXIT_OTHER_VERSION: i32 = 87;

#[derive(Debug)]
pub struct PodTransport {
    kubectl: Kubectl,
    plan: PodPlan,
    pods: Vec<Pod>,
    /// The Jobs end soon after this, unless their agents run by then.
    deadline: Instant,
}

impl PodTransport {
    pub fn new(set: &PodSet) -> PodTransport {
        PodTransport {
            kubectl: set.kubectl.clone(),
            plan: set.plan.clone(),
            pods: set.pods.clone(),
            deadline: set.started + set.plan.options.start_timeout(),
        }
    }

    /// Returns how to call iogauge in the pod.
    pub fn install(&self, pod: &Pod) -> Result<String, Refusal> {
        let Some(program) = &self.plan.program else {
            return Ok(self.plan.options.program_in_image().unwrap_or_default().to_owned());
        };
        let version = format!("iogauge {VERSION}");
        // A file that the user has named is copied in any case.
        let accepted = if self.plan.options.agent_file.is_some() { "none" } else { &version };
        let probe = ["sh", "-c", PROBE_SCRIPT, "sh", POD_DIRECTORY, accepted];
        let answer = self
            .kubectl
            .exec(&pod.name, &probe, None)
            .map_err(|error| self.refusal(&error, &format!("run a command in {}", pod.host)))?;
        if answer.trim() != "installed" {
            check_architecture(program, pod, answer.trim())?;
            self.copy(program, pod, &version)?;
        }
        Ok(format!("{POD_DIRECTORY}/iogauge"))
    }

    /// A dynamically linked program gets its libraries only if those of the image do not do.
    fn copy(&self, program: &LocalProgram, pod: &Pod, version: &str) -> Result<(), Refusal> {
        let copy_failed = |error| self.refusal(&error, &format!("copy iogauge into {}", pod.host));
        let activate = |name| self.run_script(pod, ACTIVATE_SCRIPT, &[name, version], None);
        self.copy_file(&program.path, pod, "copy")?;
        let mut outcome = activate("copy");
        if let Err(KubectlError::Failed { exit_code: Some(EXIT_DOES_NOT_RUN), .. }) = &outcome
            && let Some(libraries) = &program.libraries
        {
            for library in &libraries.files {
                self.copy_file(&library.path, pod, &library.name)?;
            }
            self.run_script(pod, WRITE_STARTER_SCRIPT, &[&libraries.loader_name], None)
                .map_err(copy_failed)?;
            outcome = activate("start");
        }
        match outcome {
            Ok(()) => Ok(()),
            Err(KubectlError::Failed { exit_code: Some(code), message })
                if [EXIT_DOES_NOT_RUN, EXIT_OTHER_VERSION].contains(&code) =>
            {
                let lacks_libraries = code == EXIT_DOES_NOT_RUN && program.for_linux()?.is_dynamic;
                let (why, fix) = if lacks_libraries {
                    (" is dynamically linked, and", STATIC_BUILD_FIX)
                } else {
                    ("", OTHER_PROGRAM_FIX)
                };
                let path = program.path.display();
                let cause = format!("{path}{why} cannot run in the image {}: {message}", pod.image);
                Err(Refusal::new(cause, fix))
            }
            Err(error) => Err(copy_failed(error)),
        }
    }

    fn copy_file(&self, path: &Path, pod: &Pod, name_in_pod: &str) -> Result<(), Refusal> {
        let unreadable = |error| {
            Refusal::new(format!("cannot read {}: {error}", path.display()), OTHER_PROGRAM_FIX)
        };
        let file = File::open(path).map_err(unreadable)?;
        let size_bytes = file.metadata().map_err(unreadable)?.len().to_string();
        self.run_script(pod, COPY_SCRIPT, &[name_in_pod, &size_bytes], Some(file))
            .map_err(|error| self.refusal(&error, &format!("copy iogauge into {}", pod.host)))
    }

    /// The script gets the pod's directory, and then the arguments.
    fn run_script(
        &self,
        pod: &Pod,
        script: &str,
        arguments: &[&str],
        input: Option<File>,
    ) -> Result<(), KubectlError> {
        let words = [&["sh", "-c", script, "sh", POD_DIRECTORY], arguments].concat();
        let kubectl = self.kubectl.with_timeout(self.plan.options.start_timeout());
        kubectl.exec(&pod.name, &words, input).map(drop)
    }

    fn connect(
        &self,
        pod_index: usize,
        registrar: &AgentRegistrar,
    ) -> Result<(ConnectedAgent, Child), Refusal> {
        let pod = &self.pods[pod_index];
        let command = self.kubectl.link_command(&pod.name, &[&self.install(pod)?, "agent"])?;
        let AgentProcess { hello, link, mut child } =
            start_agent_process(command).map_err(|error| {
                let message = match error {
                    StartError::ProgramNotFound => "the image has no iogauge".to_owned(),
                    StartError::ShellFailed(output) | StartError::Unreachable(output) => output,
                };
                let error = KubectlError::Failed { exit_code: None, message };
                self.refusal(&error, &format!("start the agent in {}", pod.host))
            })?;
        match registrar.register(pod_index, pod.host.clone(), hello, link) {
            Ok(agent) => Ok((agent, child)),
            Err(refusal) => {
                let _ = child.kill().and_then(|()| child.wait());
                Err(Refusal { fix: "give --image one of this version".to_owned(), ..refusal })
            }
        }
    }

    fn refusal(&self, error: &KubectlError, action: &str) -> Refusal {
        let refusal = error.refusal(action);
        if Instant::now() < self.deadline || error.is_forbidden() {
            return refusal;
        }
        Refusal { fix: "the time for starting is over; raise --start-timeout".into(), ..refusal }
    }

    /// From now on each Job ends with its agent, however long the test takes.
    fn lift_deadlines(&self) -> Result<(), Refusal> {
        let names = Vec::from_iter((0..self.pods.len()).map(|it| self.plan.run.job_name(it)));
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        self.kubectl
            .uninterrupted(names.len())
            .patch("jobs", &names, &json!({ "spec": { "activeDeadlineSeconds": null } }))
            .map_err(|error| self.refusal(&error, "lift the deadline of the pods"))
    }
}

impl Transport for PodTransport {
    fn start_agents(&self, _cancel: &Cancel) -> Result<AgentPool, Refusal> {
        let (mut pool, registrar) = AgentPool::new();
        let mut first_refusal = None;
        for outcome in for_each_host(self.pods.len(), |index| self.connect(index, &registrar)) {
            match outcome {
                Ok((agent, process)) => {
                    pool.add_agent(agent);
                    pool.add_process(process);
                }
                Err(refusal) => _ = first_refusal.get_or_insert(refusal),
            }
        }
        if let Some(refusal) = first_refusal {
            return Err(refusal);
        }
        self.lift_deadlines()?;
        Ok(pool)
    }
}

fn check_architecture(program: &LocalProgram, pod: &Pod, machine: &str) -> Result<(), Refusal> {
    let architecture = program.for_linux()?.architecture;
    if machine == architecture.kernel_name {
        return Ok(());
    }
    Err(Refusal::new(
        format!(
            "{} is built for {}, but the node {} is {machine}",
            program.path.display(),
            architecture.kernel_name,
            pod.node
        ),
        format!(
            "name a static iogauge for {machine} with --agent-file, or an image that holds one with \
             --image; or add --node-selector kubernetes.io/arch={}",
            architecture.node_label
        ),
    ))
}
