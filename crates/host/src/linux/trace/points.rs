//! Finds tracepoints, and where their fields lie, in tracefs.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

#[derive(Debug)]
pub struct Point {
    /// Or several that are tried in turn, parted by `|`.
    pub name: &'static str,
    /// Each is a name, or `name+index` within an array. A text field comes last.
    pub fields: &'static [&'static str],
    pub filter: String,
    pub is_needed: bool,
}

#[derive(Debug, Clone)]
pub struct Layout {
    pub id: u16,
    /// Each field's offset and size, and whether it points at text.
    pub fields: Vec<(usize, usize, bool)>,
}

#[derive(Debug)]
pub struct Tracefs {
    root: PathBuf,
    /// A mount that is attached nowhere, and goes when this closes.
    _mount: Option<OwnedFd>,
}

impl Tracefs {
    pub fn find() -> io::Result<Tracefs> {
        if let Some(root) = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"]
            .map(PathBuf::from)
            .into_iter()
            .find(|root| root.join("events").is_dir())
        {
            return Ok(Tracefs { root, _mount: None });
        }
        let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        let mount =
            fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)?;
        Ok(Tracefs {
            root: format!("/proc/self/fd/{}", mount.as_raw_fd()).into(),
            _mount: Some(mount),
        })
    }

    pub fn layout(&self, point: &Point) -> io::Result<Layout> {
        let formats = point.name.split('|').map(|name| {
            std::fs::read_to_string(self.root.join("events").join(name).join("format"))
        });
        let format =
            formats.reduce(|first, next| first.or(next)).unwrap_or_else(|| Ok(String::new()))?;
        parse(&format, point.fields)
            .ok_or_else(|| io::Error::other(format!("{} lacks a field on this kernel", point.name)))
    }
}

fn parse(format: &str, wanted: &[&str]) -> Option<Layout> {
    let field = |wanted: &&str| {
        let (name, within) = wanted.split_once('+').unwrap_or((wanted, "0"));
        let declares = |line: &&str| {
            line.split(';').next().and_then(|own| own.rsplit([' ', '*']).next()?.split('[').next())
                == Some(name)
        };
        let line = format.lines().filter(|line| line.contains("field:")).find(declares)?;
        let number =
            |label: &str| line.split_once(label)?.1.split(';').next()?.parse::<usize>().ok();
        let size = if wanted.contains('+') { size_of::<usize>() } else { number("size:")?.min(8) };
        Some((
            number("offset:")? + within.parse::<usize>().ok()? * size,
            size,
            line.contains("__data_loc"),
        ))
    };
    Some(Layout {
        id: super::super::number_after(format, "ID:")? as u16,
        fields: wanted.iter().map(field).collect::<Option<_>>()?,
    })
}

#[test]
fn fields_are_found_by_name_whatever_their_place() {
    let format = "ID: 7\n\tfield:long id;\toffset:8;\tsize:8;\n\tfield:unsigned long args[6];\toffset:16;\tsize:48;\n\tfield:__data_loc char[] name;\toffset:64;\tsize:4;\n";
    assert_eq!(
        parse(format, &["args+3", "name"]).unwrap().fields,
        [(16 + 3 * size_of::<usize>(), size_of::<usize>(), false), (64, 4, true)]
    );
    assert!(parse(format, &["d"]).is_none());
}
