//! The packages, in `target/dist`. Needs tar, dpkg-deb, rpmbuild and zip; for Windows, MinGW too.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const WINDOWS: &str = "x86_64-pc-windows-gnu";
const TEXTS: [&str; 5] = ["README.md", "LICENSE-MIT", "LICENSE-APACHE", "docs", "examples"];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Only the packages of one system
    #[arg(long, value_parser = ["linux", "windows"])]
    only: Option<String>,
    /// Packs unoptimised programs, to try the packaging
    #[arg(long)]
    debug: bool,
}

fn run(dir: &Path, program: impl AsRef<std::ffi::OsStr>, words: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    let output = command
        .args(words)
        .current_dir(dir)
        .stderr(std::process::Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout)
}

fn put(path: PathBuf, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, contents)?)
}

/// Copies from the checkout.
fn copy(names: &[&str], to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    run(&crate::root(), "cp", &[&["-r"], names, &[&to.to_string_lossy()]].concat()).map(drop)
}

fn template(name: &str) -> Result<String> {
    Ok(fs::read_to_string(crate::root().join("packaging").join(name))?
        .replace("@VERSION@", VERSION))
}

pub fn make(options: &Options) -> Result<()> {
    let (build, profile) =
        (crate::build_dir(), if options.debug { ["dev", "debug"] } else { ["release", "release"] });
    let (dist, stage) = (build.join("dist"), tempfile::tempdir()?);
    fs::create_dir_all(&dist)?;
    let (dist, wants) = (dist.canonicalize()?, |system: &str| {
        options.only.as_deref().is_none_or(|only| only == system)
    });
    let cargo = |more: &[&str]| {
        run(
            &crate::root(),
            env!("CARGO"),
            &[
                &[
                    "rustc",
                    "--locked",
                    "--package",
                    "iogauge",
                    "--bin",
                    "iogauge",
                    "--profile",
                    profile[0],
                ],
                more,
                &["-C", "strip=symbols"],
            ]
            .concat(),
        )
    };
    if wants("linux") {
        cargo(&["--", "-C", "target-feature=+crt-static"])?;
        linux(&build.join(profile[1]).join("iogauge").canonicalize()?, stage.path(), &dist)?;
    }
    if wants("windows") {
        cargo(&["--target", WINDOWS, "--"])
            .context("see docs/platforms.md for the Windows toolchain, or pass --only linux")?;
        windows(
            &build.join(WINDOWS).join(profile[1]).join("iogauge.exe").canonicalize()?,
            stage.path(),
            &dist,
        )?;
    }
    fs::read_dir(dist)?
        .try_for_each(|entry| entry.map(|entry| println!("{}", entry.path().display())))?;
    Ok(())
}

fn linux(program: &Path, stage: &Path, dist: &Path) -> Result<()> {
    let (root, arch) = (stage.join("root"), std::env::consts::ARCH);
    let (share, name) = (root.join("usr/share"), format!("iogauge-{VERSION}-linux-{arch}"));
    copy(&[&program.to_string_lossy()], &root.join("usr/bin"))?;
    copy(&TEXTS, &share.join("doc/iogauge"))?;
    for (shell, path) in [
        ("bash", "bash-completion/completions/iogauge"),
        ("zsh", "zsh/site-functions/_iogauge"),
        ("fish", "fish/vendor_completions.d/iogauge.fish"),
    ] {
        put(share.join(path), run(stage, program, &["completions", shell])?)?;
    }
    fs::create_dir_all(share.join("man/man1"))?;
    run(&share, program, &["manual", "man/man1"])?;
    run(&share, "gzip", &["-9rn", "man"])?;

    copy(&[&program.to_string_lossy(), &share.to_string_lossy()], &stage.join(&name))?;
    run(
        stage,
        "tar",
        &["--owner=0", "--group=0", "-czf", &format!("{}/{name}.tar.gz", dist.display()), &name],
    )?;

    put(stage.join("iogauge.spec"), template("iogauge.spec")?)?;
    let defines = [
        format!("_topdir {}", stage.display()),
        format!("_rpmdir {}", dist.display()),
        "_rpmfilename %%{name}-%%{version}.%%{arch}.rpm".into(),
    ];
    run(
        stage,
        "rpmbuild",
        &[
            "-bb",
            "--quiet",
            "--define",
            &defines[0],
            "--define",
            &defines[1],
            "--define",
            &defines[2],
            "iogauge.spec",
        ],
    )?;

    // Debian's zsh looks elsewhere.
    fs::rename(share.join("zsh/site-functions"), share.join("zsh/vendor-completions"))?;
    put(
        root.join("DEBIAN/control"),
        template("control")?
            .replace("@ARCH@", &arch.replace("x86_64", "amd64").replace("aarch64", "arm64")),
    )?;
    run(
        stage,
        "dpkg-deb",
        &["--root-owner-group", "-Zgzip", "--build", "root", &dist.to_string_lossy()],
    )
    .map(drop)
}

fn windows(program: &Path, stage: &Path, dist: &Path) -> Result<()> {
    let package = stage.join("package");
    let zip = |dir: &Path, name: String| {
        let _ = fs::remove_file(dist.join(&name));
        run(dir, "zip", &["-qrD", &dist.join(name).to_string_lossy(), "."]).map(drop)
    };
    copy(&[&[&*program.to_string_lossy()], &TEXTS[..]].concat(), &package.join("tools"))?;
    zip(&package.join("tools"), format!("iogauge-{VERSION}-windows-x86_64.zip"))?;
    // Chocolatey puts each program under `tools` on the PATH, with no script.
    for (from, to) in [
        ("iogauge.nuspec", "iogauge.nuspec"),
        ("content-types.xml", "[Content_Types].xml"),
        ("rels.xml", "_rels/.rels"),
    ] {
        put(package.join(to), template(from)?)?;
    }
    zip(&package, format!("iogauge.{VERSION}.nupkg"))
}
