//! The safety rules, on loop devices that the tests make.

use std::os::unix::fs::symlink;

use iogauge_rigs::{Loop, Mount, tool};

use crate::support::*;

fn write_to(path: &str) -> String {
    format!("run {path} {BRIEF} --read 0 --overwrite {path}")
}

fn uuid_of(path: &str) -> String {
    tool("blkid", ["--probe", "-o", "value", "-s", "UUID", "-s", "PTUUID", path]).unwrap()
}

#[test]
#[ignore = "needs root and loop devices"]
fn trap_31_a_mounted_device_is_never_written_under_any_name() {
    let (device, bench) = (Loop::new(32).unwrap(), Bench::new());
    tool("mkfs.ext4", ["-q", &device.path]).unwrap();
    let _mount = Mount::new(&["-o", "ro", &device.path]).unwrap();
    let (before, uuid, number) =
        (device.contents().unwrap(), uuid_of(&device.path), device.number().unwrap());
    let (major, minor) = number.split_once(':').unwrap();
    symlink(&device.path, bench.path("link")).unwrap();
    tool("mknod", [bench.path("node").to_str().unwrap(), "b", major, minor]).unwrap();
    for alias in [&device.path, "link", "node", device.image.path().to_str().unwrap()] {
        bench
            .run(&format!("{} --erase {uuid}", write_to(alias)))
            .refuses(&["in use", "no flag overrides"]);
    }
    bench.measure(&format!("run {} {BRIEF}", device.path));
    assert!(device.contents().unwrap() == before);
}

#[test]
#[ignore = "needs root, loop devices and sfdisk"]
fn trap_32_a_disk_with_a_mounted_partition_is_in_use() {
    let (device, bench) = (Loop::new(64).unwrap(), Bench::new());
    tool("sh", ["-c", r#"printf 'label: gpt\n,20M\n,20M\n' | sfdisk -q "$0""#, &device.path])
        .unwrap();
    let (first, second) = (format!("{}p1", device.path), format!("{}p2", device.path));
    bench.run(&write_to(&device.path)).refuses(&["GPT", &uuid_of(&device.path)]);
    // Not every kernel reads partition tables itself.
    tool("partx", ["--update", &device.path]).unwrap();
    tool("mkfs.ext4", ["-q", &first]).unwrap();
    let _mount = Mount::new(&[&first]).unwrap();
    bench.run(&write_to(&device.path)).refuses(&["p1 is mounted"]);
    assert_check(&bench.measure(&write_to(&second)), "reached-device", "pass", &[device.name()]);
}

#[test]
#[ignore = "needs root, loop devices, xfsprogs and btrfs-progs"]
fn trap_32_a_signature_needs_its_own_id() {
    let bench = Bench::new();
    for (maker, name) in [
        ("mkfs.ext4", "ext file"),
        ("mkfs.xfs", "XFS"),
        ("mkfs.btrfs", "btrfs"),
        ("mkswap", "swap"),
    ] {
        let device = Loop::new(320).unwrap();
        tool(maker, ["-q", &device.path]).unwrap();
        let (line, uuid) = (write_to(&device.path), uuid_of(&device.path));
        bench.run(&format!("{line} --erase yes")).refuses(&[name, &format!("--erase {uuid}")]);
        assert_eq!(uuid_of(&device.path), uuid);
        bench.measure(&format!("{line} --erase {uuid}"));
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_device_is_held_while_it_is_written() {
    let (device, bench) = (Loop::new(32).unwrap(), Bench::new());
    let running = bench.start(&format!("{} --duration 5m --rate 100", write_to(&device.path)), 1);
    assert!(tool("mkfs.ext4", ["-q", &device.path]).is_err());
    bench.run(&write_to(&device.path)).refuses(&["another program or mount holds it"]);
    running.signal("INT").exits(130);
}

#[test]
#[ignore = "needs root and loop devices"]
fn trap_33_a_disk_that_fills_up_mid_run_gives_a_partial_result() {
    let (device, bench) = (Loop::new(32).unwrap(), Bench::new());
    let mount = device.mount("ext4", &[]).unwrap();
    bench
        .run(&format!("run {} --size 20MiB --workers 4", mount.path))
        .refuses(&["need 20 MiB", "in reserve"]);
    let sparse = format!("{}/sparse", mount.path);
    std::fs::File::create(&sparse).unwrap().set_len(1 << 30).unwrap();
    let line = format!(
        "run {sparse} --overwrite {sparse} --read 0 --block-size 64k --warmup 0 --duration 5m --json"
    );
    let result = bench.run(&line).exits(1).result();
    assert!(result["status"] == "failed" && result["runs"][0]["write"]["ops"].as_u64() > Some(0));
}
