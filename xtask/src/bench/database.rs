//! What the database tests cost: the loading, and the driver's share of the CPU beside pgbench's.

use std::process::Command;

use anyhow::{Context, Result};
use iogauge_rigs::Postgres;
use serde_json::Value;

use super::Rig;

fn result_of(rig: &Rig<'_>, words: &[&str]) -> Result<Value> {
    let output = Command::new(&rig.iogauge)
        .args(["run", "--json", "--results", "results"])
        .args(words)
        .current_dir(rig.dir.path())
        .output()?;
    serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

pub(super) fn report(rig: &Rig<'_>) -> Result<()> {
    let orders = result_of(
        rig,
        &[".", "-w", "orders", "--warehouses", "10", "--users", "8", "--duration", "30"],
    )?;
    let db = &orders["runs"][0]["db"];
    println!(
        "\n{}\nAt {:.0} NOPM the driver took {:.1}% of the CPU time",
        orders["notes"][1],
        db["nopm"].as_f64().unwrap_or(0.0),
        db["driver_cpu_pct"].as_f64().unwrap_or(0.0)
    );
    let dir = tempfile::tempdir_in("/tmp")?;
    let server = Postgres::start(&dir.path().to_string_lossy(), "shared_buffers = 1GB")?;
    let pgbench = server.run("pgbench -q -i -s 10 && command -v pgbench")?;
    let line =
        format!("{pgbench} -n -h {} -U postgres -M prepared -c 8 -j 2 -T 30 postgres", server.dir);
    let result = result_of(rig, &["--command", &line])?;
    let figure = |pointer: &str| {
        result
            .pointer(&format!("/runs/0/{pointer}"))
            .and_then(Value::as_f64)
            .with_context(|| format!("pgbench did not run: {}", result["runs"][0]["error"]))
    };
    let cpus = result["environment"]["cpus"].as_f64().unwrap_or(1.0);
    println!(
        "pgbench took {:.1}%",
        1e4 * figure("task/cpu_ns")?
            / (figure("cpu/busy_pct")? * cpus * figure("duration_s")? * 1e9)
    );
    Ok(())
}
