//! The rates of one disk, from the logs of Perfmon, iostat and sar.

use std::io::Cursor;

use iogauge_core::Refusal;
use iogauge_core::observe::DiskRates;
use iogauge_formats::TextInput;
use iogauge_formats::logs::{self, DiskLog, DiskRequest};
use jiff::civil::DateTime;

use crate::support::assert_contains_all;

const BANNER: &str = "Linux 6.1 (db) 02/03/2025 _x86_64_ (8 CPU)\n\n";

/// Reads a log as a file and as a pipe, and checks that both give the same.
#[track_caller]
pub fn try_read(text: &str, request: DiskRequest<'_>) -> Result<DiskLog, Refusal> {
    let open = || TextInput::new("log", Cursor::new(text.to_owned()));
    let from_file = logs::read_disk(open()?, &DiskRequest { reopen: Some(&open), ..request })?;
    let from_pipe = logs::read_disk(open()?, &request)?;
    assert_eq!((&from_file.samples, &from_file.notes), (&from_pipe.samples, &from_pipe.notes));
    Ok(from_file)
}

#[track_caller]
pub fn read(text: &str) -> DiskLog {
    try_read(text, DiskRequest::default()).unwrap_or_else(|refusal| panic!("{refusal}"))
}

pub fn iops(log: &DiskLog) -> Vec<f64> {
    log.samples.iter().filter_map(DiskRates::combined_iops).collect()
}

/// Reports of iostat. Each line of a report is a device, r/s, w/s, rkB/s and wkB/s.
fn reports(reports: &[&str]) -> String {
    reports.iter().map(|lines| format!("Device r/s w/s rkB/s wkB/s\n{lines}\n\n")).collect()
}

fn perfmon(rows: &[&str]) -> String {
    let header =
        r"(PDH-CSV 4.0),\\db\PhysicalDisk(0)\Disk Reads/sec,\\db\PhysicalDisk(0)\Disk Writes/sec";
    let rows = rows.iter().map(|cells| format!("\n03/17/2026 09:00:00.000,{cells}"));
    header.to_owned() + &String::from_iter(rows)
}

#[test]
fn the_tables_of_one_pretty_report_make_one_sample() {
    let report = "r/s rkB/s Device\n512.00 2.0M sda\n\nw/s wkB/s Device\n8.00 64.0k sda\n\n\
                  aqu-sz %util Device\n1.50 55.0% sda\n\n";
    let log = read(&format!("{BANNER}{}", report.repeat(3)));
    assert_eq!(iops(&log), [520.0, 520.0]);
    assert_eq!(log.samples[0].read_bytes_per_s, Some(2_097_152.0));
    assert_eq!(log.samples[0].depth, Some(1.5));
}

#[test]
fn a_disk_that_is_left_out_was_idle_unless_the_log_is_cut_off() {
    let busy = "sda 1 0 4 0\nsdb 80 0 320 0";
    let quiet = "sda 1 0 4 0";
    assert_eq!(iops(&read(&reports(&[quiet, busy, "", busy, quiet]))), [0.0, 80.0, 0.0, 80.0, 0.0]);
    assert_eq!(iops(&read(&reports(&[busy, busy, quiet]))), [80.0, 80.0]);
    let sar =
        "09:00:00 DEV tps\n09:00:01 sda 8\n09:00:01 DEV tps\n09:00:02 DEV tps\n09:00:03 sda 4\n";
    assert_eq!(iops(&read(sar)), [8.0, 0.0, 4.0]);
}

#[test]
fn each_start_of_iostat_has_its_own_report_since_boot() {
    let text = format!(
        "{BANNER}{}",
        reports(&["sda 1 0 4 0\nsdb 900 0 4 0", "sda 50 0 4 0\nsdb 2 0 4 0"])
    );
    assert_eq!(iops(&read(&text.repeat(2))), [50.0, 50.0]);
    let json = r#"{"sysstat": {"hosts": [{"statistics": [
        {"disk": [{"disk_device": "sda", "tps": 1}]}, {"disk": [{"disk_device": "sda", "tps": 50}]}
    ]}]}}
    "#;
    assert_eq!(iops(&read(&json.repeat(2))), [50.0, 50.0]);
    let single_reports = format!("{BANNER}{}", reports(&["sda 7 0 4 0"])).repeat(2);
    assert_eq!(iops(&read(&single_reports)), [7.0, 7.0]);
}

#[test]
fn only_flushes_that_can_be_empty_are_taken_out_of_the_writes() {
    let report = |writes, flushes| format!("Device r/s w/s f/s\nsda 0 {writes} {flushes}\n");
    let log = read(&[report(200, 100), report(200, 10), report(200, 200)].concat());
    assert_eq!(iops(&log), [100.0, 190.0, 200.0]);
}

#[test]
fn a_volume_is_chosen_only_if_it_lies_on_several_disks() {
    let stripe = "sda 50 0 200 0\nsdb 50 0 200 0\nmd0 100 0 400 0\nzram0 900 0 3600 0";
    assert_eq!(read(&reports(&[stripe])).name, "md0");
    let merged = read(&reports(&["sda 50 0 400 0\ndm-0 100 0 400 0"]));
    assert_eq!(merged.name, "sda");
    assert_contains_all(&merged.notes[0], &["dm-0 did more operations"]);
}

#[test]
fn the_busiest_disk_is_that_of_the_chosen_period_in_the_true_order_of_dates() {
    let report = |time, lines| format!("{time}\n{}", reports(&[lines]));
    let text = report("01/02/2026 23:59:00", "sda 900 0 4 0\nsdb 1 0 4 0")
        + &report("02/02/2026 00:01:00", "sda 1 0 4 0\nsdb 20 0 4 0");
    let is_in_period =
        |time: DateTime, first: DateTime| (1..5).contains(&time.duration_since(first).as_mins());
    let request = DiskRequest { period: Some(&is_in_period), ..DiskRequest::default() };
    let log = try_read(&text, request).unwrap();
    assert_eq!((log.name.as_str(), iops(&log)), ("sdb", vec![20.0]));
}

#[test]
fn other_layouts_give_the_same_operations_and_bytes() {
    for text in [
        "disk0 disk2 cpu\nKB/t tps MB/s KB/t tps MB/s us sy id\n1 1 1 1 1 1 1 1 98\n\
         4.00 3 0.01 16.00 128 2.00 9 6 85\n",
        "extended device statistics\ndevice r/s w/s kr/s kw/s\nada0 1 1 1 1\n\
         extended device statistics\ndevice r/s w/s kr/s kw/s\nada0 96 32 1536.0 512.0\n",
        "Device\u{a0}tps kB/s\n\u{1b}[32;22msda\u{1b}[0m \u{1b}[34;1m128.00\u{1b}[0m 2048.00\n",
        "Device tps kB/s aqu-sz\nsda 128.00 2048.00 1.00\n",
        "tps kB_read/s kB_wrtn/s Device\n128.00 1.5M 512.0k sda\n",
        "Linux 5.14 (db) \t2025年02月03日 \t_x86_64_\n09時00分00秒 DEV tps rkB/s wkB/s\n\
         09時00分01秒 sda 128.00 1024.00 1024.00\n平均値: sda 1.00 1.00 1.00\n",
        "09시 00분 00초 DEV tps rkB/s wkB/s\n09시 00분 01초 sda 128.00 1024.00 1024.00\n",
        "09:00:00 tps rkB/s wkB/s DEV\n09:00:00 COM backup began\n09:00:01 128,00 1,0M 1,0M sda\n",
        "09:00:00 tps rtps wtps bread/s bwrtn/s\n09:00:01 128.00 96.00 32.00 2048.00 2048.00\n",
        "# hostname;interval;timestamp;CPU;%user\ndb;1;2026-03-17 09:00:01 UTC;-1;5.00\n\
         # hostname;interval;timestamp;DEV;tps;rkB/s;wkB/s\n\
         db;1;2026-03-17 09:00:01 UTC;sda;128.00;1024.00;1024.00\n",
        r#"{"sysstat": {"hosts": [{"file-date": "2026-03-17", "statistics": [{"timestamp":
         {"date": "2026-03-17", "time": "09:00:01"},
         "disk": [{"disk-device": "sda", "tps": 128.00, "rkB": 1024.00, "wkB": 1024.00}]}]}]}}"#,
    ] {
        let log = read(text);
        assert_eq!(iops(&log), [128.0], "{text}");
        assert_eq!(log.samples[0].total_bytes_per_s, Some(2_097_152.0), "{text}");
    }
}

#[test]
fn a_blank_count_is_not_zero_and_thousands_are_read() {
    let log = read(&perfmon(&[" , ", "500.00,100", ",100", "\"5,000.00\",100"]));
    assert_eq!(iops(&log), [600.0, 5100.0]);
    assert_contains_all(&log.notes.concat(), &["left out 1 interval"]);
}

#[test]
fn a_disk_whose_writes_cannot_be_read_is_refused() {
    let refusal = try_read(&perfmon(&["5,####", "6,####"]), DiskRequest::default()).unwrap_err();
    assert_contains_all(&refusal.cause, &["Disk Writes/sec", "`####` in line 2"]);
}

#[test]
fn decimal_points_that_became_thousands_separators_are_refused() {
    let log = |reads_per_s: &str| {
        format!(
            "(PDH-CSV 4.0);\\\\DB\\PhysicalDisk(0 C:)\\Disk Reads/sec;\
             \\\\DB\\PhysicalDisk(0 C:)\\Disk Writes/sec\n\
             02/23/2025 10:00:00;{reads_per_s};0\n02/23/2025 10:00:01;{reads_per_s};0\n"
        )
    };
    assert_eq!(iops(&read(&log("1200,5"))), [1200.5, 1200.5]);
    let refusal = try_read(&log("1.200.123.456.789"), DiskRequest::default()).unwrap_err();
    assert_contains_all(&refusal.to_string(), &["sample 1", "no disk can do", "spreadsheet"]);
}
