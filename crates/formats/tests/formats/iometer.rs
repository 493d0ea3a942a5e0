use iogauge_core::workload::Size;

use crate::{assert_has, assert_refused, load, loads};

const SETUP: &str = "Version 2008.06.22\n'TEST SETUP ===\n'Run Time\n'\thours      minutes    seconds\n\t0          5          0\n'Ramp Up Time (s)\n\t20\n\
    'Queue Depth Cycling\n'\tstart      end        step       step type\n\t1          16         4          EXPONENTIAL\n'Test Type\n\tNORMAL\n'END test setup\n\
    'ACCESS SPECIFICATIONS ===\n'Access specification name,default assignment\n\tMail, busy,NONE\n'size,% of size,% reads,% random,delay,burst,align,reply\n\
    \t32768,100,47,25,0,1,32768,0\n'Access specification name,default assignment\n\tSmall,NONE\n'size,% of size,% reads,% random,delay,burst,align,reply\n\
    \t4096,75,100,100,0,1,0,0\n\t8192,25,100,100,0,1,0,0\n'END access specifications\n";
const WORKER: &str = "'Worker\n\tW\n'Worker type\n\tDISK\n'Number of outstanding IOs,test connection rate,transactions per connection\n\t16,DISABLED,1\n\
    'Disk maximum size,starting sector\n\t15000000,0\n'Assigned access specs\n\tMail, busy\n\tSmall\n'End assigned access specs\n'Target\n\tE:data\n'End worker\n";

fn whole() -> String {
    format!(
        "{SETUP}'MANAGER LIST ===\n'Manager ID, manager name\n\t1,BOX\n{WORKER}{WORKER}{}'End manager\n'END manager list\n",
        WORKER.replace("'Target\n\tE:data\n", "")
    )
}

#[test]
fn workers_with_targets_run_their_specifications_in_turn() {
    let (tests, loaded) = load(&whole());
    assert_eq!(
        loads(&whole()),
        [
            "32 KiB 25% random I/O (47% reads, 53% writes) at depth 16, 2 workers",
            "4 KiB to 8 KiB random reads at depth 16, 2 workers, aligned to 512 B"
        ]
    );
    assert_eq!(
        (&*tests[0].name, tests[0].duration_s, tests[0].warmup_s, tests[0].streams[0].size),
        ("Mail, busy", Some(300.0), Some(20.0), Some(Size::Bytes(7_680_000_000)))
    );
    assert_has(&loaded.notes.concat(), &["without a target stay idle", "any sector"]);
}

#[test]
fn cycling_tests_make_a_test_of_each_step() {
    let steps = |kind| {
        Vec::from_iter(
            load(&whole().replace("NORMAL", kind))
                .0
                .iter()
                .map(|test| (test.streams[0].workers, test.streams[0].depth)),
        )
    };
    assert_eq!(steps("CYCLE_OUTSTANDING_IOS_AND_TARGETS"), [(2, 1), (2, 4), (2, 16)].repeat(2));
    assert_eq!(steps("CYCLE_WORKERS"), [(1, 16), (2, 16)].repeat(2));
}

#[test]
fn a_file_without_workers_is_a_menu_and_a_faulty_one_names_its_line() {
    let (tests, loaded) = load(SETUP);
    assert!(loaded.is_menu && tests[1].name == "Small" && tests[1].streams[0].depth == 1);
    assert_refused(&SETUP.replace("5          0", "0 [*SECONDS*]"), &["placeholder", "line 5"]);
    assert_refused(&whole().replace("'END manager list", ""), &["cut off", "manager list"]);
    assert_refused(&whole().replace("\tSmall\n", "\tTiny\n"), &["does not define", "Tiny"]);
}
