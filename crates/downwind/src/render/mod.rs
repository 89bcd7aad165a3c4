//! Turns events, decisions and results into text and JSON.

mod causes;
pub(crate) mod decision;
pub(crate) mod diagnosis;
pub(crate) mod events;
pub(crate) mod explanation;
pub(crate) mod gate;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod manual;
pub(crate) mod markdown;
mod overview;
pub(crate) mod plan;
pub(crate) mod probe_text;
pub(crate) mod reason;
pub(crate) mod schema;
mod selection;
pub(crate) mod tested;
mod words;
