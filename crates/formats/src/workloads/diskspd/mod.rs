//! Reads DiskSpd's command lines and XML profiles. Both describe time spans and their targets.

mod flags;
mod profile;
mod time_span;

pub use flags::PROGRAM;
pub use flags::{has_calls, read_calls};
pub use profile::{is_xml, read_time_spans, read_xml};
pub use time_span::{Target, TimeSpan};
