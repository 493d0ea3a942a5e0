//! The lines that say what each drive reported about itself, over all the runs of a result.

use std::collections::BTreeMap;

use iogauge_core::judge::Run;
use iogauge_core::schema::v1::result::{Drive, EbsLimits};
use iogauge_core::units::{show_bytes, show_seconds};

use crate::page::Section;

const MAX_SHOWN_DRIVES: usize = 12;

pub fn write(section: &mut Section, runs: &[Run]) {
    let mut reports_by_drive: BTreeMap<String, Vec<&Drive>> = BTreeMap::new();
    for run in runs {
        for drive in &run.drives {
            reports_by_drive.entry(drive.name.clone()).or_default().push(drive);
        }
        for host in &run.hosts {
            for drive in &host.drives {
                let name = format!("{} on {}", drive.name, host.name);
                reports_by_drive.entry(name).or_default().push(drive);
            }
        }
    }
    for (name, reports) in reports_by_drive.iter().take(MAX_SHOWN_DRIVES) {
        let facts: Vec<String> = describe(reports).into_iter().flatten().collect();
        if !facts.is_empty() {
            section.fact("Drive", &format!("{name}: {}", facts.join(", ")));
        }
    }
}

fn describe(reports: &[&Drive]) -> [Option<String>; 8] {
    let temperatures = reports.iter().filter_map(|drive| drive.max_temperature_celsius);
    let wear_pct = reports.iter().filter_map(|drive| drive.wear_pct).max();
    let throttled_s: u64 = reports.iter().filter_map(|drive| drive.throttled_s).sum();
    let over_limit = |limit: &str, time_s: fn(EbsLimits) -> f64| {
        let total_s: f64 = reports.iter().filter_map(|drive| drive.ebs).map(time_s).sum();
        (total_s > 0.0).then(|| format!("over the {limit} limit for {}", show_seconds(total_s)))
    };
    [
        temperatures.reduce(f64::max).map(|celsius| format!("up to {celsius:.0} °C")),
        (throttled_s > 0).then(|| format!("throttled for {}", show_seconds(throttled_s as f64))),
        wear_pct.map(|pct| format!("{pct}% of its rated life used")),
        describe_write_amplification(reports),
        over_limit("volume's IOPS", |limits| limits.over_volume_iops_s),
        over_limit("volume's throughput", |limits| limits.over_volume_throughput_s),
        over_limit("instance's IOPS", |limits| limits.over_instance_iops_s),
        over_limit("instance's throughput", |limits| limits.over_instance_throughput_s),
    ]
}

/// The mean over the runs that wrote enough to tell, weighted by how much each wrote.
fn describe_write_amplification(reports: &[&Drive]) -> Option<String> {
    let mut host_bytes = 0.0;
    let mut media_bytes = 0.0;
    for drive in reports {
        if let Some((ratio, bytes)) = drive.write_amplification.zip(drive.host_written_bytes) {
            host_bytes += bytes as f64;
            media_bytes += ratio * bytes as f64;
        }
    }
    (host_bytes > 0.0).then(|| {
        let written = show_bytes(host_bytes as u64);
        format!("write amplification {:.2} over {written}", media_bytes / host_bytes)
    })
}
