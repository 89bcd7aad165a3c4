//! What the user has asked for.

mod arguments;
mod assignment;

pub use arguments::{Against, Request, ToolCall, Usage, Work};
pub use assignment::Assignment;
