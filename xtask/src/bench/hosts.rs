//! What the coordinator takes for 200 agents, which all run on this machine.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use iogauge_core::units::show_bytes;

use super::Rig;

pub(super) fn report(rig: &Rig<'_>) -> Result<()> {
    fs::write(
        rig.dir.path().join("ranks"),
        "for rank in $(seq 0 199); do PMI_RANK=$rank PMI_SIZE=200 \"$@\" & done; wait",
    )?;
    let flags = "run . --size 1MiB --read 70 --rate 4000 --warmup 0 --duration 30 --results results --listen 127.0.0.1 --launcher";
    let mut child = Command::new(&rig.iogauge)
        .args(flags.split(' '))
        .arg("sh ranks")
        .current_dir(rig.dir.path())
        .stdout(Stdio::null())
        .spawn()?;
    let (process, mut peak_bytes, mut seconds) = (child.id().to_string(), 0, Vec::new());
    while child.try_wait()?.is_none() {
        peak_bytes = super::memory::peak_bytes(&process).unwrap_or(peak_bytes);
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        // User and system time, in hundredths of a second.
        seconds.push(
            stat.split(' ')
                .skip(13)
                .take(2)
                .filter_map(|ticks| ticks.parse::<f64>().ok())
                .sum::<f64>(),
        );
        std::thread::sleep(Duration::from_millis(100));
    }
    ensure!(child.wait()?.success(), "the run failed");
    let middle = seconds.len() / 2;
    let ticks = seconds
        .get(middle + 100)
        .zip(seconds.get(middle.wrapping_sub(100)))
        .map(|(to, from)| to - from)
        .context("the run was too short")?;
    println!(
        "\nWith 200 agents at 20 IOPS each, the coordinator took {} and {:.1}% of a core",
        show_bytes(peak_bytes),
        ticks / 20.0
    );
    Ok(())
}
