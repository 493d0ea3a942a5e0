//! Builds the packages in `target/dist`. Needs tar, dpkg-deb, rpmbuild and zip, and MinGW for Windows.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use iogauge_rigs::ContainerImage;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ARCHITECTURE: &str = std::env::consts::ARCH;
const WINDOWS_TARGET: &str = "x86_64-pc-windows-gnu";
const SYSTEMD_UNIT: &str = "packaging/iogauge-watch@.service";
const DOCUMENTS: [&str; 6] =
    ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE", "docs", "examples"];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Builds only the packages of this system
    #[arg(long, value_parser = ["linux", "windows"])]
    only: Option<String>,
    /// Packs unoptimised programs, which is a quick way to test the packaging
    #[arg(long)]
    debug: bool,
}

impl Options {
    fn includes(&self, system: &str) -> bool {
        self.only.as_deref().is_none_or(|only| only == system)
    }
}

pub fn build_packages(options: &Options) -> Result<()> {
    let build_dir = crate::build_dir();
    fs::create_dir_all(build_dir.join("dist"))?;
    let output_dir = build_dir.join("dist").canonicalize()?;
    let staging_dir = tempfile::tempdir()?;
    let profile_folder = if options.debug { "debug" } else { "release" };

    if options.includes("linux") {
        run(cargo_rustc(options).args(["--", "-Cstrip=symbols", "-Ctarget-feature=+crt-static"]))?;
        let program = build_dir.join(profile_folder).join("iogauge").canonicalize()?;
        package_for_linux(&program, staging_dir.path(), &output_dir)?;
    }
    if options.includes("windows") {
        run(cargo_rustc(options).args(["--target", WINDOWS_TARGET, "--", "-Cstrip=symbols"]))
            .context("see docs/platforms.md for the Windows toolchain, or pass --only linux")?;
        let program = build_dir.join(WINDOWS_TARGET).join(profile_folder).join("iogauge.exe");
        package_for_windows(&program.canonicalize()?, staging_dir.path(), &output_dir)?;
    }
    for package in fs::read_dir(output_dir)? {
        println!("{}", package?.path().display());
    }
    Ok(())
}

fn cargo_rustc(options: &Options) -> Command {
    let profile = if options.debug { "dev" } else { "release" };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["rustc", "--locked", "--package=iogauge", "--bin=iogauge", "--profile", profile]);
    cargo.current_dir(crate::repository_root());
    cargo
}

fn package_for_linux(program: &Path, staging_dir: &Path, output_dir: &Path) -> Result<()> {
    // The packaging templates expect the installed files under `root`.
    let root = staging_dir.join("root");
    let share = root.join("usr/share");
    copy_into(&root.join("usr/bin"), &[program])?;
    copy_into(&share.join("doc/iogauge"), &DOCUMENTS.map(Path::new))?;
    write_completions_and_manual(program, &share)?;
    let lib = root.join("usr/lib");
    copy_into(&lib.join("systemd/system"), &[Path::new(SYSTEMD_UNIT)])?;

    let archive_name = format!("iogauge-{VERSION}-linux-{ARCHITECTURE}");
    copy_into(&staging_dir.join(&archive_name), &[program, &share, &lib])?;
    run(Command::new("tar")
        .args(["--owner=0", "--group=0", "-czf"])
        .arg(output_dir.join(format!("{archive_name}.tar.gz")))
        .arg(&archive_name)
        .current_dir(staging_dir))?;

    let image = ContainerImage::of_iogauge(program)?.to_archive()?;
    write_file(&output_dir.join(format!("{archive_name}.oci.tar")), image)?;

    write_file(&staging_dir.join("iogauge.spec"), template("iogauge.spec")?)?;
    run(Command::new("rpmbuild")
        .args(["-bb", "--quiet"])
        .args(["--define", &format!("_topdir {}", staging_dir.display())])
        .args(["--define", &format!("_rpmdir {}", output_dir.display())])
        .args(["--define", "_rpmfilename %%{name}-%%{version}.%%{arch}.rpm"])
        .arg("iogauge.spec")
        .current_dir(staging_dir))?;

    // Debian's zsh looks for completions in another folder.
    fs::rename(share.join("zsh/site-functions"), share.join("zsh/vendor-completions"))?;
    let debian_architecture = ARCHITECTURE.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let control = template("control")?.replace("@ARCH@", &debian_architecture);
    write_file(&root.join("DEBIAN/control"), control)?;
    run(Command::new("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "--build"])
        .args([&root, output_dir]))?;
    Ok(())
}

fn write_completions_and_manual(program: &Path, share: &Path) -> Result<()> {
    for (shell, path) in [
        ("bash", "bash-completion/completions/iogauge"),
        ("zsh", "zsh/site-functions/_iogauge"),
        ("fish", "fish/vendor_completions.d/iogauge.fish"),
    ] {
        let script = run(Command::new(program).args(["completions", shell]))?;
        write_file(&share.join(path), script)?;
    }
    fs::create_dir_all(share.join("man/man1"))?;
    run(Command::new(program).args(["manual", "man/man1"]).current_dir(share))?;
    run(Command::new("gzip").args(["-9rn", "man"]).current_dir(share))?;
    Ok(())
}

fn package_for_windows(program: &Path, staging_dir: &Path, output_dir: &Path) -> Result<()> {
    let package = staging_dir.join("package");
    // Chocolatey puts each program under `tools` on the PATH, so it needs no install script.
    let tools = package.join("tools");
    copy_into(&tools, &[program])?;
    copy_into(&tools, &DOCUMENTS.map(Path::new))?;
    zip_folder(&tools, &output_dir.join(format!("iogauge-{VERSION}-windows-x86_64.zip")))?;

    for (template_name, path) in [
        ("iogauge.nuspec", "iogauge.nuspec"),
        ("content-types.xml", "[Content_Types].xml"),
        ("rels.xml", "_rels/.rels"),
    ] {
        write_file(&package.join(path), template(template_name)?)?;
    }
    zip_folder(&package, &output_dir.join(format!("iogauge.{VERSION}.nupkg")))
}

fn zip_folder(folder: &Path, archive: &Path) -> Result<()> {
    // zip would add to an existing archive.
    if archive.exists() {
        fs::remove_file(archive)?;
    }
    run(Command::new("zip").arg("-qrD").arg(archive).arg(".").current_dir(folder))?;
    Ok(())
}

/// Returns the command's standard output.
fn run(command: &mut Command) -> Result<Vec<u8>> {
    command.stderr(Stdio::inherit());
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout)
}

/// Creates the file's folder too.
fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    Ok(fs::write(path, contents)?)
}

/// A relative source is in the repository.
fn copy_into(folder: &Path, sources: &[&Path]) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut copy = Command::new("cp");
    run(copy.arg("-r").args(sources).arg(folder).current_dir(crate::repository_root()))?;
    Ok(())
}

fn template(name: &str) -> Result<String> {
    let path = crate::repository_root().join("packaging").join(name);
    Ok(fs::read_to_string(path)?.replace("@VERSION@", VERSION))
}
