//! Packs Plotly's script for the HTML report, without the MathJax that comes with it.

use std::error::Error;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    let tags = plotly::Plot::offline_js_sources();
    let scripts = tags.split("</script>").filter_map(|tag| Some(tag.split_once('>')?.1));
    let script = scripts
        .into_iter()
        .find(|script| script.contains("* plotly.js v"))
        .ok_or("the plotly crate has no script")?;
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(script.as_bytes())?;
    let folder = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(folder.join("plotly.js.gz"), packed.finish()?)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
