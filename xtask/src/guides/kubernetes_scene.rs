//! The cluster that the guide to a storage class runs on.

use anyhow::Result;
use iogauge_rigs::Kubernetes;

use super::guide::Guide;

pub fn capped_storage_classes(guide: &mut Guide) -> Result<()> {
    let cluster = Kubernetes::start(&guide.home().join("iogauge").canonicalize()?)?;
    let namespace = cluster.create_namespace("storage-test")?;
    guide.set_command_prefix(namespace.administrator_prefix().to_vec());
    guide.change("--volume-size 100GiB", "--size 32MiB")?;
    guide.change("-w oltp", "-w oltp --warmup 1s --duration 3s")?;
    guide.show("quick", &guide.run("iogauge quick", 0)?, 16)?;
    guide.show("sweep", &guide.run("iogauge sweep", 0)?, 14)
}
