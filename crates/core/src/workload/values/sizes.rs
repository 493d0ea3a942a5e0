//! The sizes of blocks and of working sets.

use crate::Refusal;
use crate::schema::v1::Size;
use crate::units::{MIB, Quantity, parse_bytes, parse_pct, parse_quantity};

/// The most that one operation can move through a buffer.
pub const MAX_BLOCK_BYTES: u64 = 256 * MIB;

/// The size of one operation.
pub fn block_bytes(text: &str) -> Result<u64, Refusal> {
    const FIX: &str = "use a size from 1 byte to 256MiB, such as 4KiB";

    let bytes = parse_bytes(text)?;
    if bytes == 0 {
        return Err(Refusal::new("a block size cannot be zero", FIX));
    }
    if bytes > MAX_BLOCK_BYTES {
        let cause = format!("block size {} is over the limit of 256 MiB", text.trim());
        return Err(Refusal::new(cause, FIX));
    }
    Ok(bytes)
}

/// The size of one file in a tree, or of a range of it. Only a bucket, which needs no buffer for a
/// whole file, can use a size over [`MAX_BLOCK_BYTES`].
pub fn file_bytes(text: &str) -> Result<u64, Refusal> {
    const FIX: &str = "use a size from 1 byte to 256MiB, or to 4095MiB in a bucket";

    match parse_bytes(text)? {
        0 => Err(Refusal::new("the size cannot be zero", FIX)),
        bytes if bytes > u32::MAX.into() => {
            Err(Refusal::new(format!("the size {} is not under 4 GiB", text.trim()), FIX))
        }
        bytes => Ok(bytes),
    }
}

/// The size of the parts of a multipart upload.
pub fn part_bytes(text: &str) -> Result<u64, Refusal> {
    const MIN_BYTES: u64 = 5 * MIB;

    let bytes = parse_bytes(text)?;
    if bytes < MIN_BYTES {
        let cause = format!("S3 needs parts of at least 5 MiB, and {} is less", text.trim());
        return Err(Refusal::new(cause, "use 5MiB or more, such as 16MiB"));
    }
    Ok(bytes)
}

/// A size that is not zero. A refusal names the `key`.
pub fn positive_bytes(text: &str, key: &str) -> Result<u64, Refusal> {
    match parse_bytes(text)? {
        0 => Err(Refusal::new(format!("`{key}` cannot be zero"), "give a size, or use `none`")),
        bytes => Ok(bytes),
    }
}

/// A size in bytes, a percentage of the target, a multiple of the machine's memory, or `free`.
pub fn working_set_size(text: &str) -> Result<Size, Refusal> {
    const EXAMPLE: &str = "4GiB, 50% or 1.25xRAM";

    if text.trim().eq_ignore_ascii_case("free") {
        return Ok(Size::FreeSpace);
    }
    let Quantity { number, unit } = parse_quantity(text, EXAMPLE)?;
    if number == 0.0 {
        return Err(Refusal::new("the size cannot be zero", format!("write it like {EXAMPLE}")));
    }
    match unit.trim_start_matches(['x', '×', '*', ' ']) {
        "%" => parse_pct(text).map(Size::TargetPct),
        "ram" => Ok(Size::TimesRam(number)),
        _ => parse_bytes(text).map(Size::Bytes),
    }
}
