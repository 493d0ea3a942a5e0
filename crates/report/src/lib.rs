//! Renders results and plans for people.
#![forbid(unsafe_code)]

mod conclusion;
mod page;
mod plan;
mod studies;
mod table;
mod terminal;

pub use conclusion::summary;
pub use page::Style;
pub use plan::plan_text;
pub use studies::comparison_text;
pub use terminal::result_text;
