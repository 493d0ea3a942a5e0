//! Peak resident memory: of a real run, and of long simulated ones.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use iogauge_core::result::Run;
use iogauge_core::runner::{Cancel, Event, Runner};
use iogauge_core::units::show_bytes;
use iogauge_core::workload::{Overrides, Workload};
use iogauge_engine::sim::{DiskModel, SimRunner};

use super::Rig;

pub(super) fn peak_bytes(process: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    kib.parse::<u64>().ok().map(|kib| kib * 1024)
}

pub(super) fn peak_of(command: &mut Command) -> Result<u64> {
    let (mut child, mut peak) = (command.spawn()?, 0);
    while child.try_wait()?.is_none() {
        peak = peak_bytes(&child.id().to_string()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok(peak)
}

pub(super) fn report(rig: &Rig<'_>) -> Result<()> {
    println!("\n| Run at depth 32 | Peak resident memory |\n|---|---|");
    let flags = ". --size 256MiB --depth 32 --read 70 --warmup 1 --duration 10";
    let peak = peak_of(rig.iogauge(flags).stdout(Stdio::null()).stderr(Stdio::null()))?;
    println!(
        "| 10 s on the disk, with 8 MiB of buffers for filling the file | {} |",
        show_bytes(peak)
    );
    for hours in [1, 24] {
        let output = Command::new(std::env::current_exe()?)
            .args(["simulate", &hours.to_string()])
            .output()?;
        let peak = String::from_utf8_lossy(&output.stdout)
            .trim()
            .parse()
            .context("the simulation failed")?;
        println!("| {hours} h on the simulated disk | {} |", show_bytes(peak));
    }
    Ok(())
}

pub fn simulate(hours: u32) -> Result<()> {
    serde_json::to_writer(std::io::sink(), &simulated_run(hours)?)?;
    println!("{}", peak_bytes("self").context("no /proc")?);
    Ok(())
}

pub(super) fn simulated_run(hours: u32) -> Result<Run> {
    let keys = format!("depth = 32\nread = 70\nduration = \"{hours}h\"");
    let tests = Workload::parse("simulation", keys.as_bytes())?.tests(&Overrides::default())?;
    let mut runner = SimRunner::new([DiskModel {
        service_ns: 64_000_000,
        varies: true,
        ..DiskModel::default()
    }]);
    let evidence = runner.run(&tests[0], 1, &mut |_: Event<'_>| {}, &Cancel::default())?;
    Ok(evidence.assess(Default::default()))
}
