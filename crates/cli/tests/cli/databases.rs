//! The database tests, against real PostgreSQL.

use std::process::{Child, Command, Stdio};

use iogauge_rigs::{Browser, ControlGroup, LoopDevice, PostgresServer, run_tool};
use serde_json::Value;

use crate::support::*;

const ORDERS: &str = "-w orders --warehouses 1 --users 4 --warmup 0";

/// The process id of the private PostgreSQL server in `t`.
fn server_process_id(sandbox: &Sandbox) -> String {
    sandbox
        .read(sandbox.list("t")[0].join("folder0/postmaster.pid"))
        .lines()
        .next()
        .unwrap()
        .to_owned()
}

pub fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Keeps every CPU busy at the lowest priority, until it is dropped.
struct BackgroundLoad(Vec<Child>);

impl BackgroundLoad {
    fn start() -> BackgroundLoad {
        let spin = |_| Command::new("nice").args(["-n", "19", "yes"]).stdout(Stdio::null()).spawn();
        let cpus = std::thread::available_parallelism().unwrap().get();
        BackgroundLoad((0..cpus).map(spin).collect::<Result<_, _>>().unwrap())
    }
}

impl Drop for BackgroundLoad {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[test]
fn what_cannot_work_is_refused_before_loading() {
    let sandbox = Sandbox::with_command_prefix(["env", "IOGAUGE_POSTGRES=t"]);
    sandbox.run("run t -w orders").refuses(&["not installed", "install postgresql"]);
    sandbox.run("run -w orders").refuses(&["--url"]);
    sandbox.run("run t -w mailbox --slo log.write.p99<5ms").refuses(&["mean times"]);
    sandbox.run("run t -w mailbox --warehouses 3").refuses(&["does not apply"]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let refused = sandbox
        .run(&format!("run -w orders --url postgres://ann:s3cret@{closed}/d"))
        .refuses(&["refused"]);
    assert!(!refused.stderr.contains("s3cret"));
}

#[test]
fn the_logs_of_hammerdb_and_pgbench_are_read() {
    let sandbox = Sandbox::new();
    let log = |result: &str| {
        format!(
            "pg_pass = s3cret\nVuser 1:Timing test period of 5 in minutes\nVuser 1:8 Active Virtual Users configured\nVuser 1:TEST RESULT : System achieved {result}\n"
        )
    };
    sandbox.write("old", log("6900 SQL Server TPM at 3000 NOPM"));
    sandbox.write("new", log("3300 NOPM from 7590 PostgreSQL TPM"));
    let old = sandbox.run("report old --json").exits(0);
    assert_eq!(
        [&old.result()["runs"][0]["db"]["nopm"], &old.result()["runs"][0]["db"]["tpm"]],
        [3000.0, 6900.0]
    );
    assert!(!old.stdout.contains("s3cret"));
    sandbox.run("compare old new").exits(0).prints(&["NOPM 3,000 3,300 +10.0%"]);
    sandbox.write("bench", "transaction type: <builtin: select only>\nnumber of clients: 4\nduration: 10 s\nnumber of transactions actually processed: 990\nlatency average = 40.4 ms\ntps = 98.5 (including connections establishing)\ntps = 99.0 (excluding connections establishing)\n");
    sandbox.run("report bench").exits(0).prints(&[
        "99 transactions a second",
        "40.4 ms",
        "4 users",
    ]);
}

#[test]
#[ignore = "needs PostgreSQL and Chromium"]
fn orders_agree_with_the_counters_and_survive_a_crash() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("log")).unwrap();
    let line = format!("run t --bind log=log {ORDERS} --keep --json");
    let run =
        sandbox.run(&format!("{line} --duration 5 --out orders.html")).exits(0).result()["runs"][0]
            .take();
    assert_check(&run, "data-in-memory", "warn", &["fitted"]);
    assert_check(&run, "consistency", "pass", &[]);
    let stored_orders = number_at(find_check(&run, "consistency"), "/figures/stored_orders");
    assert_near(
        &run["db"]["nopm"],
        stored_orders * 60.0 / run["duration_s"].as_f64().unwrap(),
        0.01,
    );
    assert_near(&run["other"]["payment"]["ops"], 0.43 * run["total"]["ops"].as_f64().unwrap(), 0.1);
    assert!(run["other"]["rollback"]["ops"].as_u64() > Some(0));
    assert!(sandbox.list(sandbox.list("log")[0].join("folder0")).len() > 1);
    let charts = "The transactions over time|The transactions over time|Device IOPS|Device latency|Latency over time|Latency heat map|Latency by percentile|CPU per core";
    crate::screens::assert_drawn(&mut Browser::start().unwrap(), &sandbox, "orders.html", charts);

    let running = sandbox.start(&format!("{line} --duration 60"), 2);
    run_tool("kill", ["-KILL", &server_process_id(&sandbox)]).unwrap();
    let partial = running.finish().exits(1).result();
    assert!(partial["runs"][0]["total"]["ops"].as_u64() > Some(0));
    assert!(partial["runs"][0]["error"].as_str().unwrap().contains("died"));
    let recovered = sandbox.run(&format!("{line} --duration 1")).exits(0).result();
    assert_contains(&recovered["notes"].to_string(), &["reused"]);
    assert_check(&recovered["runs"][0], "consistency", "pass", &[]);

    // Keying and thinking take about 20 s a transaction.
    let keyed = sandbox.measure(&format!("{} --duration 3 --keying", line.replace(" --json", "")));
    assert!(keyed["total"]["ops"].as_u64().unwrap() < 10, "{}", keyed["total"]["ops"]);

    for signal in ["INT", "KILL"] {
        let running = sandbox.start(&format!("{line} --duration 60"), 1);
        let server = server_process_id(&sandbox);
        running.finish_with_signal(signal);
        wait_until(|| !is_alive(&server));
    }
    sandbox.run("clean t log --kept").exits(0);
    assert!(sandbox.list("t").is_empty());
    assert!(sandbox.list("log").is_empty());
    sandbox.run("run t -w orders --warehouses 100000").refuses(&["too little space"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_baseline_runs_whole_and_the_mail_store_reads_the_disk() {
    let _alone = wait_until_alone();
    let sandbox = Sandbox::new();
    let finished = sandbox.run("run t -w test-vm --size 128MiB --depth 2 --users 4 --warehouses 1 --warmup 0 --duration 3 --json");
    assert!(matches!(finished.code, Some(0 | 3)), "{}", finished.stderr);
    let result = finished.result();
    let names = Vec::from_iter(
        result["runs"].as_array().unwrap().iter().map(|run| run["name"].as_str().unwrap()),
    );
    assert_eq!(names, ["max-iops", "max-bandwidth", "real-life", "mailbox", "orders"]);
    assert!(result["fingerprint"].is_string());
    assert!(result["runs"][4]["total"]["bytes_per_s"].is_null());
    let mail = &result["runs"][3];
    assert_check(mail, "integrity", "pass", &["checksums"]);
    assert_check(mail, "data-in-memory", "pass", &[]);
    assert_near(
        &mail["other"]["message-insert"]["ops"],
        0.4 * mail["total"]["ops"].as_f64().unwrap(),
        0.15,
    );
    assert_near(
        &mail["objectives"][1]["value"],
        mail["db"]["log_write_mean_ns"].as_f64().unwrap(),
        0.001,
    );
    assert!(sandbox.list("t").is_empty());
}

#[test]
#[ignore = "needs root, PostgreSQL and loop devices"]
fn new_orders_fall_with_a_cap_and_the_disk_is_blamed_even_on_busy_cpus() {
    let _alone = wait_until_alone();
    let device = LoopDevice::new(700).unwrap();
    let mount = device.format_and_mount("ext4", &[]).unwrap();
    let line = format!("run {} {ORDERS} --keep --duration 6", mount.path);
    Sandbox::new().run(&line.replace("--duration 6", "--duration 0.1")).exits(0);
    let _background_load = BackgroundLoad::start();
    let [high, low] = [400, 100].map(|iops| {
        let io_limit = ControlGroup::limit_iops(&[&device], iops).unwrap();
        let sandbox = Sandbox::with_command_prefix(io_limit.command_prefix());
        let run = sandbox.measure(&line);
        sandbox.run("report --verbose").exits(0).prints(&["The limit was the disk"]);
        run["db"]["nopm"].as_f64().unwrap()
    });
    assert!(low < 0.5 * high, "{low} against {high}");
}

#[test]
#[ignore = "needs root and PostgreSQL"]
fn the_monitor_reconnects_and_says_when_it_cannot() {
    let _alone = wait_until_alone();
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let server = PostgresServer::start(dir.path().to_str().unwrap(), "fsync = off").unwrap();
    let sql = |text: &str| server.run(&format!("psql -d template1 -Atc \"{text}\"")).unwrap();
    let sandbox = Sandbox::with_command_prefix(["env", &format!("PGHOST={}", server.dir)]);
    let run_and_end_the_monitor = |before: &str| {
        let line =
            format!("run {ORDERS} --keep --duration 6 --json --url postgres://postgres@/postgres");
        let running = sandbox.start(&line, 1);
        sql(before);
        wait_until(|| {
            let monitor = "datname = 'postgres' AND query LIKE '%pg_stat_activity%'";
            sql(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {monitor}"))
                == "t"
        });
        running.finish().result()["runs"][0].take()
    };

    let run = run_and_end_the_monitor("SELECT 1");
    assert_check(&run, "server-statistics", "warn", &["failed 1 time", "still cover the run"]);
    assert!(run["db"]["cache_hit_pct"].as_f64().unwrap() > 0.0);

    let run = run_and_end_the_monitor("ALTER DATABASE postgres ALLOW_CONNECTIONS false");
    assert_check(&run, "server-statistics", "warn", &["left out"]);
    assert_check(&run, "bottleneck", "unknown", &["statistics are missing"]);
    assert!(run["db"]["transactional_iops"].is_null());
    assert!(run["db"]["nopm"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs root, PostgreSQL and openssl"]
fn an_existing_server_is_used_over_tls_and_left_as_it_was() {
    let _alone = wait_until_alone();
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let mut sandbox = Sandbox::new();
    let path = dir.path().to_str().unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let make = "cd \"$0\" && openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    run_tool("sh", ["-c", make, path]).unwrap();
    let settings = format!(
        "listen_addresses = '127.0.0.1'\nport = {port}\nfsync = off\ntrack_wal_io_timing = on\nmax_connections = 30\nssl = on\nssl_cert_file = '{path}/cert'\nssl_key_file = '{path}/key'"
    );
    let server = PostgresServer::start(path, &settings).unwrap();
    let sql = |text: &str| server.run(&format!("psql -p {port} -Atc \"{text}\"")).unwrap();
    sql(
        "ALTER ROLE postgres PASSWORD 's3cret'; CREATE SCHEMA iogauge_orders_1_1; CREATE TABLE iogauge_orders_1_1.mine AS SELECT 42",
    );
    let url = |password: &str, mode: &str| {
        format!(
            "run {ORDERS} --duration 2 --json --url postgres://postgres:{password}@localhost:{port}/postgres?sslmode={mode}"
        )
    };
    sandbox.run(&url("wrong", "require")).refuses(&["password was not accepted"]);
    sandbox.run(&url("s3cret", "verify-full")).refuses(&["certificate"]);
    sandbox.command_prefix = vec!["env".into(), format!("PGSSLROOTCERT={path}/cert")];
    let finished = sandbox.run(&url("s3cret", "verify-full")).exits(0);
    let run: Value = finished.result()["runs"][0].take();
    assert_check(&run, "durability", "fail", &["fsync"]);
    assert!(run["db"]["log_write_mean_ns"].as_f64() > Some(0.0));
    assert!(run["db"]["cache_hit_pct"].as_f64() > Some(0.0));
    assert!(
        [finished.stdout, finished.stderr, sandbox.read(&sandbox.list("results")[0])]
            .iter()
            .all(|text| !text.contains("s3cret"))
    );
    assert_eq!(
        sql(
            "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'iogauge%' UNION ALL TABLE iogauge_orders_1_1.mine"
        ),
        "1\n42"
    );

    // The first combination cannot start, and the agents go on to the second.
    sandbox.write("ranks", crate::hosts::launcher_script(2));
    let varied = url("s3cret", "disable")
        .replace("run ", "sweep --vary users=40,2 --repeat 2 ")
        .replace(" --users 4", "");
    sandbox
        .run(&format!("{varied} {}", crate::hosts::LAUNCHER_FLAGS))
        .refuses(&["carry no password"]);
    sandbox.command_prefix.push("PGPASSWORD=s3cret".into());
    let varied = varied.replace(":s3cret", "");
    let swept =
        sandbox.run(&format!("{varied} {}", crate::hosts::LAUNCHER_FLAGS)).exits(1).result();
    let rows = &swept["tables"][0]["rows"];
    assert!(rows[0]["runs"] == 0, "{rows}");
    assert!(rows[1]["runs"] == 2, "{rows}");

    // A row is missing from a schema that iogauge made.
    sandbox.run(&format!("{} --keep", url("s3cret", "disable"))).exits(0);
    sql("DELETE FROM iogauge_orders_1_2.order_line WHERE ol_d_id = 1 AND ol_o_id = 5");
    assert_check(
        &sandbox.run(&format!("{} --keep", url("s3cret", "disable"))).exits(1).result()["runs"][0],
        "consistency",
        "fail",
        &["condition 4"],
    );

    server.run("pg_ctl -D data -l log -w -o '-c ssl_max_protocol_version=TLSv1.2 -c ssl_ciphers=AES128-SHA' restart").unwrap();
    sandbox.run(&url("s3cret", "require")).refuses(&["no TLS version or cipher in common"]);
}
