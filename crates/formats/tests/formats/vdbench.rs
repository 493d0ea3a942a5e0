use crate::{assert_has, assert_refused, load, loads};

#[test]
fn runs_workloads_and_disks_become_tests_and_streams() {
    let text = "* a note\ncompratio=2\nsd=default,openflags=o_direct,size=1g\nsd=sd1,lun=$disk\nsd=sd2,lun=/dev/sdy\n\
        wd=reads,sd=sd*,xfersize=(4k,50,\n  16k,50),skew=75   the rest is a comment\nwd=log,sd=sd*,xf=64k,rdpct=0,seekpct=seq\n\
        rd=ramp,wd=*,iorate=(400-800,400),elapsed=2m,warmup=10,threads=$DEPTH\nrd=flat,wd=(reads,log),iorate=max\n";
    let (tests, loaded) = load(text);
    assert_eq!(
        Vec::from_iter(tests.iter().map(|test| (&*test.name, test.duration_s))),
        [("ramp iorate=400", Some(120.0)), ("ramp iorate=800", Some(120.0)), ("flat", Some(30.0))]
    );
    assert_eq!(
        tests[0].describe_fully(),
        "reads: 4 KiB to 16 KiB random reads at depth 9, paced at 300 IOPS, 2:1 compressible; log: 64 KiB sequential writes at depth 3, paced at 100 IOPS, 2:1 compressible"
    );
    assert!(
        tests[0].streams[0].arrival.is_poisson()
            && tests[2].streams[1].follow.is_some()
            && loaded.unmapped.is_empty()
    );
    assert_has(
        &load(&text.replace("max", "curve")).1.unmapped.concat(),
        &["`iorate=curve` (line 10)"],
    );
    assert_refused(&text.replace("$DEPTH", "$count"), &["count is not set", "line 9"]);
    assert_refused(&text.replace("wd=*", "wd=x*"), &["no `wd` is called x*"]);
}

#[test]
fn file_workloads_are_trees_or_blocks() {
    let file = |load: &str| {
        format!(
            "fsd=f,anchor=/x,depth=2,width=3,files=10,size=64k\n{load}\nrd=r,fwd=*,fwdrate=max\n"
        )
    };
    assert_eq!(
        loads(&file(
            "fwd=a,fsd=f,operation=read,xfersize=64k,threads=4,skew=80\nfwd=b,fsd=f,operation=getattr"
        )),
        ["operations on files of 64 KiB (80% reads, 20% stats) at depth 5, buffered"]
    );
    let (tests, loaded) = load(&file("fwd=a,fsd=f,operation=delete,rdpct=0,fileio=random"));
    assert_eq!(
        (tests[0].describe(), tests[0].streams[0].files),
        ("4 KiB random writes at depth 1, buffered".into(), Some(90))
    );
    assert_has(&loaded.notes.concat(), &["`delete` does not happen"]);
}
