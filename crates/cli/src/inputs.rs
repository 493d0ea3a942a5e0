//! Opens the text files that users name.

use std::fs::File;
use std::path::Path;

use iogauge_core::Refusal;
use iogauge_formats::Input;

pub fn open(path: &Path) -> Result<Input<'static>, Refusal> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| {
        Refusal::new(format!("cannot read {name}: {error}"), "check the path and its permissions")
    })?;
    Input::new(name, file)
}
