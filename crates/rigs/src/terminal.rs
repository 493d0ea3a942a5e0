//! A real terminal: a tmux server of its own.

use std::path::Path;

use anyhow::Result;

#[derive(Debug)]
pub struct Terminal(tempfile::TempDir);

impl Terminal {
    /// 80 by 24, with a shell in `dir`.
    pub fn open(dir: &Path) -> Result<Terminal> {
        let terminal = Terminal(tempfile::tempdir()?);
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            "-c",
            &dir.to_string_lossy(),
            "sh",
        ])?;
        Ok(terminal)
    }

    pub fn tmux(&self, words: &[&str]) -> Result<String> {
        let socket = self.0.path().join("socket");
        crate::tool(
            "tmux",
            [&["-u", "-f", "/dev/null", "-S", &socket.to_string_lossy()], words].concat(),
        )
    }

    pub fn screen(&self) -> Result<String> {
        self.tmux(&["capture-pane", "-p"])
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.tmux(&["kill-server"]);
    }
}
