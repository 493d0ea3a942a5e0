//! Where a result goes besides the results folder: standard output and `--out` files.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use iogauge_core::result::Outcome;
use iogauge_core::text::shell_word;
use iogauge_core::{Error, Place, Refusal};
use iogauge_host::file;
use iogauge_report::{Style, result_text};

use crate::args::Output;
use crate::console;

#[derive(Debug, Clone, Copy)]
enum Format {
    Json,
    Text,
}

#[derive(Debug)]
pub struct Outputs {
    json: bool,
    verbose: bool,
    files: Vec<(PathBuf, Format)>,
}

impl Outputs {
    /// Refuses any `--out` that cannot be written, or that is one of the `protected` paths.
    pub fn new(args: &Output, protected: &[PathBuf]) -> Result<Self, Refusal> {
        let checked = |path: &PathBuf| {
            let place = Place::Flag(format!("--out {}", shell_word(&path.to_string_lossy())));
            Ok((path.clone(), check(path, protected).map_err(|refusal| refusal.at(place))?))
        };
        Ok(Outputs {
            json: args.json,
            verbose: args.verbose,
            files: args.out.iter().map(checked).collect::<Result<_, Refusal>>()?,
        })
    }

    pub fn deliver_result(&self, outcome: &Outcome) -> Result<(), Error> {
        self.deliver(outcome, |style| result_text(outcome, style))
    }

    /// Tries every output, even after one has failed.
    pub fn deliver(
        &self,
        document: &impl serde::Serialize,
        text: impl Fn(Style) -> String,
    ) -> Result<(), Error> {
        let printed = match self.json {
            true => console::print_json(document),
            false => console::print(&text(console::style(self.verbose))),
        };
        let written = self.files.iter().map(|(path, format)| {
            let write = |out: &mut dyn Write| match format {
                Format::Json => console::write_json(out, document),
                Format::Text => {
                    out.write_all(text(Style { verbose: true, ..Style::default() }).as_bytes())
                }
            };
            replace(path, write)
                .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
        });
        written.fold(printed, Result::and)
    }
}

fn check(path: &Path, protected: &[PathBuf]) -> Result<Format, Refusal> {
    let identity = file::identity_at(path).ok();
    if identity.is_some() && protected.iter().any(|other| file::identity_at(other).ok() == identity)
    {
        return Err(Refusal::new(
            "this would replace a target or an input of the command",
            "choose another name",
        ));
    }
    if identity.is_some() && !path.is_file() {
        return Err(Refusal::new("this exists and is not a regular file", "choose another name"));
    }
    let format = match path
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase())
        .as_deref()
    {
        Some("json") => Format::Json,
        Some("txt") => Format::Text,
        _ => {
            return Err(Refusal::new(
                "the extension names no format that iogauge writes",
                "end the name in .json or .txt",
            ));
        }
    };
    let folder = folder_of(path);
    if !folder.is_dir() {
        return Err(Refusal::new(
            format!("the folder {} does not exist", folder.display()),
            "make it first",
        ));
    }
    let writable = |path: &Path| {
        file::check_access(path, true)
            .map_err(|refusal| Refusal::new(refusal.cause, "choose another place"))
    };
    writable(folder)?;
    identity.map_or(Ok(()), |_| writable(path)).map(|()| format)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a file whole or not at all.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // An ordinary file's permissions, so that a team can read a shared folder.
    let draft = tempfile::Builder::new()
        .prefix(".iogauge-")
        .make_in(folder_of(path), |path| std::fs::File::create_new(path))?;
    let mut out = BufWriter::new(draft.as_file());
    write(&mut out)?;
    out.into_inner()?.sync_all()?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}
