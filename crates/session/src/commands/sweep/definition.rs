//! What a sweep consists of: its combinations, and the targets and disk layout of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use iogauge_core::Refusal;
use iogauge_core::bucket_access::is_bucket_url;
use iogauge_core::schema::v1::result::Sweep;
use iogauge_core::workload::{Axis, Experiment, LAYOUT_KEYS, Test, Workload};
use iogauge_engine::StorageOptions;
use iogauge_host::disk_layout::DiskLayout;
use iogauge_host::prelude::*;
use iogauge_host::{Access, FileIdentity};
use iogauge_remote::PodOptions;
use iogauge_study::SweepMatrix;

use super::pod_axes::{is_volume_axis, pod_options};
use crate::measurement::{random_seed, refuse_commands_from_file};
use crate::request::RunRequest;

/// The axis whose values are paths of targets.
const TARGET_AXIS: &str = "target";

#[derive(Debug)]
pub struct SweepDefinition<'a> {
    pub request: &'a RunRequest,
    pub experiment: Experiment,
    pub matrix: SweepMatrix,
    /// For each combination, its pods if it runs in Kubernetes.
    pods: Vec<Option<PodOptions>>,
}

/// Combinations that have the same targets. They share a runner, and so they share their test files.
#[derive(Debug)]
pub struct TargetGroup {
    /// Indices into the matrix's combinations.
    pub combinations: Vec<usize>,
    pub storage: StorageOptions,
    pub pods: Option<PodOptions>,
}

impl<'a> SweepDefinition<'a> {
    /// `axes` and `layout` come from the command line, and override those of the workload.
    pub fn new(
        request: &'a RunRequest,
        workload: &Workload,
        axes: Vec<Axis>,
        layout: Vec<Axis>,
    ) -> Result<Self, Refusal> {
        let mut experiment = workload.experiment().clone();
        experiment.override_with(axes, layout);
        let matrix =
            SweepMatrix::new(workload, &request.workload.overrides, experiment.axes.clone())?;
        refuse_commands_from_file(request, matrix.tests())?;
        let mut pods = Vec::new();
        for combination in &matrix.combinations {
            let axis_values = matrix.axes.iter().zip(&combination.values);
            pods.push(pod_options(request.hosts.as_ref(), axis_values)?);
        }
        let sweep = SweepDefinition { request, experiment, matrix, pods };
        sweep.refuse_tags_named_like_axes()?;
        sweep.refuse_conflicting_axes()?;
        Ok(sweep)
    }

    /// Whether the targets are spare disks on which a layout is built.
    pub fn builds_layouts(&self) -> bool {
        self.first_layout_axis().is_some()
    }

    pub fn layout_of(&self, combination: usize) -> Result<DiskLayout, Refusal> {
        let mut settings: BTreeMap<&str, &str> = BTreeMap::new();
        for axis in &self.experiment.layout {
            if let Some(value) = axis.values.first() {
                settings.insert(&axis.name, value);
            }
        }
        let varied_values = &self.matrix.combinations[combination].values;
        for (axis, value) in self.matrix.axes.iter().zip(varied_values) {
            settings.insert(&axis.name, value);
        }
        DiskLayout::new(|key| settings.get(key).copied(), self.request.targets.len())
    }

    pub fn tests_of(&self, combinations: &[usize]) -> Vec<Test> {
        combinations
            .iter()
            .flat_map(|&index| self.matrix.combinations[index].tests.clone())
            .collect()
    }

    pub fn varied_targets(&self) -> Vec<PathBuf> {
        let target_axes = self.matrix.axes.iter().filter(|axis| axis.name == TARGET_AXIS);
        target_axes.flat_map(|axis| &axis.values).map(PathBuf::from).collect()
    }

    /// `built_layout` is the path of the layout that has been built for these combinations, if any.
    pub fn group_by_target(
        &self,
        combinations: &[usize],
        built_layout: Option<&Path>,
    ) -> Vec<TargetGroup> {
        let mut by_varied_target: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &index in combinations {
            let mut labels = self.matrix.labels(index);
            let volume_axes = self.matrix.axes.iter().filter(|axis| is_volume_axis(axis));
            let volume_values: Vec<_> = volume_axes.map(|axis| labels.remove(&axis.name)).collect();
            let varied_target = labels.remove(TARGET_AXIS);
            by_varied_target.entry((varied_target, volume_values)).or_default().push(index);
        }
        let mut groups = Vec::new();
        for ((varied_target, _), combinations) in by_varied_target {
            let mut storage = self.request.storage_options();
            if let Some(path) = built_layout {
                narrow_to_target(&mut storage, path);
                // The user's consent for the spare disks covers what was built on them.
                storage.consent.overwrite.push(path.to_owned());
            } else if let Some(path) = varied_target {
                narrow_to_target(&mut storage, Path::new(&path));
            }
            let pods = self.pods[combinations[0]].clone();
            groups.push(TargetGroup { combinations, storage, pods });
        }
        groups
    }

    pub fn refuse_commands_without_consent(&self) -> Result<(), Refusal> {
        match self.experiment.setup.as_ref().or(self.experiment.teardown.as_ref()) {
            Some(command) if !self.request.workload.allow_commands => Err(Refusal::new(
                format!("the experiment file would run commands, such as `{command}`"),
                "read them with --dry-run, and add --allow-commands if you trust them",
            )),
            _ => Ok(()),
        }
    }

    /// What the result records about the sweep, so that it can be resumed.
    pub fn to_record(&self) -> Sweep {
        let combinations = self.matrix.combinations.iter();
        let targets = self.request.all_targets().cloned().chain(self.varied_targets());
        Sweep {
            axes: self.matrix.axes.iter().map(|axis| axis.name.clone()).collect(),
            combinations: combinations.map(|combination| combination.values.clone()).collect(),
            seed: self.matrix.tests().find_map(|test| test.seed).unwrap_or_else(random_seed),
            fingerprint: self.matrix.fingerprint(&self.fingerprint_context()),
            devices: targets.filter_map(|path| identify_device(&path)).collect(),
        }
    }

    /// Everything besides the matrix that must be the same for a sweep to be resumed. This text is
    /// hashed into a saved fingerprint, so its exact form must not change.
    fn fingerprint_context(&self) -> String {
        let to_absolute = |path: &PathBuf| {
            std::path::absolute(path).ok().filter(|_| !is_bucket_url(path)).unwrap_or(path.clone())
        };
        let targets: Vec<PathBuf> = self.request.targets.iter().map(to_absolute).collect();
        let Experiment { layout, setup, teardown, .. } = &self.experiment;
        let layout: Vec<_> = layout.iter().map(|axis| (&axis.name, &axis.values)).collect();
        let mut context =
            format!("{:?}", (targets, &self.request.bindings, layout, setup, teardown));
        context += &self.request.bucket_access.endpoints.join(" ");
        if let Some(pods) = &self.pods[0] {
            let place = (&pods.context, &pods.namespace, pods.pod_count, &pods.claims);
            let volume = (&pods.storage_class, pods.volume_mode, pods.volume_size_bytes);
            context += &format!("{:?}", (place, volume, pods.is_shared));
        }
        context
    }

    /// The varied axes, followed by the fixed settings of the layout.
    fn all_axes(&self) -> impl Iterator<Item = &Axis> {
        self.experiment.axes.iter().chain(&self.experiment.layout)
    }

    fn first_layout_axis(&self) -> Option<&Axis> {
        self.all_axes().find(|axis| is_layout_axis(axis))
    }

    fn refuse_tags_named_like_axes(&self) -> Result<(), Refusal> {
        let tags = &self.request.naming.tags;
        match self.matrix.axes.iter().find(|axis| tags.contains_key(&axis.name)) {
            Some(axis) => Err(Refusal::new(
                format!("`{}` is the name of both a tag and a varied setting", axis.name),
                "give the tag another name",
            )),
            None => Ok(()),
        }
    }

    fn refuse_conflicting_axes(&self) -> Result<(), Refusal> {
        let refuse = |axis: &Axis, cause: &str, fix: &str| {
            Err(Refusal::new(cause, fix).at(axis.location.clone()))
        };
        if let Some(axis) = self.first_layout_axis()
            && (self.request.hosts.is_some() || self.pods[0].is_some())
        {
            let cause = "a disk layout can be built only on this machine, not on other hosts";
            return refuse(axis, cause, "build the layout on the hosts with a `setup` command");
        }
        if let Some(axis) =
            self.all_axes().find(|it| is_volume_axis(it) && it.name == "volume-size")
            && self.request.keep_files
        {
            let cause = "only one set of volumes can be kept for each storage class";
            return refuse(axis, cause, "leave --keep out");
        }
        if let Some(axis) = self.all_axes().find(|axis| axis.is_custom)
            && self.experiment.setup.is_none()
        {
            let cause = format!("no command would apply the custom setting `{}`", axis.name);
            return refuse(axis, &cause, "add a `setup` command to [sweep]");
        }
        if let Some(axis) = self.all_axes().find(|axis| axis.name == TARGET_AXIS)
            && (self.builds_layouts() || !self.request.targets.is_empty())
        {
            let cause = "`target` is varied, but the command also names targets or a disk layout";
            return refuse(axis, cause, "either vary `target`, or name the targets");
        }
        if let Some(axis) = self.first_layout_axis()
            && self.request.keep_files
        {
            let cause = "a disk layout is always removed at the end, so its files cannot be kept";
            return refuse(axis, cause, "leave --keep out");
        }
        Ok(())
    }
}

pub fn is_layout_axis(axis: &Axis) -> bool {
    LAYOUT_KEYS.contains(&axis.name.as_str())
}

/// Makes `target` the only plain target. The consent for other targets and for spare disks is
/// dropped, because a runner refuses consent for anything that it does not use.
fn narrow_to_target(storage: &mut StorageOptions, target: &Path) {
    let bound_targets = storage.bindings.iter().map(|(_, path)| path.as_path());
    let used_files: Vec<FileIdentity> =
        bound_targets.chain([target]).filter_map(|path| System::identity_at(path).ok()).collect();
    // Consent for a target on another host has the form HOST:PATH.
    let remote_suffix = format!(":{}", target.display());
    storage.consent.overwrite.retain(|path| match System::identity_at(path) {
        Ok(identity) => used_files.contains(&identity),
        Err(_) => path.to_string_lossy().ends_with(&remote_suffix),
    });
    storage.targets = vec![target.to_owned()];
}

/// A text that tells this device from any other, even after a reboot has changed the device names.
/// Returns `None` if `path` is not a device.
fn identify_device(path: &Path) -> Option<String> {
    let FileIdentity::Device(_) = System::identity_at(path).ok()? else { return None };
    let path = System::live().inspect(path).ok()?.path;
    let device = System::open_file(&path, Access::default()).ok()?;
    Some(format!("{} ({})", path.display(), System::fingerprint(&device).ok()?))
}
