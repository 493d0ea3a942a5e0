//! The flags that run a test in Kubernetes pods.

use std::path::PathBuf;

use clap::Args;
use iogauge_core::schema::v1::pods::VolumeMode;
use iogauge_core::units::{parse_bytes, parse_number, parse_seconds};
use iogauge_session::{PodOptions, RunAs, Toleration, parse_volume_mode};

use super::values::{for_clap, parse_name_and_value};

#[derive(Debug, Args)]
#[command(next_help_heading = "Kubernetes")]
#[group(id = "in-pods")]
pub struct KubernetesArgs {
    /// Tests new volumes of this storage class, from pods. Default: the cluster's default class
    #[arg(long, value_name = "NAME")]
    storage_class: Option<String>,
    /// The number of pods. Default: 1
    #[arg(long, value_name = "N")]
    pods: Option<u32>,
    /// Default: the namespace of kubectl's context
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Default: kubectl's current context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Uses Kubernetes with all defaults. Any other flag of this group implies it
    #[arg(long)]
    kubernetes: bool,
    /// `file` for a file system, or `block` for a raw device. Default: file
    #[arg(long, value_name = "MODE", value_parser = for_clap(parse_volume_mode))]
    volume_mode: Option<VolumeMode>,
    /// The size of each new volume. Default: as much as the test needs
    #[arg(long, value_name = "SIZE", value_parser = for_clap(parse_bytes))]
    volume_size: Option<u64>,
    /// Gives all pods one ReadWriteMany volume
    #[arg(long)]
    shared: bool,
    /// Uses this existing claim, in a subdirectory, and never deletes it. Several get a pod each
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    claim: Vec<String>,
    /// iogauge's own image, or any with a shell, into which iogauge is copied. Default: busybox
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// The path of iogauge in an --image that is not called iogauge. It then needs no shell
    #[arg(long, value_name = "PATH")]
    agent_in_image: Option<String>,
    /// An iogauge for Linux, to copy into the pods. Default: this program
    #[arg(long, value_name = "FILE")]
    agent_file: Option<PathBuf>,
    /// Uses only nodes with this label
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = parse_name_and_value)]
    node_selector: Vec<(String, String)>,
    /// Also uses nodes with this taint
    #[arg(long, value_name = "KEY[=VALUE][:EFFECT]", value_parser = for_clap(Toleration::parse))]
    toleration: Vec<Toleration>,
    /// The cores that each pod requests, and is limited to. Default: the namespace's default
    #[arg(long, value_name = "N", value_parser = for_clap(parse_number))]
    pod_cpus: Option<f64>,
    /// The memory that each pod requests, and is limited to. Default: the namespace's default
    #[arg(long, value_name = "SIZE", value_parser = for_clap(parse_bytes))]
    pod_memory: Option<u64>,
    /// The user and group of the pods. Default: 65532
    #[arg(long, value_name = "UID[:GID]", value_parser = for_clap(RunAs::parse))]
    run_as: Option<RunAs>,
    /// Has Kubernetes give every file of the volume to this group, even in a --claim
    #[arg(long, value_name = "GID")]
    fs_group: Option<u32>,
    /// How long the pods and their volumes may take to start. Default: 5m
    #[arg(long, value_name = "TIME", value_parser = for_clap(parse_seconds))]
    start_timeout: Option<f64>,
    /// The kubectl command, with any options. Default: kubectl
    #[arg(long, value_name = "COMMAND")]
    kubectl: Option<String>,
}

impl KubernetesArgs {
    /// `None` if none of these flags was given.
    pub fn to_options(&self) -> Option<PodOptions> {
        let options = PodOptions {
            kubectl_command: self.kubectl.clone(),
            context: self.context.clone(),
            namespace: self.namespace.clone(),
            pod_count: self.pods,
            storage_class: self.storage_class.clone(),
            volume_mode: self.volume_mode,
            volume_size_bytes: self.volume_size,
            is_shared: self.shared,
            claims: self.claim.clone(),
            image: self.image.clone(),
            agent_in_image: self.agent_in_image.clone(),
            agent_file: self.agent_file.clone(),
            node_selectors: self.node_selector.clone(),
            tolerations: self.toleration.clone(),
            cpu_cores: self.pod_cpus,
            memory_bytes: self.pod_memory,
            run_as: self.run_as,
            fs_group: self.fs_group,
            start_timeout_s: self.start_timeout,
            group_name: None,
        };
        (self.kubernetes || options != PodOptions::default()).then_some(options)
    }
}
