//! Other tools' workloads and results, through the commands.

use crate::support::{BRIEF, Bench, assert_has};

#[test]
fn a_job_file_runs_on_our_target_and_none_of_its_own() {
    let bench = Bench::new();
    bench.write("precious", "data");
    bench.write(
        "any.name",
        "[w]\nrw=randwrite\nfilename=precious\nexec_prerun=touch ran\nzero_buffers\n",
    );
    bench
        .run(&format!("run t -w any.name {BRIEF}"))
        .refuses(&["`zero_buffers=1` (line 5)", "--allow-unmapped"]);
    let ran = bench.run(&format!("run t -w any.name {BRIEF} --allow-unmapped --out r.md")).exits(0);
    ran.prints(&[
        "4 KiB random writes at depth 1, buffered",
        "Left out: `zero_buffers=1`",
        "page cache",
    ]);
    assert!(bench.read("precious") == "data" && !bench.path("ran").exists());
    assert_has(&bench.read("r.md"), &["The same as a fio job", "rw=randwrite"]);
}

#[test]
fn convert_goes_round_and_spares_its_input() {
    let bench = Bench::new();
    let pasted = bench
        .run("convert diskspd␣-b8K␣-r␣-w30␣-o4␣-Su␣-c64M␣x.dat --json --out a.icf --out a.toml")
        .exits(0)
        .json();
    assert_eq!(
        (&pasted["tests"][0]["streams"][0]["size_bytes"], &pasted["format"]),
        (&(64 << 20).into(), &"iogauge-workload".into())
    );
    bench
        .run("convert a.icf --depth 9 --to diskspd")
        .exits(0)
        .prints(&["diskspd -b8K -w30 -r -t1 -o9 -Su"]);
    bench.run("convert a.toml --out a.toml").refuses(&["would replace"]);
    bench
        .run("convert crystal --test nothing")
        .refuses(&["no test is called `nothing`", "name one of"]);
}

#[test]
fn specifications_without_workers_are_picked_by_name() {
    let bench = Bench::new();
    let spec = |name, bytes| {
        format!(
            "'Access specification name,default assignment\n\t{name},NONE\n'size,% of size\n\t{bytes},100,100,0,0,1,0,0\n"
        )
    };
    bench.write(
        "menu",
        format!(
            "'ACCESS SPECIFICATIONS\n{}{}'END access specifications\n",
            spec("Small", 4096),
            spec("Large", 65536)
        ),
    );
    bench.run("run t -w menu").refuses(&["--test NAME", "`Small`, `Large`"]);
    assert_eq!(
        bench.measure(&format!("run t -w menu --test Large {BRIEF}"))["test"]["streams"][0]["mix"]
            [0]["bytes"],
        65536
    );
}

#[test]
fn another_tools_result_is_reported_and_compared_with_ours() {
    let bench = Bench::new();
    bench.write("theirs", "CrystalDiskMark 8.0.4\n[Read]\nRND 4KiB (Q= 16, T= 1): 0.004 MB/s [ 1.0 IOPS] < 99.50 us>\n");
    assert_eq!(
        bench.run("report theirs --json --out r.html --out r.xlsx").exits(0).result()["measured_by"],
        "CrystalDiskMark 8.0.4"
    );
    bench.measure(&format!("run t {BRIEF}"));
    let compared = bench.run("compare theirs latest --json").exits(0).json();
    assert!(compared["comparisons"][0]["metrics"][0]["change_pct"].as_f64().unwrap() > 100.0);
}
