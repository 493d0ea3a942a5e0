//! What fio's options become: amounts, offsets, times, caching, placement and objectives.

use iogauge_core::workload::{
    DropCache, EngineKind, IoPriority, Lifetime, NumaNode, OpKind, Poll, Size, Stream, Test,
    to_toml,
};
use iogauge_formats::export::{WorkloadFormat, write};

use crate::support::{Import, assert_contains_all, import};

const MIB: u64 = 1 << 20;

/// Spaces stand for line ends. Every job has direct I/O and `size=64m`, unless it says otherwise.
fn import_jobs(jobs: &str) -> Import {
    import(&format!("[global] direct=1 size=64m {jobs}").replace(' ', "\n"))
}

#[track_caller]
fn mapped_test(jobs: &str) -> Test {
    let mut imported = import_jobs(jobs);
    assert!(imported.unmapped.is_empty(), "{jobs}: {:?}", imported.unmapped);
    imported.tests.remove(0)
}

#[track_caller]
fn mapped_stream(options: &str) -> Stream {
    mapped_test(&format!("[job] {options}")).streams()[0].clone()
}

#[test]
fn a_job_that_is_not_time_based_ends_after_its_amount() {
    let passes = |count| Lifetime { passes: Some(count), ..Lifetime::default() };
    let amount = |mib: u64| Lifetime { amount_bytes: Some(mib * MIB), ..Lifetime::default() };
    for (options, lifetime) in [
        ("runtime=9", passes(1)),
        ("time_based", passes(1)),
        ("loops=3", passes(3)),
        ("io_size=8m loops=2 numjobs=3", amount(48)),
        ("io_size=200%", amount(128)),
        ("filesize=1g", amount(64)),
        ("number_ios=50 numjobs=2", Lifetime { ops: Some(100), ..passes(1) }),
        ("time_based runtime=9 loops=3", Lifetime::default()),
    ] {
        assert_eq!(mapped_stream(options).lifetime, lifetime, "{options}");
    }
}

#[test]
fn random_io_visits_each_block_once_unless_fio_has_no_map() {
    for (options, each_block_once) in [
        ("", true),
        ("norandommap", false),
        ("norandommap random_generator=lfsr", true),
        ("blockalign=512", false),
        ("random_distribution=zipf:1.2", false),
    ] {
        let stream = mapped_stream(&format!("rw=randread {options}"));
        assert_eq!(stream.offsets.each_block_once, each_block_once, "{options}");
    }
}

#[test]
fn sizes_and_alignments_are_those_that_fio_would_use() {
    for (options, expected_kib) in [
        ("bs=8k:32k", &[(8, 8), (32, 32)][..]),
        ("bs=8k,32k ba=4k,8k", &[(8, 4), (32, 8)]),
        ("rwmixread=100 bssplit=8k/40:20k/60", &[(8, 8), (16, 8)]),
        ("rwmixread=100 bssplit=8k/40:20k/60 bs_unaligned", &[(8, 8), (20, 8)]),
        ("rwmixread=100 bsrange=8k-20k", &[(8, 8), (16, 8), (20, 8)]),
    ] {
        let stream = mapped_stream(&format!("rw=randrw {options}"));
        let sizes =
            stream.mix.iter().map(|entry| (entry.bytes >> 10, stream.alignment_of(entry) >> 10));
        assert_eq!(sizes.collect::<Vec<_>>(), expected_kib, "{options}");
    }
}

#[test]
fn gaps_and_zones_become_strides() {
    for (options, stride_bytes, after_bytes) in [
        ("rw=write:12k", 16384, None),
        ("rw=read:-8k", -4096, None),
        ("zonemode=strided zonesize=1m zoneskip=3m", 4 << 20, Some(MIB)),
    ] {
        let offsets = mapped_stream(options).offsets;
        assert_eq!(
            (offsets.stride_bytes, offsets.stride_after_bytes),
            (Some(stride_bytes), after_bytes)
        );
    }
}

#[test]
fn the_working_set_covers_what_all_workers_use() {
    for (options, size_mib, worker_offset_mib, files) in [
        ("filename=a numjobs=3 offset_increment=64m", 192, None, None),
        ("filename=a numjobs=3 offset_increment=16m", 96, Some(16), None),
        ("filename=a numjobs=3 offset_increment=25% filesize=40m", 40, Some(10), None),
        ("filesize=40m offset=30m", 10, None, None),
        ("filename=a nrfiles=5 filesize=40m", 40, None, None),
        ("filename=a:b filesize=40m", 80, None, Some(2)),
        (r"filename=C:\data\a filesize=40m", 40, None, None),
    ] {
        let Stream { working_set, offsets, .. } = mapped_stream(options);
        assert_eq!(working_set.size, Some(Size::Bytes(size_mib * MIB)), "{options}");
        assert_eq!(
            offsets.worker_offset_bytes,
            worker_offset_mib.map(|mib| mib * MIB),
            "{options}"
        );
        assert_eq!(working_set.files, files, "{options}");
    }
}

#[test]
fn jobs_share_the_files_that_they_would_share_in_fio() {
    let test = mapped_test(
        "filename=db [r] size=32m [w] rw=write offset=1m buffer_compress_percentage=50",
    );
    assert_eq!(test.streams()[0].data_name(), test.streams()[1].data_name());

    let on_device = mapped_test("[/dev/vdq] numjobs=2");
    assert!(on_device.streams()[0].blocks().unwrap().overlap);

    let spread = mapped_test("[job] directory=/u01:/u02 numjobs=5");
    let shares = spread
        .streams()
        .iter()
        .map(|stream| (stream.workers, stream.working_set.target.as_deref()));
    assert_eq!(shares.collect::<Vec<_>>(), [(3, Some("disk1")), (2, Some("disk2"))]);
}

#[test]
fn jobs_with_different_times_become_streams_with_their_own() {
    let test =
        mapped_test("time_based exitall [a] runtime=30 startdelay=2 [b] runtime=10 startdelay=7");
    let times =
        test.streams().iter().map(|stream| (stream.lifetime.delay_s, stream.lifetime.duration_s));
    assert_eq!(times.collect::<Vec<_>>(), [(None, Some(30.0)), (Some(5.0), Some(10.0))]);
    assert_eq!(test.duration_s, None);
    assert!(test.streams().iter().all(|stream| stream.lifetime.ends_test));

    let in_groups = mapped_test("exitall [a] exit_what=stonewall [b] new_group");
    assert_eq!([0, 1].map(|index| in_groups.streams()[index].lifetime.ends_test), [true, false]);

    let in_turn = import_jobs("[fill] [a] wait_for=fill [b] wait_for=fill");
    assert_eq!(in_turn.tests.iter().map(|test| &test.name).collect::<Vec<_>>(), ["fill", "a+b"]);
}

#[test]
fn a_flow_becomes_weights() {
    let test = mapped_test("[a] flow=1 numjobs=2 [b] flow=5");
    assert_eq!([0, 1].map(|index| test.streams()[index].weight), [Some(2), Some(5)]);
}

#[test]
fn caching_priority_and_placement_are_mapped() {
    assert_eq!(mapped_stream("direct=0").io.drop_cache, DropCache::EachPass);
    assert_eq!(mapped_stream("direct=0 invalidate=0").io.drop_cache, DropCache::Off);
    assert!(mapped_stream("direct=0 ioengine=mmap").io.memory_map);
    assert!(mapped_stream("rw=write end_fsync=1").io.flush_at_end);
    assert_eq!(mapped_stream("prioclass=1 prio=3").io.priority, Some(IoPriority::Realtime(3)));
    assert_eq!(mapped_stream("prio=6").io.priority, Some(IoPriority::BestEffort(6)));
    assert_eq!(mapped_stream("cpus_allowed=1,4-5").placement.cpus, [1, 4, 5]);
    assert_eq!(mapped_stream("cpumask=0x6").placement.cpus, [1, 2]);
    assert_eq!(mapped_stream("numa_cpu_nodes=1").placement.numa_node, Some(NumaNode::Number(1)));
    assert_eq!(mapped_test("[a] ioengine=libaio rw=write sync=dsync").engine, EngineKind::Aio);
    assert_eq!(mapped_test("[a] ioengine=pvsync2 hipri").poll, Poll::Device);
    assert_eq!(mapped_test("[a] ioengine=io_uring sqthread_poll=1").poll, Poll::Submit);
}

#[test]
fn limits_become_objectives_and_a_steady_state_ends_the_warm_up() {
    let test = mapped_test(
        "[db] rw=rw max_latency=2ms,9000 [log] rw=write numjobs=2 rate_min=1k rate_iops_min=70",
    );
    assert_eq!(
        test.slo.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "db.read.max<=2000us",
            "db.write.max<=9000us",
            "log.write.iops>=140",
            "log.write.throughput>=2048B/s"
        ]
    );
    assert_eq!(test.slo[3].limit(), 2048.0);

    let steady = mapped_test("[a] time_based runtime=8h ss=bw:2% ss_dur=1m");
    assert_eq!((steady.steady_round_s, steady.duration_s), (Some(12), Some(60.0)));
}

#[test]
fn options_that_change_the_load_in_other_ways_are_unmapped() {
    for (options, unmapped_option) in [
        ("nrfiles=9 openfiles=2", "openfiles=2"),
        ("nrfiles=9 create_on_open=1", "create_on_open=1"),
        ("nrfiles=9 file_service_type=zipf", "file_service_type=zipf"),
        ("ioengine=libaio iodepth=16 iodepth_batch_complete=16", "iodepth_batch_complete_min=16"),
        ("ioengine=libaio iodepth=16 iodepth_low=4", "iodepth_low=4"),
        ("rw=write verify=md5 verify_backlog=8 rate_iops=5", "verify_backlog=8"),
        ("verify=md5 bs=1000", "verify=md5"),
        ("ioengine=io_uring direct=0 hipri", "hipri=1"),
        ("filename=/dev/vdp:/dev/vdq", "filename=/dev/vdp:/dev/vdq"),
        ("log_avg_mesc=100", "log_avg_mesc=100"),
    ] {
        let unmapped = import_jobs(&format!("[job] {options}")).unmapped;
        assert_eq!(unmapped.len(), 1, "{options}: {unmapped:?}");
        assert_contains_all(&unmapped[0], &[unmapped_option]);
    }
}

/// Jobs with the keys that they become. Semicolons stand for the line ends of the keys.
const SPECIAL_JOBS: &[(&str, &str)] = &[
    (
        "rw=write verify=md5 verify_backlog=8 verify_backlog_batch=8",
        "verify = true;verify-every = 8",
    ),
    ("rw=randwrite ioengine=pvsync2 bs=16k atomic=1", "atomic = true"),
    (
        "ioengine=libaio iodepth=64 latency_target=5ms latency_window=2s latency_percentile=99.9",
        "depth = 64;latency-target = \"p99.9<=5ms\";latency-window = \"2s\"",
    ),
    (
        "rw=write dedupe_percentage=50 dedupe_mode=working_set dedupe_global=1",
        "dedupe = 2;dedupe-across-streams = true",
    ),
    (
        "rw=randread random_distribution=sequence:2,0,3,1 random_sequence_stride=1",
        "block-order = \"2,0,3,1\";block-order-advances = true",
    ),
    (
        "rw=randwrite sprandom=1 spr_op=0.28 spr_num_regions=50",
        "ssd-aging = 28;ssd-aging-steps = 50",
    ),
    (
        "ioengine=io_uring rw=randrw bssplit=4k/50:64k/50 cmdprio_class=2 cmdprio=3 \
         cmdprio_bssplit=64k/25:64k/75/3/2:8k/9,4k/10/2/0/1",
        "priority-shares = \"read:64KiB:25%=best-effort:3,read:64KiB:75%=idle,\
         write:4KiB:10%=best-effort:0 hint 1\"",
    ),
];

#[test]
fn special_jobs_become_keys_and_come_back_from_the_export() {
    for (options, keys) in SPECIAL_JOBS {
        let test = mapped_test(&format!("[job] {options}"));
        let tests = std::slice::from_ref(&test);
        assert_contains_all(&to_toml(tests), &[&keys.replace(';', "\n")]);
        let exported = write(WorkloadFormat::Fio, tests);
        let imported = import(&exported.text);
        assert!(imported.unmapped.is_empty(), "{options}: {:?}", imported.unmapped);
        assert_eq!(imported.tests[0].fingerprint(), test.fingerprint(), "{}", exported.text);
        let notes = write(WorkloadFormat::DiskSpd, tests).notes.concat();
        let is_named =
            |line: &str| notes.contains(&format!("`{}`", line.split(' ').next().unwrap()));
        assert!(keys.split(';').any(is_named), "{keys}: {notes}");
    }
    let search = mapped_test("[a] latency_target=500 latency_window=1s runtime=60 time_based");
    assert_eq!((search.duration_s, search.slo[0].to_string()), (Some(1.0), "max<=0.5ms".into()));
    let shares = mapped_stream("ioengine=libaio rw=rw cmdprio_percentage=20,0").priority_shares;
    let [share] = shares[..] else { panic!("{shares:?}") };
    assert_eq!(
        (share.op, share.pct, share.priority),
        (Some(OpKind::Read), 20.0, IoPriority::Realtime(0))
    );
}

#[test]
fn filling_a_file_system_is_unmapped_because_of_the_reserve() {
    let imported = import("[a]\nrw=write\nfill_device=1\n");
    let [unmapped] = &imported.unmapped[..] else { panic!("{:?}", imported.unmapped) };
    assert_contains_all(unmapped, &["fill_device=1", "a reserve of 10%"]);
    let stream = &imported.tests[0].streams()[0];
    assert!(stream.appends() && stream.working_set.size == Some(Size::FreeSpace));
    assert_contains_all(&write(WorkloadFormat::Fio, &imported.tests).text, &["fill_device=1"]);

    assert!(mapped_stream("rw=write fill_device=1").appends());
    assert!(!mapped_stream("rw=write fill_device=1 size=0 filename=/dev/vdq").appends());
}

#[test]
fn special_jobs_that_iogauge_would_run_differently_are_unmapped() {
    let backlog = "rw=write verify=md5 verify_backlog=8";
    let search = "latency_target=5ms latency_window=1s";
    let sequence = "random_distribution=sequence:2,0,1";
    let global = "rw=write dedupe_percentage=50 dedupe_mode=working_set dedupe_global=1";
    for (options, unmapped_option) in [
        (format!("{backlog} verify_backlog_batch=4"), "verify_backlog_batch"),
        (format!("{backlog} number_ios=100"), "number_ios"),
        (format!("{backlog} io_size=1g"), "io_size"),
        (format!("{search} latency_run=1"), "latency_target"),
        (format!("{search} numjobs=2"), "latency_target"),
        (format!("{search} [other]"), "latency_target"),
        ("latency_target=5ms".into(), "latency_target"),
        ("rw=write atomic=1".into(), "atomic"),
        ("rw=write atomic=1 ioengine=libaio bs=12k".into(), "atomic"),
        ("cmdprio_percentage=20".into(), "cmdprio_percentage"),
        (format!("{global} dedupe_working_set_percentage=80"), "dedupe_working_set_percentage"),
        (format!("rw=randrw {sequence}"), "random_distribution"),
        (format!("rw=randread {sequence} random_sequence_stride=1"), "random_sequence_stride"),
        ("rw=randwrite sprandom=1 numjobs=2".into(), "sprandom"),
        ("rw=randwrite sprandom=1 spr_cs=64k".into(), "spr_cs"),
    ] {
        let unmapped = import_jobs(&format!("[job] {options}")).unmapped;
        assert_eq!(unmapped.len(), 1, "{options}: {unmapped:?}");
        assert_contains_all(&unmapped[0], &[unmapped_option]);
    }
    let in_turn = import_jobs(&format!("{global} [a] [b] stonewall")).unmapped;
    assert_contains_all(&in_turn[0], &["dedupe_global", "run together"]);
}

#[test]
fn a_value_that_fio_reads_as_something_else_gets_a_note() {
    let imported = import_jobs("[job] time_based runtime=2hours numjobs=2*2 bs=4k-16k threads=8");
    assert_eq!(imported.tests[0].duration_s, Some(7200.0));
    assert_contains_all(
        &imported.notes,
        &["microseconds", "only the first number", "not a range", "`numjobs` sets"],
    );
}

#[test]
fn a_job_may_consist_of_an_include() {
    assert_eq!(import("[job]\ninclude times.fio\n").tests[0].duration_s, Some(120.0));
}

/// The bytes are those that fio 3.42 wrote for each value.
#[test]
fn a_pattern_has_the_bytes_that_fio_writes() {
    for (options, hex) in [
        ("buffer_pattern=0xaaa", "0x0aaa"),
        ("buffer_pattern=258", "0x0201"),
        ("buffer_pattern=0xdead0xbeef", "0xdeadbeef"),
        ("buffer_pattern=\"ab\"-120xface", "0x6162f4ffffffface"),
        ("buffer_pattern=\"12\"", "0x3132"),
        ("zero_buffers", "0x00"),
        ("verify=meta verify_pattern=0x01 buffer_pattern=0x02", "0x01"),
    ] {
        let stream = mapped_stream(&format!("rw=write {options}"));
        assert_eq!(stream.content.pattern.unwrap().to_string(), hex, "{options}");
    }
    let from_file = mapped_stream("rw=write buffer_pattern='times.fio'").content.pattern;
    assert_eq!(from_file.unwrap().bytes(), b"runtime=2m\ntime_based\n");
    for options in [
        "verify_pattern=%o",
        "buffer_pattern='missing'",
        "buffer_pattern=1 dedupe_percentage=50",
        "zero_buffers scramble_buffers=1",
    ] {
        assert_eq!(
            import_jobs(&format!("[job] rw=write {options}")).unmapped.len(),
            1,
            "{options}"
        );
    }
}

#[test]
fn a_job_that_only_verifies_gets_the_data_of_the_job_that_wrote_its_file() {
    let jobs =
        "verify=md5 [a] rw=write filename=x [b] rw=write filename=y [c] stonewall filename=y";
    for reader in ["rw=read", "rw=randwrite verify_only"] {
        let Import { tests, unmapped, .. } = import_jobs(&format!("{jobs} {reader}"));
        assert!(unmapped.is_empty(), "{unmapped:?}");
        let check = &tests[1].streams()[0];
        assert!(check.verify_existing && !check.writes());
        let shares_data = |writer: &Stream| writer.data_name() == check.data_name();
        assert_eq!(Vec::from_iter(tests[0].streams().iter().map(shares_data)), [false, true]);
        let exported = write(WorkloadFormat::Fio, &tests).text;
        assert_eq!(exported.matches("verify=crc32c").count(), 2, "{exported}");
    }
    for reader in ["size=1m", "bs=8k", "verify_pattern=0x01", "stonewall=0"] {
        let unmapped = import_jobs(&format!("{jobs} {reader}")).unmapped.concat();
        assert_contains_all(&unmapped, &["only after the job that wrote it"]);
    }
}

#[test]
fn trimwrite_pairs_each_write_with_a_trim_and_is_exported_as_that() {
    for (rw, sizes) in [("trimwrite", "bsrange=512-4k"), ("randtrimwrite", "bs=4k,4k,8k")] {
        let test = mapped_test(&format!("[job] rw={rw} {sizes}"));
        assert!(test.streams()[0].trims_each_write(), "{rw}");
        assert_contains_all(&write(WorkloadFormat::Fio, &[test]).text, &[&format!("rw={rw}\n")]);
    }
    assert_eq!(mapped_stream("rw=randtrimwrite bs=4k,4k,8k").only_block_bytes(), Some(8192));
    assert_eq!(import_jobs("[job] rw=trimwrite bs=4k,4k,8k").unmapped.len(), 1);
}

#[test]
fn in_a_flow_the_lowest_rate_for_its_weight_paces_all_jobs() {
    let test = mapped_test("[a] flow=1 rate_iops=1000 [b] flow=8 rate_iops=4000 [c] flow=2");
    let paces: Vec<_> = test.streams().iter().map(|it| (it.weight, it.rate_iops())).collect();
    assert_eq!(paces, [(Some(1), None), (Some(8), Some(4000.0)), (Some(2), None)]);
}

#[test]
fn a_search_for_a_depth_gets_no_note_on_its_amount_of_data() {
    let has_note =
        |options: &str| import_jobs(&format!("[job] {options}")).notes.contains("amount of data");
    assert!(has_note("") && !has_note("latency_target=5ms latency_window=1s"));
}
