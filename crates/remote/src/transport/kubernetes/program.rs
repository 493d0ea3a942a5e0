//! The local program that is copied into pods, and whether it can run there.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use iogauge_core::Refusal;

use super::libraries::SharedLibraries;
use super::options::PodOptions;

/// The headers of an ELF file lie within this many bytes.
const HEADER_BYTES: u64 = 4096;
const PROGRAM_HEADER_INTERPRETER: u64 = 3;
pub const OTHER_PROGRAM_FIX: &str = "name the static iogauge of the Linux release with \
     --agent-file, or an image that holds iogauge with --image";
pub const STATIC_BUILD_FIX: &str = "in iogauge's source folder, run `cargo rustc --locked --release \
     -p iogauge --bin iogauge -- -C target-feature=+crt-static`, and use target/release/iogauge; or \
     name the static iogauge of the Linux release with --agent-file";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Architecture {
    elf_machine: u64,
    /// What `uname -m` prints.
    pub kernel_name: &'static str,
    /// The value of a node's label `kubernetes.io/arch`.
    pub node_label: &'static str,
}

const ARCHITECTURES: [Architecture; 5] = [
    Architecture { elf_machine: 62, kernel_name: "x86_64", node_label: "amd64" },
    Architecture { elf_machine: 183, kernel_name: "aarch64", node_label: "arm64" },
    Architecture { elf_machine: 21, kernel_name: "ppc64le", node_label: "ppc64le" },
    Architecture { elf_machine: 22, kernel_name: "s390x", node_label: "s390x" },
    Architecture { elf_machine: 243, kernel_name: "riscv64", node_label: "riscv64" },
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LinuxProgram {
    pub architecture: Architecture,
    /// Whether it needs the shared libraries of the system that it was built for.
    pub is_dynamic: bool,
}

impl LinuxProgram {
    /// `None` unless the bytes are the start of a 64-bit ELF file for a known processor.
    pub fn from_header(header: &[u8]) -> Option<LinuxProgram> {
        let is_big_endian = header.strip_prefix(b"\x7fELF\x02")?.first() == Some(&2);
        let number_at = |offset: u64, size: usize| {
            let mut bytes = header.get(usize::try_from(offset).ok()?..)?.get(..size)?.to_vec();
            if !is_big_endian {
                bytes.reverse();
            }
            Some(bytes.into_iter().fold(0, |number, byte| number << 8 | u64::from(byte)))
        };
        let elf_machine = number_at(18, 2)?;
        let table_offset = number_at(32, 8)?;
        let entry_bytes = number_at(54, 2)?;
        let entry_count = number_at(56, 2)?;
        let type_of = |index| number_at(table_offset.saturating_add(index * entry_bytes), 4);
        Some(LinuxProgram {
            architecture: ARCHITECTURES.into_iter().find(|it| it.elf_machine == elf_machine)?,
            is_dynamic: (0..entry_count).any(|it| type_of(it) == Some(PROGRAM_HEADER_INTERPRETER)),
        })
    }
}

#[derive(Debug, Clone)]
pub struct LocalProgram {
    pub path: PathBuf,
    /// `None` if it is for another system.
    pub linux: Option<LinuxProgram>,
    /// `None` if it needs none, or if this machine does not have them all.
    pub libraries: Option<SharedLibraries>,
}

impl LocalProgram {
    /// `None` if the image is known to hold iogauge.
    pub fn to_copy(options: &PodOptions) -> Result<Option<LocalProgram>, Refusal> {
        if options.program_in_image().is_some() {
            return Ok(None);
        }
        let path = options.agent_file.clone().or_else(|| std::env::current_exe().ok());
        let path = path.unwrap_or_default();
        let mut header = Vec::new();
        File::open(&path).and_then(|it| it.take(HEADER_BYTES).read_to_end(&mut header)).map_err(
            |error| {
                Refusal::new(format!("cannot read {}: {error}", path.display()), OTHER_PROGRAM_FIX)
            },
        )?;
        let linux = LinuxProgram::from_header(&header);
        let libraries = linux.filter(|it| it.is_dynamic).and_then(|_| SharedLibraries::of(&path));
        Ok(Some(LocalProgram { path, linux, libraries }))
    }

    pub fn for_linux(&self) -> Result<LinuxProgram, Refusal> {
        self.linux.ok_or_else(|| {
            let path = self.path.display();
            let cause = format!("{path} is not a 64-bit Linux program, so it cannot run in a pod");
            Refusal::new(cause, OTHER_PROGRAM_FIX)
        })
    }

    /// Refuses what is sure to fail. The user's own image may hold iogauge, or its libraries.
    pub fn check(&self, options: &PodOptions) -> Result<(), Refusal> {
        if options.image.is_some() && options.agent_file.is_none() {
            return Ok(());
        }
        if self.for_linux()?.is_dynamic && self.libraries.is_none() && options.image.is_none() {
            let cause = format!(
                "{} is dynamically linked, and `ldd` does not find its libraries on this machine, so it \
                 cannot run in the image {}",
                self.path.display(),
                options.image()
            );
            return Err(Refusal::new(cause, STATIC_BUILD_FIX));
        }
        Ok(())
    }
}
