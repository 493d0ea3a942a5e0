//! The storage that each guide's commands run on, and what happens to it meanwhile.

use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use iogauge_rigs::{
    Browser, Cluster, ControlGroup, DeviceCap, IoLimit, LoopDevice, Mount, PostgresServer,
    ServiceTimes, TimedDisk, run_tool,
};
use serde_json::json;

use super::guide::Guide;
use super::{bucket_scene, kubernetes_scene};

type Scene = fn(&mut Guide) -> Result<()>;

pub const ALL: &[(&str, Scene)] = &[
    ("README.md", picture_of_quick),
    ("docs/guides/accept-a-drive.md", drive_with_slow_random_reads),
    ("docs/guides/move-a-database.md", database_and_candidate),
    ("docs/guides/judge-a-patch.md", patch_that_slows_the_disk),
    ("docs/guides/interleave-a-change.md", setting_that_slows_the_disk),
    ("docs/guides/study-a-patch.md", patch_that_slows_one_of_three),
    ("docs/guides/is-it-the-storage.md", database_with_slow_flushes),
    ("docs/guides/probe-a-slow-host.md", probed_stall),
    ("docs/guides/catch-a-stall.md", watched_stall),
    ("docs/guides/sign-off-a-failover.md", pause_under_two_hosts),
    ("docs/guides/test-a-power-cut.md", honest_and_lying_disk),
    ("docs/guides/test-a-storage-class.md", kubernetes_scene::capped_storage_classes),
    ("docs/guides/test-a-bucket.md", bucket_scene::minio_on_this_machine),
];

const DATABASE_FOLDER: &str = "/var/lib/postgresql";

/// Shows a folder at the path that a guide gives, until it is dropped.
struct BindMount {
    path: String,
}

impl BindMount {
    fn new(folder: &str, path: &str) -> Result<BindMount> {
        fs::create_dir_all(path)?;
        run_tool("mount", ["--bind", folder, path])?;
        Ok(BindMount { path: path.to_owned() })
    }
}

impl Drop for BindMount {
    fn drop(&mut self) {
        let _ = run_tool("umount", ["--lazy", &self.path]);
    }
}

/// ext4 on a loop device. The fields are dropped in this order.
struct Volume {
    cap: Option<DeviceCap>,
    _bind_mount: BindMount,
    mount: Mount,
    device: LoopDevice,
}

impl Volume {
    fn new(path: &str) -> Result<Volume> {
        let device = LoopDevice::new(1024)?;
        let options = ["-E", "lazy_itable_init=0,lazy_journal_init=0"];
        let mount = device.format_and_mount("ext4", &options)?;
        Ok(Volume { cap: None, _bind_mount: BindMount::new(&mount.path, path)?, mount, device })
    }

    fn with_cap(path: &str, iops: u32) -> Result<Volume> {
        let mut volume = Volume::new(path)?;
        volume.set_cap(iops)?;
        Ok(volume)
    }

    fn set_cap(&mut self, iops: u32) -> Result<()> {
        // Dropping the old cap lifts the limit, so that must come first.
        self.cap.take();
        self.cap = Some(DeviceCap::new(&self.device, iops)?);
        Ok(())
    }

    fn freeze_for(&self, duration: Duration) -> Result<()> {
        let _frozen = self.mount.freeze()?;
        sleep(duration);
        Ok(())
    }
}

/// The picture ends below the page's first chart.
fn picture_of_quick(guide: &mut Guide) -> Result<()> {
    const WIDTH_PX: u32 = 1150;
    let disk = TimedDisk::new(512)?;
    let mount = disk.format_and_mount()?;
    let _bind_mount = BindMount::new(&mount.path, "/mnt/data")?;
    let transfer = Duration::from_micros(500);
    disk.set_times(ServiceTimes { transfer, flush: transfer });
    guide.start_script("iogauge quick /mnt/data --out quick.html")?.finish(0)?;

    let mut browser = Browser::start()?;
    browser.call("Emulation.setScrollbarsHidden", json!({ "hidden": true }))?;
    let is_drawn = "document.body?.dataset.drawn === 'true'";
    browser.open(&guide.home().join("quick.html"), WIDTH_PX, is_drawn)?;
    let height_px = browser
        .evaluate("document.querySelector('.js-plotly-plot').getBoundingClientRect().bottom")?;
    let clip = json!({ "x": 0, "y": 0, "width": WIDTH_PX, "height": height_px, "scale": 1.5 });
    let picture = browser.call("Page.captureScreenshot", json!({ "clip": clip }))?;
    fs::write(guide.home().join("picture"), picture["data"].as_str().context("no picture")?)?;
    guide.start_script("base64 --decode picture > picture.png")?.finish(0)?;
    fs::copy(guide.home().join("picture.png"), crate::repository_root().join("docs/report.png"))?;
    Ok(())
}

fn drive_with_slow_random_reads(guide: &mut Guide) -> Result<()> {
    let drive = LoopDevice::new(256)?;
    let limits = [IoLimit::Iops(40_000), IoLimit::BytesPerSecond(540_000_000)];
    let group = ControlGroup::limit_io(&[&drive], &limits)?;
    guide.set_command_prefix(group.command_prefix());
    guide.change("/dev/sdX", &drive.path)?;
    guide.change("--steady-state 1m --duration 2m", "--steady-state 1s --duration 5s")?;
    guide.run("cat > sheet.toml", 0)?;
    let output = guide.run("--out drive.html", 3)?;
    guide.show("drive", &output.replace(&drive.path, "/dev/sdX"), 14)
}

/// Runs `observe` while pgbench uses the server for this long.
fn during_transactions<T>(
    server: &PostgresServer,
    seconds: u32,
    observe: impl FnOnce() -> Result<T>,
) -> Result<T> {
    scope(|threads| {
        let pgbench = format!("pgbench -N -c 4 -R 200 -T {seconds} postgres");
        let clients = threads.spawn(move || server.run(&pgbench));
        sleep(Duration::from_secs(1));
        let observation = observe();
        clients.join().map_err(|_| anyhow!("the thread of pgbench panicked"))??;
        observation
    })
}

fn start_database() -> Result<PostgresServer> {
    let server = PostgresServer::start(DATABASE_FOLDER, "checkpoint_timeout = 30s")?;
    server.run("pgbench -i -s 2 postgres && psql -c checkpoint postgres && sync -f .")?;
    Ok(server)
}

fn database_and_candidate(guide: &mut Guide) -> Result<()> {
    let _present = Volume::new(DATABASE_FOLDER)?;
    let _candidate = Volume::with_cap("/mnt/candidate", 2000)?;
    guide.change("--duration 5m", "--duration 62s")?;
    guide.change("--budget 40m", "--budget 4m")?;
    let server = start_database()?;
    let captured = during_transactions(&server, 66, || guide.run("iogauge capture", 0))?;
    drop(server);
    guide.show("capture", &captured, 8)?;
    guide.show("capacity", &guide.run("iogauge capacity", 0)?, 10)?;
    guide.show("cost", &guide.run("iogauge cost", 0)?, 24)
}

fn patch_that_slows_the_disk(guide: &mut Guide) -> Result<()> {
    let mut volume = Volume::with_cap("/mnt/data", 3000)?;
    guide.change("--size 20GiB --duration 30s", "--size 32MiB --warmup 500ms --duration 2s")?;
    guide.run("--label before", 0)?;
    volume.set_cap(2200)?;
    guide.run("--label after", 0)?;
    guide.show("compare", &guide.run("iogauge compare", 3)?, 24)
}

fn setting_that_slows_the_disk(guide: &mut Guide) -> Result<()> {
    let mut volume = Volume::new("/mnt/data")?;
    guide.change("--size 20GiB --duration 30s", "--size 32MiB --warmup 500ms --duration 2s")?;
    guide.write_script("switch.sh", "echo $1 > setting")?;
    let mut rounds = guide.start("./switch.sh")?;
    let mut applied_setting = String::new();
    while !rounds.has_ended()? {
        let setting = fs::read_to_string(guide.home().join("setting")).unwrap_or_default();
        if setting != applied_setting {
            volume.set_cap(if setting.trim() == "on" { 2700 } else { 3000 })?;
            applied_setting = setting;
        }
        sleep(Duration::from_millis(50));
    }
    rounds.finish(0)?;
    guide.show("compare", &guide.run("iogauge compare", 3)?, 24)
}

fn patch_that_slows_one_of_three(guide: &mut Guide) -> Result<()> {
    let _gold = Volume::with_cap("/mnt/gold", 2400)?;
    let _silver = Volume::with_cap("/mnt/silver", 2000)?;
    let mut bronze = Volume::with_cap("/mnt/bronze", 1600)?;
    guide.change("--size 10GiB", "--size 8MiB --warmup 0")?;
    guide.change("--duration 1m --repeat 8", "--duration 1s --repeat 5")?;
    guide.change("--budget 10m", "--budget 20s")?;
    guide.run("cat > measure.sh", 0)?;
    guide.run("sh measure.sh before", 0)?;
    bronze.set_cap(300)?;
    guide.run("sh measure.sh after", 0)?;
    let output = guide.run("iogauge compare", 3)?;
    let is_unpatched = |row: &&str| row.starts_with("gold") || row.starts_with("silver");
    let is_disturbed = output.lines().filter(is_unpatched).any(|row| row.contains("worse"));
    ensure!(!is_disturbed, "other work on this machine slowed the wrong system:\n{output}");
    guide.show("compare", &output, 16)
}

fn database_with_slow_flushes(guide: &mut Guide) -> Result<()> {
    let disk = TimedDisk::new(1024)?;
    let mount = disk.format_and_mount()?;
    let _bind_mount = BindMount::new(&mount.path, DATABASE_FOLDER)?;
    let set_times_us = |transfer_us, flush_us| {
        let transfer = Duration::from_micros(transfer_us);
        disk.set_times(ServiceTimes { transfer, flush: Duration::from_micros(flush_us) });
    };
    let server = start_database()?;
    guide.change("1234", &server.run("head -n 1 data/postmaster.pid")?)?;
    set_times_us(100, 20_000);
    let live = during_transactions(&server, 19, || guide.run("--pid", 0))?;
    guide.show("live", &live, 10)?;

    set_times_us(100, 0);
    let record_log = format!("iostat -xty 1 40 {} > disks.log", disk.path);
    during_transactions(&server, 42, || {
        let iostat = guide.start_script(&record_log)?;
        sleep(Duration::from_secs(15));
        set_times_us(40_000, 0);
        sleep(Duration::from_secs(12));
        set_times_us(100, 0);
        iostat.finish(0)
    })?;
    guide.show("log", &guide.run("--from disks.log", 0)?, 12)
}

fn probed_stall(guide: &mut Guide) -> Result<()> {
    let volume = Volume::new("/srv/app")?;
    guide.change("256MiB", "16MiB")?;
    guide.change("8h", "20s")?;
    let probe = guide.start("iogauge run")?;
    sleep(Duration::from_secs(10));
    volume.freeze_for(Duration::from_secs(2))?;
    guide.show("probe", &probe.finish(0)?, 24)
}

fn watched_stall(guide: &mut Guide) -> Result<()> {
    let volume = Volume::new("/srv/app")?;
    guide.change("7d", "20s")?;
    let watch = guide.start("iogauge watch")?;
    sleep(Duration::from_secs(10));
    volume.freeze_for(Duration::from_secs(2))?;
    guide.show("watch", &watch.finish(3)?, 14)
}

/// Makes the hosts `db1` and `db2`. Each agent writes its process id to the file `pid`.
fn start_hosts(guide: &mut Guide) -> Result<Cluster> {
    let cluster = Cluster::start()?;
    let dir = &cluster.dir;
    let iogauge = guide.home().join("iogauge");
    guide.write_script("agent", &format!("echo $$ > pid\nexec {} \"$@\"", iogauge.display()))?;
    fs::copy(guide.home().join("agent"), format!("{dir}/iogauge"))?;
    let names = "Host db1\nHostName 10.9.0.1\nHost db2\nHostName 10.9.0.2\n";
    let configuration = fs::read_to_string(format!("{dir}/ssh"))?;
    fs::write(format!("{dir}/ssh"), format!("{names}{configuration}"))?;
    guide.write_script("ssh", &format!("exec /usr/bin/ssh -F {dir}/ssh \"$@\""))?;
    guide.set_command_prefix(cluster.command_prefix());
    Ok(cluster)
}

fn pause_under_two_hosts(guide: &mut Guide) -> Result<()> {
    let volume = Volume::new("/mnt/shared")?;
    let _hosts = start_hosts(guide)?;
    guide.change("10GiB", "64MiB")?;
    guide.change("15m", "25s")?;
    let run = guide.start("iogauge run")?;
    sleep(Duration::from_secs(12));
    volume.freeze_for(Duration::from_secs(4))?;
    guide.show("failover", &run.finish(0)?, 24)
}

/// The agent is killed in place of the power cut. The lying disk gets back its earlier data.
fn honest_and_lying_disk(guide: &mut Guide) -> Result<()> {
    const DATA_FILE: &str = "/mnt/data/iogauge-*/*.bin";
    let _volume = Volume::with_cap("/mnt/data", 3000)?;
    let hosts = start_hosts(guide)?;
    guide.change("1GiB", "8MiB")?;
    let lose_last_writes = format!(
        "kill -STOP $(cat pid) && cp {DATA_FILE} old && kill -CONT $(cat pid) && sleep 0.3 \
         && kill -STOP $(cat pid) && dd if=old of=$(ls {DATA_FILE}) bs=1M conv=notrunc,fsync"
    );
    for (name, before_cut, exit_code) in [("intact", "true", 0), ("lost", &lose_last_writes, 1)] {
        let run = guide.start("iogauge run")?;
        sleep(Duration::from_secs(10));
        let cut = hosts.run(before_cut);
        hosts.run("kill -KILL $(cat pid)")?;
        run.finish(1)?;
        cut?;
        guide.show(name, &guide.run("iogauge verify", exit_code)?, 8)?;
    }
    Ok(())
}
