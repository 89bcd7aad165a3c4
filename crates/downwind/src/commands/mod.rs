//! One module for each command.

mod affected;
mod doctor;
pub(crate) mod exec;
mod full_runner;
mod gate;
mod generate;
mod init;
mod plan;
mod replay;
mod report;
mod shard;
mod store;
mod test;
mod trim;
mod why;

pub(crate) use affected::{affected, poison_pipe};
pub(crate) use doctor::doctor;
pub(crate) use gate::gate;
pub(crate) use generate::generate;
pub(crate) use init::init;
pub(crate) use plan::plan;
pub(crate) use replay::replay;
pub(crate) use report::report;
pub(crate) use shard::shard;
pub(crate) use store::store;
pub(crate) use test::test;
pub(crate) use trim::trim;
pub(crate) use why::why;
