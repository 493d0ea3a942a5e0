use iogauge_core::result::{Outcome, Run, Status, Verdict};
use iogauge_formats::results;
use serde_json::json;

use crate::assert_has;

#[cfg(test)]
#[track_caller]
fn read(text: &str) -> Outcome {
    results::read("out", text).unwrap_or_else(|refusal| panic!("{refusal}"))
}

#[cfg(test)]
#[track_caller]
fn assert_cut_off(text: &str, at: &str) {
    assert_has(
        &results::read("out", &text[..text.rfind(at).unwrap()]).unwrap_err().to_string(),
        &["cut off", "line "],
    );
}

fn figures(run: &Run) -> (Option<f64>, Option<f64>, Option<f64>, Option<u64>) {
    let total = &run.ops.total;
    (
        total.iops,
        total.bytes_per_s.map(f64::round),
        total.latency_ns.mean.map(f64::round),
        total.latency_ns.p99,
    )
}

fn verdict(run: &Run, id: &str) -> Option<Verdict> {
    run.check(id).map(|check| check.status)
}

#[test]
fn fio_text_has_its_units_by_version_and_sums_a_group() {
    let new = "a: (g=0): rw=randread, bs=(R) 4096B-4096B, (W) 4096B-4096B, (T) 4096B-4096B, ioengine=libaio, iodepth=8\nfio-3.30\nStarting 1 process\n\
        a: (groupid=0, jobs=1): err= 0: pid=7: today\n  read: IOPS=16.0k, BW=62.5MiB/s (65.5MB/s)(625MiB/10000msec)\n clat (usec): min=10, max=900, avg=490.00, stdev=1\n\
        lat (usec): min=10, max=1,910, avg=500.00, stdev=1\n clat percentiles (usec):\n | 50.00th=[  480], 99.00th=[  800]\n cpu : usr=1.00%, sys=9.00%, ctx=1\n\
        Disk stats (read/write):\n  sdq: ios=12/0, merge=0/0, ticks=1/0, in_queue=1, util=0.10%\n";
    let run = &read(new).runs[0];
    assert_eq!(figures(run), (Some(16_000.0), Some(65_536_000.0), Some(500e3), Some(800_000)));
    assert_eq!(
        (verdict(run, "reached-device"), verdict(run, "depth-held"), run.ops.total.latency_ns.max),
        (Some(Verdict::Fail), Some(Verdict::Pass), Some(1_910_000))
    );
    assert_cut_off(new, " cpu");
    let job = |pid, mean| {
        format!(
            "b: (groupid=0, jobs=1): err= 0: pid={pid}: today\n write: io=40000KB, bw=4,000KB/s, iops=1,000, runt= 10000msec\n lat (msec): min=1, max=9, avg={mean}, stdev=1\n cpu : usr=1%, sys=1%\n"
        )
    };
    assert_eq!(
        figures(&read(&(job(1, "2.00") + &job(2, "4.00"))).runs[0]),
        (Some(2000.0), Some(8_192_000.0), Some(3e6), None)
    );
    assert_eq!(read(&job(1, "18446744.07")).runs[0].ops.total.latency_ns.mean, None);
}

#[test]
fn fio_json_skips_noise_totals_and_earlier_views() {
    let way = |iops: u64, ns: u64| json!({ "io_bytes": iops * 4096, "io_kbytes": iops * 4, "bw_bytes": iops * 4096, "iops": iops, "runtime": 1000, "total_ios": iops, "lat_ns": { "mean": ns }, "clat_ns": { "bins": { ns.to_string(): iops } } });
    let job = |name: &str, iops, ns, elapsed: u64| json!({ "jobname": name, "groupid": 0, "error": 0, "elapsed": elapsed, "read": way(iops, ns), "write": way(0, 0) });
    let document = |iops, at: u64| json!({ "fio version": "fio-3.7", "timestamp": 1000 + at, "client_stats": [job("a", iops, 1000, at), job("b", 100, 9000, at), job("All clients", 400, 5, at)] });
    let pretty = |document: serde_json::Value| {
        format!("{{\n \"fio version\": 0,{}", &document.to_string()[1..])
    };
    let text = format!(
        "hostname=x, be=0\nJobs: 1 {{\n>{}\n{}\ndone",
        pretty(document(7, 1)),
        pretty(document(300, 9))
    );
    let runs = read(&text).runs;
    assert_eq!(
        (runs.len(), figures(&runs[0])),
        (1, (Some(400.0), Some(1_638_400.0), Some(3000.0), Some(9000)))
    );
    assert_cut_off(&text, "\"write\"");
    let old = json!({ "fio version": "fio-2.2", "jobs": [{ "jobname": "a", "error": 5, "read": { "io_bytes": 8, "bw": 8, "iops": 2, "runtime": 1000, "lat": { "mean": 1.5 } }, "write": { "io_bytes": 0, "bw": 0, "iops": 0, "runtime": 0 } }] });
    let old = read(&old.to_string());
    assert_eq!(
        (old.status, old.runs[0].ops.total.bytes, figures(&old.runs[0])),
        (Status::Failed, 8192, (Some(2.0), Some(8192.0), Some(1500.0), None))
    );
}

#[test]
fn diskspd_with_caching_and_a_full_core_measured_memory() {
    let table = |name, ios: u64| {
        format!(
            "{name} IO\nthread | bytes | I/Os | MB/s | I/O per s | file\ntotal: {} | {ios} | 0 | {},00\n",
            ios * 65_536,
            ios / 10
        )
    };
    let text = format!(
        "Input parameters:\ntimespan: 1\nduration: 10s\npath: 'x'\nusing software cache\nperforming read test\nblock size: 64KiB\nnumber of outstanding I/O operations: 2\n\
         Results for timespan 1:\nactual test time: 10,00s\nCPU | Usage | User | Kernel | Idle\n0| 100,00%| 1,00%| 99,00%| 0,00%\n1| 2,00%| 1,00%| 1,00%| 98,00%\navg.| 51,00%| 1,00%| 50,00%| 49,00%\n{}{}{}",
        table("Total", 389_120),
        table("Read", 389_120),
        table("Write", 0)
    );
    let run = &read(&text).runs[0];
    assert_eq!(
        (figures(run), run.cpu.busy_pct),
        ((Some(38_912.0), Some(2432.0 * 1_048_576.0), None, None), Some(51.0))
    );
    assert_has(&run.check("reached-device").unwrap().message, &["2.38 GiB/s", "memory and a CPU"]);
    assert_eq!(
        (verdict(run, "reached-device"), verdict(run, "generator-headroom")),
        (Some(Verdict::Fail), Some(Verdict::Warn))
    );
    assert_eq!(
        verdict(
            &read(&text.replace("using software cache", "software cache disabled")).runs[0],
            "reached-device"
        ),
        Some(Verdict::Unknown)
    );
    assert_cut_off(&text, "Write IO");
}

#[test]
fn diskspd_xml_is_summed_over_threads() {
    let thread = "<Thread><Target><ReadBytes>8000</ReadBytes><ReadCount>20</ReadCount><WriteBytes>2000</WriteBytes><WriteCount>5</WriteCount></Target></Thread>";
    let text = format!(
        "<Results><TimeSpan><TestTimeSeconds>2.00</TestTimeSeconds>{thread}{thread}</TimeSpan></Results>"
    );
    assert_eq!(figures(&read(&text).runs[0]), (Some(25.0), Some(10_000.0), None, None));
    assert_cut_off(&text, "</Thread>");
}

#[test]
fn iometer_counts_only_its_all_rows_however_a_spreadsheet_saved_them() {
    let row = |kind| format!("12:00,{kind},x,Small,4,1000.5,1000.5,0,2.5,409804800,0,100050,0,1\n");
    let text = format!(
        "'Test Type,Test Description\n0,First\n'Results\nTimeStamp,'Target Type,Target Name,Access Specification Name,# Disks,IOps,Read IOps,Write IOps,\
         Average Read Response Time,Bytes Read,Bytes Written,Read I/Os,Write I/Os,Queue Depth\n{}{}{}'End Test\n",
        row("WORKER"),
        row("MANAGER"),
        row("ALL")
    );
    let outcome = read(&text);
    assert_eq!(
        (outcome.runs.len(), outcome.runs[0].duration_s, figures(&outcome.runs[0])),
        (1, 100.0, (Some(1000.5), Some(4_098_048.0), Some(2.5e6), None))
    );
    assert_eq!(verdict(&outcome.runs[0], "depth-held"), Some(Verdict::Warn));
    assert_eq!(read(&text.replace(',', ";").replace('.', ",")).runs, outcome.runs);
    assert_eq!(
        figures(&read(&text.replace("Small", "Small, random")).runs[0]),
        figures(&outcome.runs[0])
    );
    assert_cut_off(&text, "4800,");
}

#[test]
fn crystal_has_decimal_megabytes_and_no_iops_in_old_sequential_rows() {
    let runs = read("CrystalDiskMark 5.1\nSequential Write (Q= 32,T= 1) : 500,250 MB/s\n[Read]\nRND 4KiB (Q= 1, T= 2): 40.960 MB/s [ 10000.0 IOPS] < 99.50 us>\n").runs;
    assert_eq!(
        (figures(&runs[0]), &*runs[0].name),
        ((None, Some(500_250_000.0), None, None), "sequential-write-128KiB-depth32")
    );
    assert_eq!(
        (figures(&runs[1]), runs[1].test.describe()),
        (
            (Some(10_000.0), Some(40_960_000.0), Some(99_500.0), None),
            "4 KiB random reads at depth 1, 2 workers".into()
        )
    );
    assert_cut_off(
        "CrystalDiskMark\n[Read]\nRND 4KiB (Q= 1, T= 2): 40.960 MB/s [ 10000.0 IOPS]",
        "0.0 IOPS",
    );
}
