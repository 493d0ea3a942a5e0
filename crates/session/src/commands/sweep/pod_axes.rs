//! The axes of a sweep that choose the volumes of Kubernetes pods.

use iogauge_core::Refusal;
use iogauge_core::units::parse_bytes;
use iogauge_core::workload::{Axis, VOLUME_KEYS};
use iogauge_remote::{PodOptions, parse_volume_mode};

use crate::request::Hosts;

pub fn is_volume_axis(axis: &Axis) -> bool {
    !axis.is_custom && VOLUME_KEYS.contains(&axis.name.as_str())
}

/// The pods for one value of each axis. `None` if the sweep does not run in pods.
pub fn pod_options<'a>(
    hosts: Option<&Hosts>,
    axis_values: impl Iterator<Item = (&'a Axis, &'a String)>,
) -> Result<Option<PodOptions>, Refusal> {
    let mut options = hosts.and_then(Hosts::pod_options).cloned();
    for (axis, value) in axis_values.filter(|(axis, _)| is_volume_axis(axis)) {
        let name = &axis.name;
        let at_axis = |refusal: Refusal| refusal.at(axis.location.clone());
        if options.is_none() && hosts.is_some() {
            let cause = format!("`{name}` applies to Kubernetes pods, and not to other hosts");
            return Err(at_axis(Refusal::new(cause, "leave --hosts or --launcher out")));
        }
        let options = options.get_or_insert_default();
        let was_given = match name.as_str() {
            "storage-class" => options.storage_class.replace(value.clone()).is_some(),
            "volume-mode" => {
                options.volume_mode.replace(parse_volume_mode(value).map_err(at_axis)?).is_some()
            }
            _ => options.volume_size_bytes.replace(parse_bytes(value).map_err(at_axis)?).is_some(),
        };
        if was_given {
            let cause = format!("`{name}` is varied, but --{name} also gives it a value");
            return Err(at_axis(Refusal::new(cause, format!("leave --{name} out"))));
        }
        options.group_name = Some(match &options.group_name {
            Some(earlier_values) => format!("{earlier_values}/{value}"),
            None => value.clone(),
        });
    }
    Ok(options)
}
