//! The server that the guide to a bucket runs on.

use anyhow::Result;
use iogauge_rigs::object_store::{ObjectServer, ObjectStore, ServerOptions, ServerProduct};

use super::guide::Guide;

pub fn minio_on_this_machine(guide: &mut Guide) -> Result<()> {
    let server = ObjectServer::start(ServerProduct::Minio, ServerOptions::default())?;
    server.create_bucket("my-bucket")?;
    let mut prefix = server.command_prefix();
    for (name, value) in server.client_environment() {
        match value {
            Some(value) => prefix.extend(["env".to_owned(), format!("{name}={value}")]),
            None => prefix.extend(["env".to_owned(), format!("--unset={name}")]),
        }
    }
    guide.set_command_prefix(prefix);
    guide.run("--dry-run", 0)?;
    guide.show("quick", &guide.run("--out bucket.html", 0)?, 20)
}
