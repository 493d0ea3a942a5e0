//! The optional checksums of uploads.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use iogauge_core::schema::v1::bucket::Checksum;
use md5::{Digest, Md5};

use crate::http::{Content, for_each_piece};

pub fn header_name(checksum: Checksum) -> &'static str {
    match checksum {
        Checksum::Crc32 => "x-amz-checksum-crc32",
        Checksum::Sha256 => "x-amz-checksum-sha256",
        Checksum::Md5 => "content-md5",
    }
}

/// The name by which a multipart upload declares the algorithm. MD5 needs no declaring.
pub fn declared_name(checksum: Checksum) -> Option<&'static str> {
    match checksum {
        Checksum::Crc32 => Some("CRC32"),
        Checksum::Sha256 => Some("SHA256"),
        Checksum::Md5 => None,
    }
}

/// The value of the header. That comes before the data, so the data has to be made twice.
pub async fn of_content(checksum: Checksum, content: &dyn Content, range: Range<u64>) -> String {
    match checksum {
        Checksum::Crc32 => {
            let mut hasher = crc32fast::Hasher::new();
            for_each_piece(content, range, |piece| hasher.update(piece)).await;
            BASE64_STANDARD.encode(hasher.finalize().to_be_bytes())
        }
        Checksum::Sha256 => {
            let mut hasher = ring::digest::Context::new(&ring::digest::SHA256);
            for_each_piece(content, range, |piece| hasher.update(piece)).await;
            BASE64_STANDARD.encode(hasher.finish())
        }
        Checksum::Md5 => {
            let mut hasher = Md5::new();
            for_each_piece(content, range, |piece| hasher.update(piece)).await;
            BASE64_STANDARD.encode(hasher.finalize())
        }
    }
}

pub fn md5_of(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}

pub fn sha256_in_hex(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
