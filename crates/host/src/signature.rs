//! Recognises file systems, partition tables and volume managers by their magic numbers.

use std::fs::File;
use std::io;

use crate::file;

/// Something on a device that looks like somebody's data.
#[derive(Debug, Clone, PartialEq)]
pub struct Signature {
    pub what: &'static str,
    /// Its UUID or, without one, a digest of its header.
    pub id: String,
}

/// Where a format keeps its identifier, from the start of its header.
#[derive(Clone, Copy)]
enum Id {
    Uuid(usize),
    /// With the first three fields in little-endian order, as in a GPT.
    Guid(usize),
    Text(usize, usize),
    Digest,
}

/// Where a header can lie.
#[derive(Clone, Copy)]
enum At {
    Start(&'static [u64]),
    /// This far before the end, rounded down to the second value.
    End(u64, u64),
}

struct Format {
    what: &'static str,
    at: At,
    magic_offset: usize,
    magic: &'static [u8],
    id: Id,
}

const fn format(
    what: &'static str,
    at: At,
    magic_offset: usize,
    magic: &'static [u8],
    id: Id,
) -> Format {
    Format { what, at, magic_offset, magic, id }
}

const HEADER_BYTES: usize = 4096;
const FIRST: At = At::Start(&[0]);
const MD: &[u8] = b"\xfc\x4e\x2b\xa9";
const MD_MEMBER: &str = "a member of an md RAID array";

/// Containers come before what they may contain.
#[rustfmt::skip]
const FORMATS: &[Format] = &[
    format(MD_MEMBER, At::Start(&[0, 4096]), 0, MD, Id::Uuid(16)),
    format(MD_MEMBER, At::End(8192, 4096), 0, MD, Id::Uuid(16)),
    format(MD_MEMBER, At::End(65_536, 65_536), 0, MD, Id::Digest),
    format("a member of a firmware RAID array", At::End(1024, 512), 0, b"Intel Raid ISM Cfg Sig. ", Id::Digest),
    format("a member of a DDF RAID array", At::End(512, 512), 0, b"\xde\x11\xde\x11", Id::Digest),
    format("an LVM physical volume", At::Start(&[512, 0, 1024, 1536]), 0, b"LABELONE", Id::Text(32, 32)),
    format("a LUKS encrypted volume", FIRST, 0, b"LUKS\xba\xbe", Id::Text(168, 36)),
    format("a LUKS encrypted volume", At::Start(&[16_384]), 0, b"SKUL\xba\xbe", Id::Text(168, 36)),
    format("a Ceph OSD", FIRST, 0, b"bluestore block device", Id::Text(23, 36)),
    format("a bcache device", At::Start(&[4096]), 24, b"\xc6\x85\x73\xf6", Id::Uuid(40)),
    // The trailer of either front label's list of properties, in either byte order.
    format("a member of a ZFS pool", At::Start(&[126_976, 389_120]), 4056, b"\x11\x7a\x0c\xb1\x7a\xda\x10\x02", Id::Digest),
    format("a member of a ZFS pool", At::Start(&[126_976, 389_120]), 4056, b"\x02\x10\xda\x7a\xb1\x0c\x7a\x11", Id::Digest),
    format("a GPT partition table", At::Start(&[512, 4096]), 0, b"EFI PART", Id::Guid(56)),
    format("an ext file system", At::Start(&[1024]), 56, b"\x53\xef", Id::Uuid(104)),
    format("an XFS file system", FIRST, 0, b"XFSB", Id::Uuid(32)),
    format("a btrfs file system", At::Start(&[65_536]), 64, b"_BHRfS_M", Id::Uuid(32)),
    format("an F2FS file system", At::Start(&[1024]), 0, b"\x10\x20\xf5\xf2", Id::Uuid(108)),
    format("an EROFS file system", At::Start(&[1024]), 0, b"\xe2\xe1\xf5\xe0", Id::Uuid(48)),
    format("a SquashFS file system", FIRST, 0, b"hsqs", Id::Digest),
    format("an OCFS2 file system", At::Start(&[1024, 2048, 4096, 8192]), 0, b"OCFSV2", Id::Digest),
    format("a GFS2 file system", At::Start(&[65_536]), 0, b"\x01\x16\x19\x70", Id::Digest),
    format("a VMFS volume", At::Start(&[1 << 20]), 0, b"\x0d\xd0\x01\xc0", Id::Digest),
    format("an Oracle ASM disk", FIRST, 32, b"ORCLDISK", Id::Digest),
    format("an APFS container", FIRST, 32, b"NXSB", Id::Uuid(72)),
    format("an HFS+ file system", At::Start(&[1024]), 0, b"H+\x00\x04", Id::Digest),
    format("an ISO 9660 image", At::Start(&[32_768]), 1, b"CD001", Id::Digest),
    format("an NTFS file system", FIRST, 3, b"NTFS    ", Id::Digest),
    format("a ReFS file system", FIRST, 3, b"ReFS\0\0\0\0", Id::Digest),
    format("an exFAT file system", FIRST, 3, b"EXFAT   ", Id::Digest),
    format("a BitLocker volume", FIRST, 3, b"-FVE-FS-", Id::Digest),
    format("swap space", FIRST, 4086, b"SWAPSPACE2", Id::Uuid(1036)),
    format("swap space", At::Start(&[12_288, 61_440]), 4086, b"SWAPSPACE2", Id::Digest),
    format("a partition table or boot sector", FIRST, 510, b"\x55\xaa", Id::Digest),
    format("the backup of a GPT partition table", At::End(512, 512), 0, b"EFI PART", Id::Guid(56)),
    format("the backup of a GPT partition table", At::End(4096, 4096), 0, b"EFI PART", Id::Guid(56)),
];

/// The first known signature on a device of `size_bytes`.
pub fn probe(device: &File, size_bytes: u64) -> io::Result<Option<Signature>> {
    for format in FORMATS {
        let offsets = match format.at {
            At::Start(offsets) => offsets.to_vec(),
            At::End(back, unit) => {
                Vec::from_iter(size_bytes.checked_sub(back).map(|at| at / unit * unit))
            }
        };
        for offset in offsets {
            let header = read(device, offset, size_bytes)?;
            if header[format.magic_offset..].starts_with(format.magic) {
                return Ok(Some(Signature { what: format.what, id: identify(format.id, &header) }));
            }
        }
    }
    zfs_uberblock(device, size_bytes)
}

/// A ZFS label ends in a ring of 128 KiB, and any slot of it may be the one in use.
fn zfs_uberblock(device: &File, size_bytes: u64) -> io::Result<Option<Signature>> {
    const MAGIC: u64 = 0x00ba_b10c;
    for offset in (128 << 10..256 << 10).step_by(HEADER_BYTES) {
        let header = read(device, offset, size_bytes)?;
        let is_uberblock =
            |slot: &[u8]| slot[..8] == MAGIC.to_le_bytes() || slot[..8] == MAGIC.to_be_bytes();
        if header.chunks(1024).any(is_uberblock) {
            return Ok(Some(Signature {
                what: "a member of a ZFS pool",
                id: identify(Id::Digest, &header),
            }));
        }
    }
    Ok(None)
}

/// Past the end of the device, a header reads as zeros.
fn read(device: &File, offset: u64, size_bytes: u64) -> io::Result<[u8; HEADER_BYTES]> {
    let mut header = [0; HEADER_BYTES];
    let wanted = size_bytes.saturating_sub(offset).min(HEADER_BYTES as u64) as usize;
    // A raw disk on Windows takes only whole sectors, in aligned memory.
    let (mut space, skipped) = (vec![0; 3 * HEADER_BYTES], offset as usize % HEADER_BYTES);
    let (start, aligned) = (offset - skipped as u64, space.as_ptr().align_offset(HEADER_BYTES));
    let window = &mut space[aligned..]
        [..size_bytes.saturating_sub(start).min(2 * HEADER_BYTES as u64) as usize];
    if wanted > 0 {
        if file::read_at(device, window, start)? < skipped + wanted {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        header[..wanted].copy_from_slice(&window[skipped..][..wanted]);
    }
    Ok(header)
}

fn identify(id: Id, header: &[u8; HEADER_BYTES]) -> String {
    let uuid = |at: usize, order: [usize; 16]| {
        let hex: String = order.iter().map(|index| format!("{:02x}", header[at + index])).collect();
        let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
        hex.contains(|digit| digit != '0').then(|| groups.join("-"))
    };
    let own = match id {
        Id::Uuid(at) => uuid(at, std::array::from_fn(|index| index)),
        Id::Guid(at) => uuid(at, [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15]),
        Id::Text(at, len) => {
            let text = &header[at..at + len];
            let plain = text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
            plain.then(|| String::from_utf8_lossy(text).into_owned())
        }
        Id::Digest => None,
    };
    own.unwrap_or_else(|| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(header)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: u64 = 4 << 20;

    fn probe_image(parts: &[(u64, &[u8])]) -> Option<Signature> {
        let image = tempfile::tempfile().unwrap();
        image.set_len(SIZE).unwrap();
        for (offset, bytes) in parts {
            file::write_at(&image, bytes, *offset).unwrap();
        }
        probe(&image, SIZE).unwrap()
    }

    #[test]
    fn trap_32_volume_managers_and_pools_are_recognised() {
        let cases: [(u64, &[u8], &str); 8] = [
            (512, b"LABELONE", "LVM"),
            (4096, MD, "md RAID"),
            (SIZE - 8192, MD, "md RAID"),
            (SIZE - 65_536, MD, "md RAID"),
            (0, b"LUKS\xba\xbe", "LUKS"),
            (0, b"bluestore block device\n", "Ceph"),
            ((128 + 37) << 10, &0x00ba_b10c_u64.to_le_bytes(), "ZFS"),
            (SIZE - 512, b"EFI PART", "GPT"),
        ];
        for (offset, magic, name) in cases {
            let found = probe_image(&[(offset, magic)]).unwrap();
            assert!(found.what.contains(name) && found.id.len() >= 16, "{name}: {found:?}");
        }
        assert_eq!(probe_image(&[(77, b"just data")]), None);
    }

    #[test]
    fn the_id_is_the_file_system_s_uuid() {
        let uuid: Vec<u8> = (1..=16).collect();
        let found = probe_image(&[(1080, b"\x53\xef"), (1128, &uuid)]).unwrap();
        assert_eq!(found.id, "01020304-0506-0708-090a-0b0c0d0e0f10");
    }
}
