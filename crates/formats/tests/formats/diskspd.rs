use iogauge_core::workload::Size;

use crate::{assert_has, assert_refused, load, loads};

#[test]
fn the_caching_flags_differ() {
    for (flag, words) in [
        ("", ", buffered"),
        ("-S", ""),
        ("-Su", ""),
        ("-Sh", ", write-through"),
        ("-h", ", write-through"),
        ("-Sw", ", buffered, write-through"),
    ] {
        assert_eq!(
            loads(&format!("diskspd -w100 {flag} t.dat")),
            [format!("64 KiB sequential writes at depth 2{words}")]
        );
    }
}

#[test]
fn pasted_commands_lose_their_prompts_redirects_and_long_dashes() {
    let (tests, loaded) = load(
        "PS C:\\Tools> .\\DiskSpd.exe –c2G -B256b -rs30 -r -w40 -F8 -o32 -b8K -S -d300 -W0 -rdpct90/10 \"D:\\my data\\t.dat\" > out.txt\n\
         diskspd -t4 -o3 -si -S -g100i /dev/sdq\ndiskspd -t2 -r512 -b4k -S -I1 x\n",
    );
    assert_eq!(
        Vec::from_iter(tests.iter().map(|test| test.describe())),
        [
            "8 KiB 30% random I/O (60% reads, 40% writes) at depth 32, 8 workers, skew 90/10",
            "64 KiB sequential reads at depth 12, paced at 400 IOPS",
            "4 KiB random reads at depth 2, 2 workers, aligned to 512 B"
        ]
    );
    assert_eq!(
        (tests[0].streams[0].size, tests[0].duration_s, tests[1].warmup_s),
        (Some(Size::Bytes(2046 << 20)), Some(300.0), Some(5.0))
    );
    assert_has(&loaded.unmapped.concat(), &["`-I1` (line 3)"]);
    assert_refused("diskspd -b 4K x", &["`-b` is not a valid"]);
}

#[test]
fn a_profile_joins_equal_targets_and_must_be_whole() {
    let target = "<Target><BlockSize>4096</BlockSize><Random>4096</Random><DisableOSCache>true</DisableOSCache><RequestCount>3</RequestCount></Target>\n";
    let profile = format!(
        "Saved on Monday\n<Profile><TimeSpans><TimeSpan><Targets>\n{target}{target}<Target><WriteRatio>100</WriteRatio></Target></Targets></TimeSpan></TimeSpans>\n</Profile>"
    );
    assert_eq!(
        loads(&profile),
        [
            "target1: 4 KiB random reads at depth 3, 2 workers; target2: 64 KiB sequential writes at depth 2, buffered"
        ]
    );
    assert_refused(&profile.replace("</Profile>", ""), &["cut off", "line 5"]);
    assert_refused(&profile.replace(">100<", ">lots<"), &["WriteRatio", "line 5"]);
    assert_refused(&format!("<Profile>{}</Profile>", "<a>".repeat(100_000)), &["limit of 64"]);
}
