//! Other tools' workloads and results, through the commands.

use crate::support::{SHORT_RUN, Sandbox, assert_contains};

#[test]
fn a_job_file_runs_on_our_target_and_none_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("precious", "data");
    sandbox.write(
        "any.name",
        "[w]\nrw=randwrite\nfilename=precious\nexec_prerun=touch ran\npre_read\n",
    );
    sandbox
        .run(&format!("run t -w any.name {SHORT_RUN}"))
        .refuses(&["`pre_read=1` (line 5)", "--allow-unmapped"]);
    let finished =
        sandbox.run(&format!("run t -w any.name {SHORT_RUN} --allow-unmapped --out r.md")).exits(0);
    finished.prints(&[
        "4 KiB random writes at depth 1, each block once in a pass, buffered",
        "Left out: `pre_read=1`",
        "page cache",
    ]);
    assert!(sandbox.read("precious") == "data");
    assert!(!sandbox.path("ran").exists());
    assert_contains(&sandbox.read("r.md"), &["The same as a fio job", "rw=randwrite"]);
}

#[test]
fn convert_goes_round_and_spares_its_input() {
    let sandbox = Sandbox::new();
    let pasted = sandbox
        .run("convert diskspd␣-b8K␣-r␣-w30␣-o4␣-Su␣-c64M␣x.dat --json --out a.icf --out a.toml")
        .exits(0)
        .json();
    assert_eq!(pasted["tests"][0]["streams"][0]["size_bytes"], 64 << 20);
    assert_eq!(pasted["format"], "iogauge-workload");
    sandbox
        .run("convert a.icf --depth 9 --to diskspd")
        .exits(0)
        .prints(&["diskspd -b8K -w30 -r -t1 -o9 -Su"]);
    sandbox.run("convert a.toml --out a.toml").refuses(&["would replace"]);
    sandbox
        .run("convert crystal --test nothing")
        .refuses(&["no test is called `nothing`", "name one of"]);
}

#[test]
fn specifications_without_workers_are_picked_by_name() {
    let sandbox = Sandbox::new();
    let spec = |name, bytes| {
        format!(
            "'Access specification name,default assignment\n\t{name},NONE\n'size,% of size\n\t{bytes},100,100,0,0,1,0,0\n"
        )
    };
    sandbox.write(
        "menu",
        format!(
            "'ACCESS SPECIFICATIONS\n{}{}'END access specifications\n",
            spec("Small", 4096),
            spec("Large", 65536)
        ),
    );
    sandbox.run("run t -w menu").refuses(&["--test NAME", "`Small`, `Large`"]);
    assert_eq!(
        sandbox.measure(&format!("run t -w menu --test Large {SHORT_RUN}"))["test"]["streams"][0]["mix"]
            [0]["bytes"],
        65536
    );
}

#[test]
fn another_tools_result_is_reported_and_compared_with_ours() {
    let sandbox = Sandbox::new();
    sandbox.write("theirs", "CrystalDiskMark 8.0.4\n[Read]\nRND 4KiB (Q= 16, T= 1): 0.004 MB/s [ 1.0 IOPS] < 99.50 us>\n");
    assert_eq!(
        sandbox.run("report theirs --json --out r.html --out r.xlsx").exits(0).result()["measured_by"],
        "CrystalDiskMark 8.0.4"
    );
    sandbox.measure(&format!("run t {SHORT_RUN}"));
    let compared = sandbox.run("compare theirs latest --json").exits(0).json();
    assert!(compared["comparisons"][0]["metrics"][0]["change_pct"].as_f64().unwrap() > 100.0);
}
