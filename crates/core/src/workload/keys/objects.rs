//! The keys for how the objects of a bucket are read and written.

use super::key::{Form, Key};
use super::toml_value;
use crate::schema::v1::bucket::Checksum;
use crate::workload::values;

pub fn keys() -> Vec<Key> {
    vec![
        Key::for_stream(
            "range-size",
            Form::One("SIZE"),
            "A read fetches one range of this size, at a random multiple of it. Default: none, so \
             it fetches the whole object",
            |draft, text| {
                draft.stream.transfer.range_bytes = values::optional(text, values::file_bytes)?;
                Ok(())
            },
            |stream| stream.transfer.range_bytes.map(toml_value::size),
        ),
        Key::for_stream(
            "part-size",
            Form::One("SIZE"),
            "A larger object is uploaded in parts of this size, one after another. At least 5MiB. \
             Default: none, so one request uploads it",
            |draft, text| {
                draft.stream.transfer.part_bytes = values::optional(text, values::part_bytes)?;
                Ok(())
            },
            |stream| stream.transfer.part_bytes.map(toml_value::size),
        ),
        Key::for_stream(
            "checksum",
            Form::One("ALGORITHM"),
            "Sends a checksum with each upload: crc32, sha256 or md5. Some stores refuse these. \
             Default: none",
            |draft, text| {
                let algorithms = [Checksum::Crc32, Checksum::Sha256, Checksum::Md5];
                draft.stream.transfer.checksum =
                    values::optional(text, |text| values::choice(text, &algorithms))?;
                Ok(())
            },
            |stream| Some(toml_value::string(<&str>::from(stream.transfer.checksum?))),
        ),
    ]
}
