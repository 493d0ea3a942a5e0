//! Commands as people copy them from terminals, scripts, threads and web pages.

use crate::support::{assert_contains_all, assert_refused, describe_loads, import};

const START: &str = "fio --name=j --direct=1 --ioengine=libaio";
const REST: &str = "--rw=write --bs=64k --iodepth=6";

#[test]
fn prompts_quotes_and_line_breaks_leave_a_fio_command_the_same() {
    let expected = import(&format!("{START} {REST}")).tests;
    for pasted in [
        format!("[oracle@rac2 fio]$ {START} {REST}"),
        format!("[root@rac2 ~]#{START} {REST}\n[root@rac2 ~]#"),
        format!("(venv) kim@box:~/fio$ sudo /usr/bin/{START} {REST}"),
        format!("~/src/fio % ./{START} {REST}"),
        format!("$ {START} \\\n> {REST}"),
        format!("# {START} \\\n#   {REST}"),
        format!("> {START} \\\n> {REST}"),
        format!("C:\\fio>{START} ^\nMore? {REST}"),
        format!("{START}\\\n{REST}"),
        format!("{START} \\ {REST}"),
        format!("{START} \\ # the engine\n# the load\n{REST}"),
        format!("{START}\n\n   {REST}"),
        format!("{START} > out.txt 2>&1 {REST}"),
        format!("{START} {REST}|tee out.txt"),
        format!("{START} {REST} \\\n> out.txt"),
        format!("```sh\n{START} {REST}\n```"),
        format!("I ran `{START} {REST}` twice."),
        format!("ssh db1 '{START} {REST}'"),
        format!("fio --version\n{START} {REST}"),
        format!("fio \\\n{} {REST}", &START[4..]),
    ] {
        let imported = import(&pasted);
        assert_eq!(imported.tests, expected, "{pasted}");
        assert!(imported.unmapped.is_empty(), "{pasted}: {:?}", imported.unmapped);
    }
}

#[test]
fn the_lines_around_a_command_are_joined_or_named() {
    let imported = import(&format!("cd /mnt\n{START}\n{REST}\nrm -f j.0.0\nls\n"));
    assert_contains_all(&imported.notes, &["line 3 are joined", "lines 1, 4 to 5 is not part"]);
    assert!(imported.unmapped.is_empty());

    let broken_by_terminal = import(&format!("{START} --bs=6\n4k --iodepth=6"));
    assert_contains_all(&broken_by_terminal.unmapped.concat(), &["`--iodepth=6` (line 2)"]);
}

#[test]
fn every_command_on_a_line_is_read() {
    let imported = import("fio --name=a --bs=8k && fio --name=b; fio --name=c");
    let names: Vec<&str> = imported.tests.iter().map(|test| test.name.as_str()).collect();
    assert_eq!(names, ["a", "b", "c"]);
    assert!(imported.unmapped.is_empty());
}

#[test]
fn what_changes_the_load_from_outside_a_command_is_unmapped() {
    for (pasted, word) in [
        ("fio --name=a &\nfio --name=b &\nwait", "`&` (line 1)"),
        ("for d in b c; do\nfio --name=a --filename=/dev/sd$d &\ndone", "several copies"),
        ("for i in 1 2; do fio --name=a & done", "several copies"),
        ("start diskspd -r d:\\a.dat\nstart /b diskspd -w100 l:\\b.dat", "`start` (line 1)"),
        ("for /L %%i in (1,1,4) do start diskspd -r d:\\a.dat", "several copies"),
        ("timeout 30 fio --name=a", "`timeout`"),
        ("docker run --device-read-iops=/dev/sda:9 image fio --name=a", "`--device-read-iops`"),
        ("fio --name=a --rw=write --name=b --readonly", "forbids the writes"),
        ("ionice -c3 fio --name=a", "`ionice`"),
        ("$ cat a.fio\n[a]\nrw=write\n$ fio --minimal --iodepth=8 a.fio", "`--iodepth=8` (line 4)"),
        ("[a]\nrw=write\niodepth 8", "`iodepth 8` (line 3)"),
        ("fio --name=a --rwmix=70", "`rwmixread`"),
    ] {
        let unmapped = import(pasted).unmapped;
        assert_eq!(unmapped.len(), 1, "{pasted}: {unmapped:?}");
        assert_contains_all(&unmapped[0], &[word]);
    }
}

#[test]
fn a_script_may_print_repeat_and_wait_for_its_commands() {
    for (pasted, test_count, note) in [
        ("echo diskspd -r a.dat\ndiskspd -r a.dat", 1, "line 1 is not part"),
        ("start /wait diskspd -r a.dat\nstart /wait diskspd -w9 a.dat", 2, ""),
        ("for i in 1 2\ndo\nfio --name=a\ndone\nfio --name=b &", 2, "line 3 is in a loop"),
        ("I got a timeout with fio --name=a --readonly", 1, ""),
    ] {
        let imported = import(pasted);
        assert_eq!(imported.tests.len(), test_count, "{pasted}");
        assert_contains_all(&imported.notes, &[note]);
        assert!(imported.unmapped.is_empty(), "{pasted}: {:?}", imported.unmapped);
    }
}

#[test]
fn the_default_engine_of_fio_on_windows_keeps_the_queue_depth() {
    for (pasted, depth) in [
        ("fio.exe --name=a --iodepth=8", 8),
        ("C:\\Temp>fio --name=a --iodepth=8", 8),
        ("[a]\nfilename=D\\:\\t.dat\niodepth=8", 8),
        ("[a]\nfilename=\\\\.\\PhysicalDrive1\niodepth=8", 8),
        ("[a]\nfilename=a:b\niodepth=8", 1),
    ] {
        let imported = import(pasted);
        assert_eq!(imported.tests[0].streams()[0].depth, depth, "{pasted}");
        assert_contains_all(&imported.notes, &["windowsaio"]);
    }
}

#[test]
fn a_job_file_may_be_copied_with_the_commands_around_it() {
    let expected = import("[a]\nrw=write\nbs=8k\n").tests;
    for pasted in [
        "[root@db1 ~]# cat a.fio\n[a]\nrw=write\nbs=8k\n[root@db1 ~]# fio a.fio\n",
        "#!/bin/sh\ncat > a.fio <<'END'\n[a]\nrw=write\nbs=8k\nEND\nfio --output=a.txt a.fio\n",
        "```ini\n[a]\nrw=write\nbs=8k\n```\n",
    ] {
        let imported = import(pasted);
        assert_eq!(imported.tests, expected, "{pasted}");
        assert!(imported.unmapped.is_empty(), "{pasted}: {:?}", imported.unmapped);
    }
}

#[test]
fn fio_options_may_be_shortened_and_the_cpu_count_may_come_from_the_shell() {
    let tests = import("fio -name j --numjob $(nproc) --time_b --runtim=7 --group_rep").tests;
    assert_eq!((tests[0].streams()[0].workers, tests[0].duration_s), (3, Some(7.0)));
}

#[test]
fn prompts_slashes_and_escapes_leave_a_diskspd_command_the_same() {
    let expected = describe_loads("diskspd -b8K -rs20 -w10 -o5 -Sh d:\\t.dat");
    for pasted in [
        "PS C:\\DiskSpd> .\\diskspd.exe -b8K -rs20 `\n>> -w10 -o5 -Sh `\n>> d:\\t.dat",
        "C:\\>diskspd -b8K -rs20 ^\nMore? -w10 -o5 -Sh d:\\",
        "& \"C:\\Program Files\\DiskSpd\\diskspd.exe\" --% -b8K -rs20 -w10 -o5 -Sh #2",
        "diskspd.exe `-b8K `-rs20 `-w10 `-o5 -Sh $target",
        "diskspd /b8K /rs20 /w10 /o5 /Sh /Rtext /L /data",
    ] {
        assert_eq!(describe_loads(pasted), expected, "{pasted}");
    }
}

#[test]
fn a_word_that_may_be_a_flag_is_never_a_target() {
    assert_refused("diskspd -Sh `-o$depth t.dat", &["`-o$depth` is a placeholder"]);
    assert_refused("diskspd -Sh /b4KB t.dat", &["`/b4KB` is not a valid"]);
    assert_refused("diskspd -Sh $flags t.dat", &["`$flags` as the name of a target"]);
    assert_refused("diskspd -Sh w50 t.dat", &["`w50` as the name of a target"]);
    assert_refused("diskspd -Sh -Lw50 t.dat", &["`-Lw50` is not a valid"]);
}

#[test]
fn a_script_may_set_its_own_variables() {
    let expected = describe_loads("fio --name=a --bs=64k --iodepth=32");
    for pasted in [
        "BS=64k\nDEPTH=32 # not the environment's 12\nfio --name=a --bs=$BS --iodepth=${DEPTH}",
        "export KIB=64\nOPTIONS=\"--name=a --bs=${KIB}k\"\nfio $OPTIONS --iodepth=${QD:-32}",
        "[root@db1 ~]# QD=${1:-32}\n[root@db1 ~]# fio --name=a --bs=64k --iodepth=\"$QD\"",
    ] {
        assert_eq!(describe_loads(pasted), expected, "{pasted}");
        assert!(import(pasted).unmapped.is_empty(), "{pasted}");
    }
    let expected = describe_loads("diskspd -b64K -o32 -Sh d:\\t.dat");
    for pasted in [
        "@set Block=64K\nset \"QD=32\"\ndiskspd -b%BLOCK% -o%qd% -Sh d:\\t.dat",
        "$Block = '64K'\n$qd = 32\n.\\diskspd.exe \"-b$block\" \"-o$QD\" -Sh d:\\t.dat",
    ] {
        assert_eq!(describe_loads(pasted), expected, "{pasted}");
    }

    let twice = import("QD=2\nfio --name=a --iodepth=$QD\nQD=8\nfio --name=b --iodepth=$QD");
    assert_contains_all(&twice.notes, &["QD is `2`, as line 1", "QD is `8`, as line 3"]);
    let from_environment =
        import("fio --name=a --ioengine=libaio --direct=1 --iodepth=${DEPTH:-32}");
    assert_eq!(from_environment.tests[0].streams()[0].depth, 12);
}

#[test]
fn a_variable_that_depends_on_how_the_script_runs_is_never_guessed() {
    for setup in [
        "BS=$(cat size.txt)",
        "if true; then\nBS=4k\nelse\nBS=64k\nfi",
        "BS=4k\n[ -n \"$1\" ] && BS=$1",
        "BS=4k\nread BS",
        "BS=4k\nfor BS in 8k 16k; do",
        "if false; then\nBS=4k\nfi",
        "BS=4096\n((BS*=2))",
        "BS=4k\nunset BS",
        "BS=4k\nprintf -v BS 8k",
        "BS=4k\nread -r QD BS",
        "set -- 8k\nBS=${1:-4k}",
        "bs=4k",
    ] {
        assert_refused(&format!("{setup}\nfio --name=a --bs=$BS"), &["the variable BS"]);
    }
}

#[test]
fn neither_a_default_nor_an_old_value_replaces_what_the_script_sets() {
    for pasted in [
        "BS=$(echo 8k)\nfio --name=a --bs=${BS:-4k}",
        "for BS in 8k 16k; do fio --name=a --bs=${BS:-4k}; done",
        "f() {\nlocal BS=${1:-4k}\nfio --name=a --bs=$BS\n}\nf 8k",
        "BS=4k\nf() {\nfio --name=a --bs=$BS\n}\nBS=8k\nf",
        "BS=4k\nfor i in 1 2; do\nfio --name=a --bs=$BS\nBS=8k\ndone",
    ] {
        assert_refused(pasted, &["the variable BS is"]);
    }
    for change in ["$q++", "$script:q = 8", "Set-Variable q 8", "$q, $t = 8, 2", "function T($q) {"]
    {
        assert_refused(&format!("$q = 4\n{change}\ndiskspd \"-o$q\" t.dat"), &["`-o$q`"]);
    }
    assert_refused("set Q=4\nset /a Q*=2\ndiskspd -o%Q% t.dat", &["`-o%Q%`"]);
    let sourced = import("BS=4k\n. ./settings\nfio --name=a --bs=$BS");
    assert_contains_all(&sourced.unmapped.concat(), &["`. ./settings` (line 2)"]);
}

#[test]
fn comments_and_blocks_leave_a_certain_value_alone() {
    let expected = describe_loads("fio --name=a --bs=64k");
    for pasted in [
        "BS=64k\n# BS=8k\nfio --name=a --bs=$BS",
        "# Usage: BS=8k run.sh\nBS=${BS:-64k}\nfio --name=a --bs=$BS",
        "bs=64k\nfio --name=a --rw read --bs $bs",
        "BS=\nfio --name=a --bs=${BS:-64k}",
        "BS=64k\nf() {\nfio --name=a --bs=$BS\n}\nf",
        "if true; then\nBS=64k\nfio --name=a --bs=$BS\nfi",
        "BS=64k\nfor i in 1 2; do\nfio --name=a --bs=$BS\ndone\nBS=8k",
    ] {
        assert_eq!(describe_loads(pasted), expected, "{pasted}");
    }
}

#[test]
fn commands_that_never_run_are_left_out_and_those_that_may_not_are_named() {
    for (pasted, test_count, note) in [
        (
            ": <<'OLD'\nfio --name=old --rw=write\nOLD\nfio --name=a",
            1,
            "lines 1 to 3 is in a comment",
        ),
        ("<#\ndiskspd -w100 t.dat\n#>\ndiskspd -r t.dat", 1, "lines 1 to 3 is in a comment"),
        ("#!/bin/sh\nfio --name=a\nexit 0\nfio --name=old --rw=write", 1, "after `exit`"),
        ("#!/bin/sh\nif x; then\nexit 1\nfi\nx ||\nexit 1\nfio --name=a", 1, ""),
        ("if x; then\nfio --name=a\nelse\nfio --name=b\nfi", 2, "line 4 is in a branch"),
        ("f() {\nfio --name=a\n}\nf\nf", 1, "line 2 is in a function"),
    ] {
        let imported = import(pasted);
        assert_eq!(imported.tests.len(), test_count, "{pasted}");
        assert_contains_all(&imported.notes, &[note]);
    }
}

#[test]
fn a_command_that_only_replaces_a_failed_one_is_left_out() {
    let imported = import("fio --name=a --bs=8k || fio --name=b --bs=16k; fio --name=c --bs=32k");
    let names: Vec<&str> = imported.tests.iter().map(|test| test.name.as_str()).collect();
    assert_eq!(names, ["a", "c"]);
    assert_contains_all(&imported.notes, &["after `||` on line 1"]);
    assert_eq!(import("test -f done.txt || fio --name=a --bs=8k").tests.len(), 1);
}

#[test]
fn a_command_that_is_only_printed_is_refused() {
    for text in ["echo \"now run fio --name=a --bs=8k\"", "echo diskspd -b8K -r a.dat"] {
        assert_refused(text, &["only prints a command", "without `echo`"]);
    }
}

#[test]
fn a_job_file_in_a_here_document_gets_the_variables_of_its_script() {
    let script = "bs=64k\nQD=8\ncat > a.fio <<EOF\n[a]\nioengine=io_uring\nbs=$bs\niodepth=${QD}\nEOF\nfio a.fio\n";
    let imported = import(script);
    assert!(imported.unmapped.is_empty(), "{:?}", imported.unmapped);
    assert_contains_all(&imported.tests[0].describe(), &["64 KiB", "depth 8"]);
    assert_refused(&script.replace("<<EOF", "<<'EOF'"), &["is not set"]);
}
