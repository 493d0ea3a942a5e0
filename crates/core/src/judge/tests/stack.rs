//! The checks on made-up stacks, whose counters and states are given.

use std::collections::BTreeMap;

use super::{command_test, find_check, setup_of};
use crate::judge::{CheckId, Evidence, HostFacts, group_ending};
use crate::schema::v1::OpKind;
use crate::schema::v1::environment::{
    Backing, Device, DevicePath, DeviceState, FileSystem, Layer, RaidState, RaidSync, Target,
    TargetKind,
};
use crate::schema::v1::evidence::{DeviceCounts, Ending, Sample, Tally};
use crate::schema::v1::result::Verdict::{self, Pass, Unknown, Warn};
use crate::schema::v1::result::{Drive, DriveFault, EbsLimits, TelemetrySource};
use crate::units::{KIB, MIB, NS_PER_S};
use crate::workload::{Stream, Test};

const BLOCK_BYTES: u64 = 4 * KIB;

fn disk(name: &str) -> Device {
    Device { name: name.to_owned(), kind: "disk".to_owned(), ..Device::default() }
}

fn layer(name: &str, layer: Layer, below: &[&str]) -> Device {
    let below = below.iter().map(|name| (*name).to_owned()).collect();
    Device { kind: "dm".to_owned(), layer: Some(layer), below, ..disk(name) }
}

fn array(name: &str, level: &str, below: &[&str]) -> Device {
    let raid =
        RaidState { level: level.to_owned(), members: below.len() as u32, ..RaidState::default() };
    Device { kind: level.to_owned(), raid: Some(raid), ..layer(name, Layer::Raid, below) }
}

/// A raw target on these layers. The disks below them are added.
fn target_on(layers: &[Device]) -> Target {
    let mut target =
        Target { kind: TargetKind::Device, backing: Backing::Devices, ..Target::default() };
    target.devices = layers.to_vec();
    for name in layers.iter().flat_map(|device| &device.below) {
        if target.device(name).is_none() {
            target.devices.push(disk(name));
        }
    }
    target
}

/// A run of 10 s. The test's I/O and each device's counts are MiB read and MiB written.
fn run_on(target: Target, test_mib: (u64, u64), counted_mib: &[(&str, u64, u64)]) -> Evidence {
    let mut tally = Tally::default();
    for (kind, mib) in [(OpKind::Read, test_mib.0), (OpKind::Write, test_mib.1)] {
        let counts = tally.kinds.entry(kind.into()).or_default();
        counts.ops = mib * MIB / BLOCK_BYTES;
        counts.bytes = mib * MIB;
    }
    let mut sample =
        Sample { duration_ns: 10 * NS_PER_S, tallies: vec![tally], ..Sample::default() };
    for &(name, read_mib, written_mib) in counted_mib {
        let counts = DeviceCounts {
            read_ops: read_mib * MIB / BLOCK_BYTES,
            read_bytes: read_mib * MIB,
            write_ops: written_mib * MIB / BLOCK_BYTES,
            write_bytes: written_mib * MIB,
            ..DeviceCounts::default()
        };
        sample.usage.devices.insert(name.to_owned(), counts);
    }
    let unchanged = |device: &Device| DeviceState {
        name: device.name.clone(),
        raid: device.raid.clone(),
        sync_age_s: 0.0,
        paths: device.paths.clone(),
    };
    let device_states = target.devices.iter().map(unchanged).collect();
    let mut evidence = Evidence::new(setup_of(Test::of_streams(vec![Stream::default()])));
    evidence.setup.targets = vec![target];
    evidence.ending = Ending { device_states, ..Ending::default() };
    evidence.push(&sample);
    evidence
}

#[track_caller]
fn assert_check(evidence: &Evidence, id: CheckId, verdict: Verdict, words: &str) {
    let run = evidence.clone().assess(BTreeMap::new());
    let check = find_check(&run.checks, id);
    assert!(check.status == verdict && check.message.contains(words), "{check:?}");
}

#[track_caller]
fn assert_other_load(evidence: &Evidence, verdict: Verdict, words: &str) {
    assert_check(evidence, CheckId::OtherLoad, verdict, words);
}

fn raid_state(evidence: &mut Evidence) -> &mut RaidState {
    evidence.ending.device_states[0].raid.as_mut().unwrap()
}

#[test]
fn a_stack_is_described_from_the_top_down() {
    let mut raid5 = array("md0", "raid5", &["vda", "vdb", "vdc"]);
    raid5.raid.as_mut().unwrap().missing_members = 1;
    let mut target = target_on(&[layer("dm-0", Layer::Luks, &["md0"]), raid5]);
    target.file_system = Some(FileSystem { kind: "ext4".into(), ..FileSystem::default() });
    assert_eq!(target.describe_storage(), "ext4 on LUKS on RAID5 (degraded) of vda, vdb, vdc");

    let two_mirrors = target_on(&[
        layer("dm-0", Layer::Lvm, &["md0", "md1"]),
        array("md0", "raid1", &["sda", "sdb"]),
        array("md1", "raid1", &["sdc", "sdd"]),
    ]);
    assert_eq!(two_mirrors.describe_storage(), "LVM on [RAID1 of sda, sdb], [RAID1 of sdc, sdd]");
    assert_eq!(target_on(&[disk("sda")]).describe_storage(), "device sda");

    let cycle = target_on(&[layer("a", Layer::Lvm, &["b"]), layer("b", Layer::Lvm, &["b", "sda"])]);
    assert_eq!(cycle.describe_storage(), "LVM on LVM on sda");
}

#[test]
fn mirrors_and_parity_are_not_other_load_but_a_neighbour_on_them_is() {
    let lvm_on = |level| {
        target_on(&[layer("dm-0", Layer::Lvm, &["md0"]), array("md0", level, &["sda", "sdb"])])
    };
    let mirrored = [("dm-0", 50, 50), ("md0", 50, 50), ("sda", 25, 50), ("sdb", 25, 50)];
    assert_other_load(&run_on(lvm_on("raid1"), (50, 50), &mirrored), Pass, "sda, sdb moved 0 B");
    let parity = [("dm-0", 0, 50), ("md0", 0, 50), ("sda", 50, 50), ("sdb", 50, 50)];
    assert_other_load(&run_on(lvm_on("raid5"), (0, 50), &parity), Pass, "sda, sdb");

    let neighbour = [("dm-0", 0, 50), ("md0", 0, 70), ("sda", 70, 70), ("sdb", 70, 70)];
    assert_other_load(&run_on(lvm_on("raid5"), (0, 50), &neighbour), Warn, "2 MiB/s on sda, sdb");
    let member_read = [("dm-0", 50, 50), ("md0", 50, 50), ("sda", 55, 50), ("sdb", 25, 50)];
    assert_other_load(
        &run_on(lvm_on("raid1"), (50, 50), &member_read),
        Warn,
        "3 MiB/s on sda, sdb",
    );
}

#[test]
fn a_degraded_array_is_named_and_its_extra_reads_are_its_own() {
    let target = target_on(&[array("md0", "raid5", &["sda", "sdb", "sdc"])]);
    let counted = [("md0", 60, 0), ("sda", 40, 0), ("sdb", 40, 0), ("sdc", 0, 0)];
    let mut evidence = run_on(target, (60, 0), &counted);
    assert_check(&evidence, CheckId::Redundancy, Pass, "md0 had all of its 3 members");
    assert_other_load(&evidence, Warn, "sda, sdb, sdc");

    raid_state(&mut evidence).missing_members = 1;
    assert_check(&evidence, CheckId::Redundancy, Warn, "md0 was degraded: 1 of its 3");
    assert_other_load(&evidence, Pass, "sda, sdb, sdc");

    evidence.ending.device_states.clear();
    assert_check(&evidence, CheckId::Redundancy, Unknown, "not recorded");
}

#[test]
fn a_scrub_counts_unless_it_ended_before_the_measured_time() {
    let target = target_on(&[array("md0", "raid5", &["sda", "sdb"])]);
    let mut evidence = run_on(target, (0, 50), &[("md0", 0, 50), ("sda", 70, 50), ("sdb", 70, 50)]);
    raid_state(&mut evidence).sync = Some(RaidSync::Scrub);
    assert_other_load(&evidence, Warn, "A scrub of the array md0");
    evidence.ending.device_states[0].sync_age_s = 12.0;
    assert_other_load(&evidence, Pass, "");

    evidence.ending.device_states[0].sync_age_s = 2.0;
    evidence.setup.test = command_test();
    assert_check(&evidence, CheckId::Redundancy, Warn, "A scrub of the array md0");
}

#[test]
fn a_path_that_is_down_is_named() {
    let path = |name: &str, is_working| DevicePath { name: name.to_owned(), is_working };
    let paths = vec![path("sda", true), path("sdb", false)];
    let target = target_on(&[Device { paths, ..layer("dm-0", Layer::Multipath, &["sda", "sdb"]) }]);
    assert_eq!(target.describe_storage(), "multipath (1 of 2 paths down) of sda, sdb");
    assert_check(&run_on(target, (1, 0), &[]), CheckId::Redundancy, Warn, "was down: sdb");
}

#[test]
fn traffic_that_a_layer_may_have_caused_is_unknown_and_other_traffic_warns() {
    let thin = target_on(&[
        layer("dm-1", Layer::Thin, &["dm-0"]),
        layer("dm-0", Layer::ThinPool, &["sda"]),
    ]);
    let new_blocks = [("dm-1", 0, 50), ("dm-0", 0, 400), ("sda", 0, 410)];
    assert_other_load(&run_on(thin.clone(), (0, 50), &new_blocks), Unknown, "thin volume layer");
    let reading_neighbour = [("dm-1", 0, 50), ("dm-0", 30, 50), ("sda", 30, 50)];
    assert_other_load(&run_on(thin.clone(), (0, 50), &reading_neighbour), Warn, "3 MiB/s on sda");
    let writing_neighbour = [("dm-1", 50, 0), ("dm-0", 50, 30), ("sda", 50, 30)];
    assert_other_load(&run_on(thin, (50, 0), &writing_neighbour), Warn, "3 MiB/s on sda");

    let cache = target_on(&[layer("dm-0", Layer::Cache, &["sda", "sdb"])]);
    let promotions = [("dm-0", 50, 0), ("sda", 20, 90), ("sdb", 120, 0)];
    assert_other_load(&run_on(cache, (50, 0), &promotions), Unknown, "dm-cache layer");
}

#[test]
fn a_check_names_the_counters_that_it_used() {
    let volume =
        Device { volume_name: Some("vg-data".into()), ..layer("dm-0", Layer::Lvm, &["sda"]) };
    let target = target_on(&[volume]);
    let busy_disk = run_on(target.clone(), (100, 0), &[("dm-0", 10, 0), ("sda", 100, 0)]);
    assert_check(
        &busy_disk,
        CheckId::ReachedDevice,
        Verdict::Fail,
        "/dev/mapper/vg-data read 10 MiB",
    );
    let only_top = run_on(target.clone(), (100, 0), &[("dm-0", 150, 0)]);
    assert_other_load(&only_top, Warn, "on /dev/mapper/vg-data");
    assert_other_load(&run_on(target.clone(), (100, 0), &[("dm-0", 100, 0)]), Unknown, "no device");
    let switched_off = run_on(target, (100, 0), &[("dm-0", 0, 0), ("sda", 100, 0)]);
    assert_check(&switched_off, CheckId::ReachedDevice, Pass, "sda read 100 MiB");
}

#[track_caller]
fn assert_drive(drive: Drive, id: CheckId, verdict: Verdict, words: &str) {
    let mut evidence = run_on(target_on(&[disk("nvme0n1")]), (1, 0), &[]);
    evidence.ending.drives = vec![Drive { name: "nvme0n1".to_owned(), ..drive }];
    assert_check(&evidence, id, verdict, words);
}

#[test]
fn heat_is_judged_by_the_best_evidence_that_could_be_read() {
    let id = CheckId::DriveTemperature;
    assert_drive(Drive::default(), id, Unknown, "needs root");
    let sensor = Drive {
        read_from: TelemetrySource::Hwmon,
        max_temperature_celsius: Some(60.0),
        ..Drive::default()
    };
    assert_drive(sensor.clone(), id, Unknown, "only root");
    let warning_at =
        |celsius| Drive { warning_temperature_celsius: Some(celsius), ..sensor.clone() };
    assert_drive(warning_at(70.0), id, Pass, "can throttle below that");
    assert_drive(warning_at(60.0), id, Warn, "warning temperature of 60 °C");
    assert_drive(Drive { was_throttled: Some(false), ..sensor.clone() }, id, Pass, "no thermal");
    let throttled = Drive { was_throttled: Some(true), throttled_s: Some(42), ..warning_at(70.0) };
    assert_drive(throttled, id, Warn, "nvme0n1 throttled itself for 42");
}

#[test]
fn new_media_errors_and_critical_warnings_warn_but_old_errors_do_not() {
    let id = CheckId::MediaErrors;
    let with_new = |count| Drive {
        new_media_errors: Some(count),
        lifetime_media_errors: Some(7),
        ..Drive::default()
    };
    assert_drive(Drive::default(), id, Unknown, "needs root");
    assert_drive(with_new(0), id, Pass, "7 before it");
    assert_drive(with_new(2), id, Warn, "2 new media errors");
    assert_drive(
        Drive { faults: vec![DriveFault::BackupFailed], ..with_new(0) },
        id,
        Warn,
        "power loss",
    );
}

#[test]
fn the_ebs_limit_that_was_hit_is_named() {
    let id = CheckId::EbsLimits;
    let volume = |ebs| Drive { is_ebs: true, duration_s: Some(10.0), ebs, ..Drive::default() };
    assert_drive(volume(None), id, Unknown, "needs root");
    let none = EbsLimits::default();
    assert_drive(
        volume(Some(EbsLimits { over_instance_iops_s: 0.01, ..none })),
        id,
        Pass,
        "within",
    );
    let own_limit = EbsLimits { over_volume_iops_s: 9.0, ..none };
    assert_drive(volume(Some(own_limit)), id, Pass, "the volume's IOPS limit for 9");
    let instance_limit = EbsLimits { over_instance_throughput_s: 8.0, ..none };
    assert_drive(volume(Some(instance_limit)), id, Warn, "the instance's throughput limit for 8");
}

#[test]
fn the_hosts_of_one_machine_are_not_other_load_to_each_other() {
    // Each of two hosts reads 50 MiB from a volume of its own. The first one's is on sda.
    let verdict = |second_machine: &str, second_disk: &str, counted_mib: u64| {
        let host = |machine: &str, volume: &str, disk: &str| {
            let target = target_on(&[layer(volume, Layer::Lvm, &[disk])]);
            let mut evidence = run_on(target, (50, 0), &[(volume, 50, 0), (disk, counted_mib, 0)]);
            evidence.setup.boot_id = Some(machine.to_owned());
            HostFacts {
                name: volume.to_owned(),
                evidence: Some(evidence),
                error: None,
                start_offset_s: Some(0.0),
                clock_offset_s: None,
            }
        };
        let hosts = vec![host("a", "dm-0", "sda"), host(second_machine, "dm-1", second_disk)];
        let ending = group_ending(hosts, &Test::of_streams(vec![Stream::default()]), false);
        find_check(&ending.checks, CheckId::OtherLoad).status
    };
    assert_eq!(verdict("a", "sda", 100), Pass);
    assert_eq!(verdict("a", "sda", 130), Warn);
    assert_eq!(verdict("b", "sda", 100), Warn);
    assert_eq!(verdict("a", "sdb", 100), Warn);
}
