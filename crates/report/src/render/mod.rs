//! One renderer for each output format.
//!
//! Each renderer escapes users' text in the way that its format needs, so that a name can never
//! become markup, a link or a formula.

pub mod csv;
pub mod html;
pub mod junit;
pub mod markdown;
mod spans;
pub mod text;
pub mod xlsx;
