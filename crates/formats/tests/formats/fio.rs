//! fio's job files and command lines.

use iogauge_core::workload::{Size, Stream};

use crate::support::{
    assert_contains_all, assert_refused, describe_loads, import, names_and_durations,
};

#[test]
fn a_job_gets_fios_defaults_and_notes_say_so() {
    let imported = import("[job]\nrw=randread\niodepth=32\nsize=4GiB\n");
    let test = &imported.tests[0];
    assert_eq!(
        test.describe(),
        "4 KiB random reads at depth 1, each block once in a pass, buffered, cache dropped before \
         each pass, ending after 1 pass"
    );
    assert_eq!(test.streams()[0].working_set.size, Some(Size::Bytes(4_000_000_000)));
    assert_contains_all(
        &imported.notes,
        &["page cache", "`iodepth=32` does nothing with the psync engine", "powers of 1000"],
    );
}

#[test]
fn buffered_libaio_runs_at_depth_1() {
    assert_eq!(
        describe_loads("[job]\nioengine=libaio\niodepth=8\nsize=1m\n"),
        [
            "4 KiB sequential reads at depth 1, buffered, cache dropped before each pass, ending after \
          1 pass"
        ]
    );
}

#[test]
fn globals_includes_variables_and_stonewalls_are_applied() {
    let imported = import(
        "[global]
         ioengine=libaio
         direct=1
         iodepth=${DEPTH} ; from outside
         numjobs=$ncpus*2
         size=(8*1m)
         include times.fio
         write_bw_log=${UNSET}
         exec_prerun=reboot
         [a]
         rw=randwrite
         [b]
         bs=64k
         filename=/data/b
         [c]
         wait_for_previous
         timeout=5
         numjobs=1",
    );
    let tests = &imported.tests;
    assert_eq!(names_and_durations(tests), [("a+b", Some(120.0)), ("c", Some(5.0))]);
    assert_eq!(
        tests[0].describe_fully(),
        "a: 4 KiB random writes at depth 12, 6 workers, each block once in a pass; \
         b: 64 KiB sequential reads at depth 12, 6 workers, all on the same blocks"
    );
    let [stream_a, stream_b] = tests[0].streams() else { panic!("expected two streams") };
    assert_eq!(stream_a.working_set.size, Some(Size::Bytes(48 << 20)));
    assert_eq!(stream_a.working_set.files, Some(6));
    assert_eq!(stream_b.working_set.size, Some(Size::Bytes(8 << 20)));
    assert_eq!(stream_b.working_set.files, None);
    assert_contains_all(&imported.notes, &["is not run: reboot", "/data/b, which is not used"]);
    assert!(imported.unmapped.is_empty());
    let tests_as_text = format!("{tests:?}");
    assert!(!tests_as_text.contains("path") && !tests_as_text.contains("/data/b"));
}

#[test]
fn a_global_stonewall_separates_all_jobs() {
    assert_eq!(import("[global]\nstonewall\n[a]\n[b]\n").tests.len(), 2);
}

#[test]
fn only_the_first_three_different_targets_get_a_note() {
    let imported = import(
        "[global]\nsize=1m\n[a]\nfilename=/x/1\n[b]\nfilename=/x/1\n[c]\nfilename=/x/2\n\
         [d]\nfilename=/x/3\n[e]\nfilename=/x/4\n",
    );
    assert_contains_all(&imported.notes, &["/x/1", "/x/2", "/x/3"]);
    assert!(!imported.notes.contains("/x/4"));
}

fn stream_with_options(options: &str) -> Stream {
    import(&format!("[job]\ndirect=1\nsize=100m\n{options}\n")).tests[0].streams()[0].clone()
}

/// The size in KiB, the percentage and the random percentage of each entry.
fn mix_with_options(options: &str) -> Vec<(u64, f64, f64)> {
    let mix = stream_with_options(options).mix;
    mix.iter().map(|entry| (entry.bytes >> 10, entry.pct, entry.random_pct)).collect()
}

#[test]
fn split_sizes_and_ranges_become_the_mix() {
    assert_eq!(
        mix_with_options(
            "rw=randrw\nrwmixwrite=20\nbssplit=4k/50:8k/:16k/,64k\npercentage_random=85,0"
        ),
        [(4, 40.0, 85.0), (8, 20.0, 85.0), (16, 20.0, 85.0), (64, 20.0, 0.0)]
    );
    assert_eq!(
        mix_with_options("rw=randread:4\nbsrange=4k-8k"),
        [(4, 50.0, 25.0), (8, 50.0, 25.0)]
    );
}

#[test]
fn rates_are_for_each_job_and_direction() {
    assert_eq!(
        stream_with_options("rw=randrw\nrwmixread=50\nrate_iops=300,100\nnumjobs=2").describe(),
        "4 KiB random I/O (75% reads, 25% writes) at depth 1, 2 workers, paced at 800 IOPS, each \
         block once in a pass, ending after 1 pass"
    );
    assert_eq!(stream_with_options("bs=1m\nrate=10m").rate_iops(), Some(10.0));
}

#[test]
fn zoned_distributions_become_a_skew() {
    for (distribution, skew) in
        [("zoned:50/5:30/15:20/", "skew 50/5,30/15"), ("zoned_abs:90/10m:10/90m", "skew 90/10")]
    {
        let stream =
            stream_with_options(&format!("rw=randread\nrandom_distribution={distribution}"));
        assert_contains_all(&stream.describe(), &[skew]);
    }
}

#[test]
fn an_option_that_cannot_be_mapped_is_listed_with_its_line() {
    let job = "[job]\nrw=randwrite\npre_read\nrandom_distribution=pareto:0.2\nnumfiles=2\nflow=0\n";
    let unmapped = import(job).unmapped;
    assert_eq!(unmapped.len(), 3);
    assert_contains_all(
        &unmapped.concat(),
        &["`pre_read=1` (line 3)", "pareto:0.2` (line 4)", "`nrfiles` may be meant"],
    );
}

#[test]
fn a_faulty_job_file_is_refused_with_its_line_and_cause() {
    assert_refused("[job]\n\nbs=${SIZE}\n", &["SIZE is not set", "line 3"]);
    assert_refused(
        "[job]\nrw=read\ninclude unfilled.fio\n",
        &["placeholder", "unfilled.fio, line 2"],
    );
    assert_refused("[job]\nrw=read\ninclude self.fio\n", &["limit of 64"]);
    assert_refused("[job]\nrw=rand\n", &["not a valid rw", "line 2"]);
    assert_refused("runtime=60\ntime_based\n", &["no job"]);
}

#[test]
fn a_faulty_iogauge_file_is_not_taken_for_a_job_file() {
    assert_refused("[test]\nblock-size = \"4KiB\"\ndepht = 3\n", &["did you mean `depth`"]);
}

#[test]
fn a_pasted_command_is_read_as_a_job() {
    let pasted = "root@db1:~# sudo fio –-name=a --ioengine libaio --direct=1 \\\n \
                  --iodepth=4 --time_based --rw=randwrite -bs=\"8k\" --output=x > log\n";
    assert_eq!(
        describe_loads(pasted),
        ["8 KiB random writes at depth 4, each block once in a pass, ending after 1 pass"]
    );
    assert_refused("fio --minimal job.fio", &["runs the job file job.fio"]);
}
