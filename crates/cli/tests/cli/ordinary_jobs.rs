//! The keys that other tools' jobs need, on real files and with the rest of the program.

use std::collections::BTreeSet;
use std::fs::{self, File};

use iogauge_rigs::LoopDevice;

use crate::hosts::{LAUNCHER_FLAGS, launcher_script};
use crate::support::*;

const MIB: u64 = 1 << 20;

#[test]
fn a_verified_pass_at_an_offset_in_a_directory_is_kept_reused_and_checked() {
    let sandbox = Sandbox::new();
    let line = "run t --size 2MiB --files 2 --offset 3MiB --read 0 --each-block-once --passes 1 \
        --memory-map --depth 2 --flush 100 --verify --keep";
    let run = sandbox.measure(line);
    assert_eq!((&run["engine"], &run["total"]["ops"]), (&"mmap".into(), &512.into()));
    assert_eq!(run["distinct_bytes"], 2 * MIB);
    assert_check(&run, "integrity", "pass", &["512 blocks"]);
    assert_check(&run, "steady", "unknown", &[]);

    let files = sandbox.data_files();
    let before = fs::read(&files[1]).unwrap();
    assert_eq!(before.len() as u64, 4 * MIB);
    sandbox.measure(line);
    let after = fs::read(&files[1]).unwrap();
    let offset = 3 * MIB as usize;
    assert!(before[..offset] == after[..offset]);
    assert!(before[offset..].chunks(4096).zip(after[offset..].chunks(4096)).all(|(a, b)| a != b));
    sandbox.run("verify t").exits(0).prints(&["The data is intact", "512 blocks"]);
}

#[test]
fn streams_share_a_file_that_reaches_to_the_farthest_end() {
    let sandbox = Sandbox::new();
    let streams = "[[test.stream]]\nsize = '1MiB'\n[[test.stream]]\nsize = '2MiB'\noffset = '1MiB'";
    sandbox.write("w.toml", format!("data = 'db'\npasses = 1\n[[test]]\n{streams}"));
    sandbox.run("run t -w w.toml --dry-run").exits(0).prints(&["3 MiB", "only an estimate"]);
    assert_eq!(sandbox.measure("run t -w w.toml --keep")["total"]["bytes"], 3 * MIB);
    let [file] = &sandbox.data_files()[..] else { panic!("expected one file") };
    assert_eq!(fs::metadata(file).unwrap().len(), 3 * MIB);
}

#[test]
fn the_price_of_an_amount_covers_all_of_it_on_a_slow_cloud_disk() {
    let line = "run t --size 1MiB --random 0 --stride -8KiB --operations 900000 --dry-run --json";
    let plan =
        Sandbox::new().run(&format!("{line} --cloud-disk pd-standard:100GiB")).exits(0).json();
    assert_near(&plan["cost"]["operations"], 900_000.0, 0.01);
}

#[test]
fn a_mapped_file_that_is_truncated_fails_the_run_with_a_message() {
    let sandbox = Sandbox::new();
    let running = sandbox
        .start("run t --size 1MiB --memory-map --read 50 --rate 200 --warmup 0 --duration 60", 1);
    File::options().write(true).open(&sandbox.data_files()[0]).unwrap().set_len(0).unwrap();
    running.finish().exits(1).prints(&["the target shrank"]);
}

#[test]
fn hosts_and_sweeps_let_streams_end_by_themselves_and_a_search_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("ranks", launcher_script(2));
    let load = "t --size 1MiB --operations 100 --start-delay 200ms";
    let run = sandbox.measure(&format!("run {load} --rate 1000 {LAUNCHER_FLAGS}"));
    assert_eq!((&run["total"]["ops"], &run["warmup_s"]), (&200.into(), &0.0.into()));
    assert!(number_at(&run, "/idle_s") >= 0.15, "{}", run["idle_s"]);

    let sweep = sandbox.measure(&format!("sweep {load} --vary depth=1 --repeat 1"));
    assert_eq!(sweep["total"]["ops"], 100);
    assert!(sweep["test"]["duration_s"].is_null());

    sandbox
        .run(&format!("capacity {load} --slo p99<1s --dry-run"))
        .exits(0)
        .prints(&["are left out"]);

    let streams = "[[test.stream]]\non = '0'\npasses = 1\n[[test.stream]]\non = '1'";
    sandbox.write("w.toml", format!("size = '1MiB'\n[[test]]\n{streams}"));
    sandbox.run(&format!("run t -w w.toml {LAUNCHER_FLAGS}")).refuses(&["on another host ends"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_device_is_read_once_for_each_time_that_the_cache_is_dropped() {
    let device = LoopDevice::new(64).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    let sandbox = Sandbox::new();
    let passes_on_device = |flags: &str| {
        let line = format!("run {} --size 4MiB --keep --passes 3 --depth 2 {flags}", mount.path);
        let sectors_read = || {
            let stat = fs::read_to_string(format!("/sys/block/{}/stat", device.name())).unwrap();
            stat.split_whitespace().nth(2).unwrap().parse::<f64>().unwrap()
        };
        let before = sectors_read();
        // The check `reached-device` fails for the runs that the cache serves.
        assert_eq!(
            sandbox.run(&format!("{line} --json")).result()["runs"][0]["status"],
            "complete"
        );
        ((sectors_read() - before) * 512.0 / (4 * MIB) as f64).round()
    };
    for access in ["--buffered --random 0", "--memory-map --each-block-once"] {
        assert_eq!(passes_on_device(&format!("{access} --drop-cache each-pass")), 3.0, "{access}");
        assert_eq!(passes_on_device(&format!("{access} --drop-cache first")), 1.0, "{access}");
        assert_eq!(passes_on_device(access), 0.0, "{access}");
    }
}

#[test]
#[ignore = "needs strace"]
fn each_thread_gets_the_priority_and_the_flushes_are_real_calls() {
    let strace = "strace -f -o calls -e trace=ioprio_set,pwrite64,msync,fsync";
    let sandbox = Sandbox::with_command_prefix(strace.split(' '));
    let load = "run t --size 1MiB --read 0 --operations 40";
    sandbox.measure(&format!(
        "{load} --depth 3 --engine threads --priority best-effort:6 --flush-at-end --flush-kind fsync"
    ));
    let calls = sandbox.read("calls");
    let thread_of = |line: &str| line.split(' ').next().unwrap().to_owned();
    let lines_with = |text: &'static str| calls.lines().filter(move |line| line.contains(text));
    let lowered: Vec<String> = lines_with("IOPRIO_CLASS_BE, 6").map(thread_of).collect();
    let writers: Vec<String> = lines_with(", 4096, ").map(thread_of).collect();
    assert!(writers.len() >= 40 && writers.iter().all(|id| lowered.contains(id)), "{calls}");
    let after_last_write = calls.rsplit(", 4096, ").next().unwrap();
    assert!(after_last_write.contains("fsync("), "{calls}");

    sandbox.measure(&format!("{load} --depth 1 --memory-map --write-through"));
    assert_eq!(sandbox.read("calls").matches(", 4096, MS_SYNC").count(), 40);
}

#[test]
fn streams_that_share_their_duplicates_deduplicate_by_the_ratio_together() {
    let sandbox = Sandbox::new();
    sandbox
        .write("w.toml", "size = '8MiB'\ndedupe = 4\n[[test]]\n[[test.stream]]\n[[test.stream]]");
    let ratios = |flags: &str| {
        sandbox.write("image", vec![0; 16 * MIB as usize]);
        let load = "--read 0 --random 0 --block-size 256KiB --passes 1 --buffered";
        sandbox
            .run(&format!("run image -w w.toml {load} --overwrite image {flags} --json"))
            .result();
        let data = fs::read(sandbox.path("image")).unwrap();
        let ratio = |data: &[u8]| {
            let distinct: BTreeSet<&[u8]> = data.chunks(4096).collect();
            ((data.len() / 4096) as f64 / distinct.len() as f64).into()
        };
        (ratio(&data), ratio(&data[..data.len() / 2]))
    };
    let (together, alone) = ratios("--dedupe-across-streams=false");
    assert_near(&together, 4.0, 0.1);
    assert_near(&alone, 4.0, 0.1);
    // Either stream then has nearly all of the distinct blocks.
    let (together, alone) = ratios("--dedupe-across-streams");
    assert_near(&together, 4.0, 0.1);
    assert_near(&alone, 2.3, 0.1);
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_free_space_is_filled_up_to_the_reserve_and_given_back() {
    let device = LoopDevice::new(64).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    let sandbox = Sandbox::new();
    let line = format!(
        "run {} --size free --append --read 0 --random 0 --block-size 1MiB --passes 1 --depth 1 --workers 2",
        mount.path
    );
    let result = sandbox.run(&format!("{line} --json")).result();
    let free_bytes = number_at(&result, "/environment/targets/0/size_bytes");
    let left_bytes = free_bytes - number_at(&result, "/runs/0/total/bytes");
    assert_eq!(result["runs"][0]["status"], "complete");
    assert!((8.0..11.0).contains(&(left_bytes / MIB as f64)), "{left_bytes}");
    assert_eq!(fs::read_dir(&mount.path).unwrap().count(), 1, "only lost+found is left");
    sandbox.run(&format!("{line} --keep")).refuses(&["nearly full"]);
}

#[test]
#[ignore = "needs root, loop devices and strace"]
fn writes_are_atomic_where_that_is_possible_and_are_refused_elsewhere() {
    let device = LoopDevice::new(320).unwrap();
    let load = "--size 1MiB --read 0 --block-size 16KiB --operations 20 --atomic";
    let sandbox = Sandbox::with_command_prefix(
        "strace -f -o calls -X raw -e trace=pwritev2,io_submit".split(' '),
    );
    let on_device = format!("run {0} --overwrite {0} {load}", device.path);
    sandbox.run(&on_device).refuses(&["does not take atomic writes"]);

    // XFS needs no help from the device, but only since Linux 6.16.
    let mount = device.format_and_mount("xfs", &[]).unwrap();
    let line = format!("run {} {load}", mount.path);
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split('.').map_while(|number| number.parse().ok()).collect();
    if version < vec![6, 16] {
        sandbox.run(&line).refuses(&["does not take atomic writes"]);
        return;
    }
    for (flags, call) in [("--depth 1", ", 0x40"), ("--engine aio", "aio_rw_flags=0x40")] {
        let result = sandbox.run(&format!("{line} {flags} --json")).result();
        assert_eq!(result["runs"][0]["write"]["ops"], 20);
        assert_eq!(sandbox.read("calls").matches(call).count(), 20, "{}", sandbox.read("calls"));
    }
    let result = sandbox.run(&format!("{line} --engine io_uring --json")).result();
    assert_eq!(result["runs"][0]["write"]["ops"], 20);
    sandbox.run(&line.replace("16KiB", "512")).refuses(&["but not of 512"]);
}

#[test]
#[ignore = "needs strace"]
fn single_operations_reach_the_kernel_with_their_priority() {
    let sandbox =
        Sandbox::with_command_prefix("strace -f -o calls -s 99 -e trace=io_submit".split(' '));
    let line = "run t --size 1MiB --operations 200 --engine aio --priority-shares 30=best-effort:6";
    let run = sandbox.measure(line);
    let sent_count = sandbox.read("calls").matches("IOPRIO_CLASS_BE, 6").count();
    assert!((25..100).contains(&sent_count), "{sent_count}");
    assert_eq!(run["streams"][0]["priorities"]["best-effort:6"]["read"]["ops"], sent_count);
}
