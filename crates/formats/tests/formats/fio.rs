use iogauge_core::workload::Size;

use crate::{assert_has, assert_refused, load, loads};

#[test]
fn a_job_runs_with_fios_defaults_and_says_so() {
    let (tests, loaded) = load("[job]\nrw=randread\niodepth=32\nsize=4GiB\n");
    assert_eq!(tests[0].describe(), "4 KiB random reads at depth 1, buffered");
    assert_eq!(tests[0].streams[0].size, Some(Size::Bytes(4_000_000_000)));
    assert_has(
        &loaded.notes.concat(),
        &["page cache", "`iodepth=32` does nothing with the psync engine", "powers of 1000"],
    );
    assert_eq!(
        loads("[job]\nioengine=libaio\niodepth=8\nsize=1m\n"),
        ["4 KiB sequential reads at depth 1, buffered"]
    );
}

#[test]
fn globals_includes_variables_and_stonewalls_make_the_tests() {
    let (tests, loaded) = load(
        "[global]\nioengine=libaio\ndirect=1\niodepth=${DEPTH} ; from outside\nnumjobs=$ncpus*2\nsize=(8*1m)\ninclude times.fio\n\
         write_bw_log=${UNSET}\nexec_prerun=reboot\n[a]\nrw=randwrite\n[b]\nbs=64k\nfilename=/data/b\n[c]\nwait_for_previous\ntimeout=5\nnumjobs=1\n",
    );
    assert_eq!(
        tests[0].describe_fully(),
        "a: 4 KiB random writes at depth 12, 6 workers; b: 64 KiB sequential reads at depth 12, 6 workers, all on the same blocks"
    );
    assert_eq!(
        Vec::from_iter(tests[0].streams.iter().map(|s| (s.size, s.files))),
        [(Some(Size::Bytes(48 << 20)), Some(6)), (Some(Size::Bytes(8 << 20)), None)]
    );
    assert_eq!(
        Vec::from_iter(tests.iter().map(|test| (&*test.name, test.duration_s))),
        [("a+b", Some(120.0)), ("c", Some(5.0))]
    );
    assert_has(&loaded.notes.concat(), &["is not run: reboot", "/data/b, which is not used"]);
    assert!(loaded.unmapped.is_empty() && !format!("{tests:?}").contains("path"));
    assert_eq!(load("[global]\nstonewall\n[a]\n[b]\n").0.len(), 2);
}

#[test]
fn splits_rates_and_distributions_keep_their_meaning() {
    let job = |lines: &str| {
        load(&format!("[job]\ndirect=1\nsize=100m\n{lines}\n")).0.remove(0).streams.remove(0)
    };
    let mix = |lines| {
        Vec::from_iter(
            job(lines).mix.iter().map(|entry| (entry.bytes >> 10, entry.pct, entry.random_pct)),
        )
    };
    assert_eq!(
        mix("rw=randrw\nrwmixwrite=20\nbssplit=4k/50:8k/:16k/,64k\npercentage_random=85,0"),
        [(4, 40.0, 85.0), (8, 20.0, 85.0), (16, 20.0, 85.0), (64, 20.0, 0.0)]
    );
    assert_eq!(mix("rw=randread:4\nbsrange=4k-8k"), [(4, 50.0, 25.0), (8, 50.0, 25.0)]);
    assert_eq!(
        job("rw=randrw\nrwmixread=50\nrate_iops=300,100\nnumjobs=2").describe(),
        "4 KiB random I/O (75% reads, 25% writes) at depth 1, 2 workers, paced at 800 IOPS"
    );
    assert_eq!(job("bs=1m\nrate=10m").rate_iops, Some(10.0));
    assert_has(
        &job("rw=randread\nrandom_distribution=zoned:50/5:30/15:20/").describe(),
        &["skew 50/5,30/15"],
    );
    assert_has(
        &job("rw=randread\nrandom_distribution=zoned_abs:90/10m:10/90m").describe(),
        &["skew 90/10"],
    );
}

#[test]
fn what_cannot_be_mapped_is_listed_with_its_line() {
    let unmapped = load(
        "[job]\nrw=randwrite\nzero_buffers\nrandom_distribution=pareto:0.2\nnumfiles=2\nflow=0\n",
    )
    .1
    .unmapped;
    assert_eq!(unmapped.len(), 3);
    assert_has(
        &unmapped.concat(),
        &["`zero_buffers=1` (line 3)", "pareto:0.2` (line 4)", "`nrfiles` may be meant"],
    );
}

#[test]
fn faults_get_their_line_and_cause() {
    assert_refused("[job]\n\nbs=${SIZE}\n", &["SIZE is not set", "line 3"]);
    assert_refused(
        "[job]\nrw=read\ninclude unfilled.fio\n",
        &["placeholder", "unfilled.fio, line 2"],
    );
    assert_refused("[job]\nrw=read\ninclude self.fio\n", &["limit of 64"]);
    assert_refused("[job]\nrw=rand\n", &["not a valid rw", "line 2"]);
    assert_refused("runtime=60\ntime_based\n", &["no job"]);
    assert_refused("[test]\nblock-size = \"4KiB\"\ndepht = 3\n", &["did you mean `depth`"]);
}

#[test]
fn a_pasted_command_is_a_job() {
    let pasted = "root@db1:~# sudo fio –-name=a --ioengine libaio --direct=1 \\\n --iodepth=4 --time_based --rw=randwrite -bs=\"8k\" --output=x > log\n";
    assert_eq!(loads(pasted), ["8 KiB random writes at depth 4"]);
    assert_refused("fio --minimal job.fio", &["runs the job file job.fio"]);
}
