//! Iometer's configuration files.

use iogauge_core::workload::Size;

use crate::support::{assert_contains_all, assert_refused, describe_loads, import};

const SETUP_AND_SPECS: &str = "\
Version 2008.06.22
'TEST SETUP ===
'Run Time
'\thours      minutes    seconds
\t0          5          0
'Ramp Up Time (s)
\t20
'Queue Depth Cycling
'\tstart      end        step       step type
\t1          16         4          EXPONENTIAL
'Test Type
\tNORMAL
'END test setup
'ACCESS SPECIFICATIONS ===
'Access specification name,default assignment
\tMail, busy,NONE
'size,% of size,% reads,% random,delay,burst,align,reply
\t32768,100,47,25,0,1,32768,0
'Access specification name,default assignment
\tSmall,NONE
'size,% of size,% reads,% random,delay,burst,align,reply
\t4096,75,100,100,0,1,0,0
\t8192,25,100,100,0,1,0,0
'END access specifications
";
const WORKER: &str = "\
'Worker
\tW
'Worker type
\tDISK
'Number of outstanding IOs,test connection rate,transactions per connection
\t16,DISABLED,1
'Disk maximum size,starting sector
\t15000000,0
'Assigned access specs
\tMail, busy
\tSmall
'End assigned access specs
'Target
\tE:data
'End worker
";

/// A file with two workers on one target, and a third worker that has no target.
fn complete_file() -> String {
    let worker_without_target = WORKER.replace("'Target\n\tE:data\n", "");
    format!(
        "{SETUP_AND_SPECS}'MANAGER LIST ===\n'Manager ID, manager name\n\t1,BOX\n\
         {WORKER}{WORKER}{worker_without_target}'End manager\n'END manager list\n"
    )
}

#[test]
fn workers_with_targets_run_their_specifications_in_turn() {
    assert_eq!(
        describe_loads(&complete_file()),
        [
            "32 KiB 25% random I/O (47% reads, 53% writes) at depth 16, 2 workers",
            "4 KiB to 8 KiB random reads at depth 16, 2 workers, aligned to 512 B"
        ]
    );
    let imported = import(&complete_file());
    let first_test = &imported.tests[0];
    assert_eq!(first_test.name, "Mail, busy");
    assert_eq!(first_test.duration_s, Some(300.0));
    assert_eq!(first_test.warmup_s, Some(20.0));
    assert_eq!(first_test.streams()[0].working_set.size, Some(Size::Bytes(7_680_000_000)));
    assert_contains_all(&imported.notes, &["without a target stay idle", "any sector"]);
}

fn workers_and_depths(test_type: &str) -> Vec<(u32, u32)> {
    let tests = import(&complete_file().replace("NORMAL", test_type)).tests;
    tests.iter().map(|test| (test.streams()[0].workers, test.streams()[0].depth)).collect()
}

#[test]
fn each_step_of_a_cycling_test_becomes_a_test() {
    // The steps are repeated for each of the two specifications.
    assert_eq!(
        workers_and_depths("CYCLE_OUTSTANDING_IOS_AND_TARGETS"),
        [(2, 1), (2, 4), (2, 16)].repeat(2)
    );
    assert_eq!(workers_and_depths("CYCLE_WORKERS"), [(1, 16), (2, 16)].repeat(2));
}

#[test]
fn a_file_without_workers_offers_its_specifications_as_a_menu() {
    let imported = import(SETUP_AND_SPECS);
    assert!(imported.is_menu);
    assert_eq!(imported.tests[1].name, "Small");
    assert_eq!(imported.tests[1].streams()[0].depth, 1);
}

#[test]
fn a_faulty_file_is_refused_with_its_line_and_cause() {
    let with_placeholder = SETUP_AND_SPECS.replace("5          0", "0 [*SECONDS*]");
    assert_refused(&with_placeholder, &["placeholder", "line 5"]);
    assert_refused(&complete_file().replace("'END manager list", ""), &["cut off", "manager list"]);
    assert_refused(&complete_file().replace("\tSmall\n", "\tTiny\n"), &["does not define", "Tiny"]);
}

#[test]
fn each_row_keeps_its_alignment() {
    let file = SETUP_AND_SPECS.replace("8192,25,100,100,0,1,0,0", "8192,25,100,100,0,1,16384,0");
    let tests = import(&file).tests;
    let stream = &tests[1].streams()[0];
    let alignments: Vec<u64> = stream.mix.iter().map(|entry| stream.alignment_of(entry)).collect();
    assert_eq!(alignments, [512, 16384]);
}

#[test]
fn a_file_that_a_spreadsheet_saved_reads_the_same_or_is_refused() {
    let quote_cells = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    let file = complete_file().replace("Mail, busy", "Mail");
    for saved in [
        file.replace(',', "\t"),
        file.replace(',', ", "),
        file.replace("TEST SETUP", "TEST\u{a0}SETUP"),
        file.lines().map(quote_cells).collect(),
    ] {
        assert_eq!(import(&saved).tests, import(&file).tests, "{saved}");
    }
    assert_refused(&file.replace("'TEST SETUP ===", "Setup"), &["test setup ends here", "line 13"]);
}

#[test]
fn a_column_that_was_added_in_a_spreadsheet_is_named() {
    for text in [
        "'TEST SETUP ===,checked\n'END test setup,checked",
        "checked;'TEST SETUP ===\nchecked;'END test setup",
        "'TEST SETUP ===\n'Run Time,checked\n0 5 0\n'END test setup",
    ] {
        assert_refused(text, &["`checked`", "remove that column"]);
    }
}
