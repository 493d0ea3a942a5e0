//! A PostgreSQL server of its own, run by the `postgres` user.

use anyhow::Result;

use crate::tool;

#[derive(Debug)]
pub struct Postgres {
    /// Holds its data and its socket.
    pub dir: String,
}

impl Postgres {
    /// `settings` are lines for its configuration.
    pub fn start(dir: &str, settings: &str) -> Result<Postgres> {
        let server = Postgres { dir: dir.to_owned() };
        tool("chown", ["-R", "postgres", dir])?;
        server.run("initdb --no-sync --auth-host=scram-sha-256 --auth-local=trust data")?;
        std::fs::write(
            format!("{dir}/data/postgresql.auto.conf"),
            format!("listen_addresses = ''\nunix_socket_directories = '{dir}'\n{settings}\n"),
        )?;
        server.run("pg_ctl -D data -l log -w start").map(|_| server)
    }

    /// Runs a shell command in its folder, as its user and with its tools.
    pub fn run(&self, command: &str) -> Result<String> {
        let script = format!(
            "cd \"$0\" && export PGHOST=\"$0\" PATH=\"$(ls -d /usr/lib/postgresql/*/bin | tail -n 1):$PATH\" && {command}"
        );
        tool(
            "setpriv",
            [
                "--reuid=postgres",
                "--regid=postgres",
                "--init-groups",
                "sh",
                "-c",
                &script,
                &self.dir,
            ],
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.run("pg_ctl -D data -m immediate -w stop");
    }
}
