//! One guide: runs its blocks of commands, and replaces its blocks of output.
//!
//! A block of output is the `text` block after a line such as `<!-- output: NAME -->`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Guide {
    path: PathBuf,
    text: String,
    /// The working directory and home directory of the commands. It is first in their `PATH`.
    home: TempDir,
    /// Text of the guide's commands, and what is run in its place.
    changes: Vec<(String, String)>,
    command_prefix: Vec<String>,
    is_verbose: bool,
}

impl Guide {
    pub fn open(file: &str, iogauge: &Path, is_verbose: bool) -> Result<Guide> {
        let path = crate::repository_root().join(file);
        let home = tempfile::tempdir()?;
        std::os::unix::fs::symlink(iogauge, home.path().join("iogauge"))?;
        let text = fs::read_to_string(&path)?;
        let changes = vec![("sudo ".to_owned(), String::new())];
        Ok(Guide { path, text, home, changes, command_prefix: Vec::new(), is_verbose })
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// From now on, the commands are run with `replacement` in place of `original`.
    pub fn change(&mut self, original: &str, replacement: &str) -> Result<()> {
        ensure!(self.blocks().any(|block| block.contains(original)), "no command has `{original}`");
        self.changes.push((original.to_owned(), replacement.to_owned()));
        Ok(())
    }

    /// From now on, the commands run behind these words, which may put them in a control group.
    pub fn set_command_prefix(&mut self, words: Vec<String>) {
        self.command_prefix = words;
    }

    /// Makes a shell script that the commands can call.
    pub fn write_script(&self, name: &str, script: &str) -> Result<()> {
        use std::os::unix::fs::PermissionsExt;
        let path = self.home().join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n"))?;
        Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
    }

    /// Runs the first block that contains `phrase`, and returns its standard output.
    pub fn run(&self, phrase: &str, expected_exit_code: i32) -> Result<String> {
        self.start(phrase)?.finish(expected_exit_code)
    }

    pub fn start(&self, phrase: &str) -> Result<RunningBlock> {
        let block = self.blocks().find(|block| block.contains(phrase));
        let mut script = block.with_context(|| format!("no command has `{phrase}`"))?.to_owned();
        for (original, replacement) in &self.changes {
            script = script.replace(original, replacement);
        }
        self.start_script(&script)
    }

    pub fn start_script(&self, script: &str) -> Result<RunningBlock> {
        let home = self.home().to_owned();
        let script = format!("PATH=$HOME:$PATH\n{script}");
        let mut words =
            self.command_prefix.iter().map(String::as_str).chain(["sh", "-ec", &script]);
        let process = Command::new(words.next().context("no command")?)
            .args(words)
            .current_dir(&home)
            .env("HOME", &home)
            .env_remove("IOGAUGE_RESULTS")
            .env_remove("XDG_DATA_HOME")
            .stdin(Stdio::null())
            .stdout(File::create(home.join("stdout"))?)
            .stderr(File::create(home.join("stderr"))?)
            .spawn()?;
        Ok(RunningBlock { process, home, is_verbose: self.is_verbose })
    }

    /// Puts the start of `output` in the block of this name.
    pub fn show(&mut self, name: &str, output: &str, max_lines: usize) -> Result<()> {
        let opening = format!("<!-- output: {name} -->\n```text\n");
        let (before, rest) =
            self.text.split_once(&opening).with_context(|| format!("there is no {opening}"))?;
        let (_, after) = rest.split_once("```\n").context("a block of output has no end")?;
        self.text = format!("{before}{opening}{}```\n{after}", shorten(output, max_lines));
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        Ok(fs::write(&self.path, &self.text)?)
    }

    fn blocks(&self) -> impl Iterator<Item = &str> {
        self.text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next())
    }
}

pub struct RunningBlock {
    process: Child,
    home: PathBuf,
    is_verbose: bool,
}

impl RunningBlock {
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.process.try_wait()?.is_some())
    }

    /// Returns the standard output. A guide explains one outcome, so any other is an error.
    pub fn finish(mut self, expected_exit_code: i32) -> Result<String> {
        let status = self.process.wait()?;
        let output = fs::read_to_string(self.home.join("stdout"))?;
        let messages = fs::read_to_string(self.home.join("stderr"))?;
        ensure!(
            status.code() == Some(expected_exit_code),
            "a command ended with {status} instead of {expected_exit_code}:\n{messages}\n{output}"
        );
        if self.is_verbose {
            println!("{messages}\n{output}");
        }
        Ok(output.replace(&*self.home.to_string_lossy(), "~"))
    }
}

/// The paragraphs that fit in `max_lines`, but at least one, and then the one with the next step.
/// `...` stands for what is left out.
fn shorten(output: &str, max_lines: usize) -> String {
    let mut shown: Vec<&str> = Vec::new();
    let mut line_count = 0;
    for paragraph in output.trim_matches('\n').split("\n\n") {
        line_count += paragraph.lines().count();
        if shown.is_empty() || line_count <= max_lines || paragraph.starts_with("Next ") {
            shown.push(paragraph);
        } else if shown.last() != Some(&"...") {
            shown.push("...");
        }
        line_count += 1;
    }
    shown.join("\n\n") + "\n"
}

#[test]
fn output_is_cut_between_paragraphs_and_keeps_its_next_step() {
    let output = "answer\ngoes on\n\nrow 1\nrow 2\n\nrow 3\n\nNext  step\n";
    assert_eq!(shorten(output, 7), output);
    assert_eq!(shorten(output, 5), output.replace("row 3", "..."));
    assert_eq!(shorten(output, 1), "answer\ngoes on\n\n...\n\nNext  step\n");
}
