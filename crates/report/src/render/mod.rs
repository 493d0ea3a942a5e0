//! One file for each form that a report takes. Each keeps users' text inert in its own way.

pub mod csv;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod text;
pub mod xlsx;
