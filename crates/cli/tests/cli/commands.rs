//! Timing the user's own command.

use crate::support::*;

#[test]
fn executions_are_timed_for_each_user() {
    let sandbox = Sandbox::new();
    sandbox.write("task", "echo $IOGAUGE_USER >> seen; sleep 0.1");
    let run = sandbox
        .run("run --users 3 --think 100ms --duration 2s --json -- sh task")
        .exits(0)
        .result()["runs"][0]
        .take();
    let seen = sandbox.read("seen");
    let ops = run["total"]["ops"].as_u64().unwrap() as usize;
    assert!((ops..=ops + 3).contains(&seen.lines().count()));
    assert!(["1", "2", "3"].iter().all(|user| seen.contains(user)));
    assert!(ops <= 33);
    assert!(run["total"]["latency_ns"]["p50"].as_f64() > Some(1e8));
    assert!(run["task"]["cpu_ns"].as_f64() > Some(0.0));
    sandbox.run("report").exits(0).prints(&[
        "`sh task`, 3 users",
        "executions a second",
        "context switches",
    ]);
    sandbox
        .run("sweep --vary users=1,2 --duration 200ms --repeat 2 --out s.html -- true")
        .exits(0)
        .prints(&["Per second", "baseline"]);
}

#[test]
fn a_failure_or_a_hang_is_never_a_fast_execution() {
    let sandbox = Sandbox::new();
    sandbox.write("fails", "echo no such table >&2; exit 7");
    for (line, words) in [
        ("run --duration 300ms --json -- sh fails", "no such table"),
        ("run --duration 1s --timeout 200ms --json -- sleep 100", "hung"),
        ("run --duration 300ms --json -- sleep 100", "No execution finished"),
    ] {
        let run = &sandbox.run(line).exits(1).result()["runs"][0];
        assert_eq!(run["total"]["ops"], 0);
        assert_eq!(
            run["total"]["latency_ns"]["max"].is_null(),
            run["errors"].as_u64().unwrap() > 0
        );
        assert_check(run, "executions", "fail", &[words]);
    }
    sandbox.run("run -- no-such-program").refuses(&["no program"]);
    sandbox.run("run --depth 4 -- true").refuses(&["`depth` does not apply"]);
}

#[test]
fn a_command_in_a_file_needs_consent() {
    let sandbox = Sandbox::new();
    sandbox.write("w.toml", "command = 'touch ran'\nduration = '100ms'");
    sandbox.run("run -w w.toml").refuses(&["--allow-commands"]);
    sandbox.run("run -w w.toml --dry-run").exits(0).prints(&["`touch ran`"]);
    assert!(!sandbox.path("ran").exists());
    sandbox.run("run -w w.toml --allow-commands").exits(0);
    assert!(sandbox.path("ran").exists());
}

#[test]
#[ignore = "needs a quiet machine, and perl"]
fn capacity_finds_the_users_that_the_cpus_carry() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::with_command_prefix(["taskset", "--cpu-list", "0"]);
    sandbox.write("task", "use Time::HiRes qw(clock_gettime CLOCK_PROCESS_CPUTIME_ID); 1 while clock_gettime(CLOCK_PROCESS_CPUTIME_ID) < 0.05");
    let result = sandbox.run("capacity --think 800ms --slo mean<200ms --budget 75s --warmup 1.5 --duration 3 --json -- perl task").exits(0).result();
    // One CPU does 20 a second, and each user asks once in 800 + 200 ms.
    assert_near(&result["capacity"]["users"], 20.0, 0.15);
    assert_eq!(result["capacity"]["bottleneck"], "cpu");
    sandbox.run("report --verbose").exits(0).prints(&["The limit was the CPU"]);
}

#[test]
fn a_command_that_never_finishes_meets_no_objective() {
    let sandbox = Sandbox::new();
    let finished = sandbox.run("run --duration 300ms --slo p99<5s --json -- sleep 100").exits(3);
    assert!(finished.result()["runs"][0]["objectives"][0]["value"].is_null());
    sandbox.run("report").exits(0);
    sandbox.run("report --strict").exits(3);
    let plan = sandbox.run("run --dry-run --json -- echo postgres://ann:s3cret@db").exits(0);
    assert!(!plan.stdout.contains("s3cret"));
    let swept =
        sandbox.run("sweep --vary command=true,PGPASSWORD=s3cret␣true").refuses(&["password"]);
    assert!(!swept.stderr.contains("s3cret"));
}

#[test]
#[cfg(target_os = "linux")]
fn executions_are_the_first_to_go_when_memory_runs_out() {
    let task = "until grep -qx 1000 /proc/$$/oom_score_adj; do sleep 0.05; done".replace(' ', "␣");
    let run = Sandbox::new().measure(&format!("run --warmup 0 --duration 2 --command {task}"));
    assert_check(&run, "executions", "pass", &[]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn capacity_names_the_disk_when_a_command_waits_for_it() {
    let _alone = wait_until_alone();
    let device = iogauge_rigs::LoopDevice::new(16).unwrap();
    let io_limit = iogauge_rigs::ControlGroup::limit_iops(&[&device], 500).unwrap();
    let task = format!("dd if={} of=/dev/null bs=4k count=50 iflag=direct", device.path);
    let line = format!(
        "capacity --think 500ms --slo mean<200ms --budget 30s --warmup 1 --duration 2 --json -- {task}"
    );
    let result =
        Sandbox::with_command_prefix(io_limit.command_prefix()).run(&line).exits(0).result();
    // The disk serves 10 a second, and each user asks once in 500 + 200 ms.
    assert_near(&result["capacity"]["users"], 7.0, 0.3);
    assert_eq!(result["capacity"]["bottleneck"], "disk");
}
