//! The cluster that the guide to a storage class runs on.

use anyhow::Result;
use iogauge_rigs::Kubernetes;

use super::guide::Guide;

pub fn capped_storage_classes(guide: &mut Guide) -> Result<()> {
    let cluster = Kubernetes::start(&guide.home().join("iogauge").canonicalize()?)?;
    let namespace = cluster.create_namespace("storage-test")?;
    guide.set_command_prefix(namespace.administrator_prefix().to_vec());
    // A program that is not static is accepted only with an image that is named.
    let small_volume = format!("--size 32MiB --image {}", Kubernetes::STOCK_IMAGE);
    guide.change("--volume-size 100GiB", &small_volume)?;
    guide.change("-w oltp", "-w oltp --warmup 1s --duration 3s")?;
    guide.show("quick", &guide.run("iogauge quick", 0)?, 16)?;
    guide.show("sweep", &guide.run("iogauge sweep", 0)?, 14)
}
