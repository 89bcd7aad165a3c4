//! What a run is about to do, and why, target by target.

use downwind_core::select::Reason;
use downwind_schema::decisions::Cause;
use downwind_schema::ids::{CheckKind, TargetId};
use downwind_schema::steps::Input;

/// The decisions of one workspace, summed up.
#[derive(Debug)]
pub struct Overview<'a> {
    /// For each kind of check that there is. Tests are counted by target.
    pub counts: Vec<KindCount>,
    /// Each target of which something runs, sorted by id.
    pub running: Vec<Running<'a>>,
    /// How long the skipped checks took when they last ran, without compiling.
    pub saved_ms: u64,
    /// Whether the store has no pass of anything under these arguments.
    pub is_first_run: bool,
    /// Whether everything runs because of shadow mode.
    pub is_shadow: bool,
}

/// How many checks of one kind run.
#[derive(Debug)]
pub struct KindCount {
    /// The kind.
    pub kind: CheckKind,
    /// How many run.
    pub running: usize,
    /// How many there are.
    pub total: usize,
}

/// A target that runs, at least in part.
#[derive(Debug)]
pub struct Running<'a> {
    /// Its id in its workspace.
    pub target: &'a TargetId,
    /// The weightiest reason.
    pub reason: RunReason<'a>,
}

/// Why a target runs.
#[derive(Debug)]
pub enum RunReason<'a> {
    /// It has no pass, and selection has this reason for it.
    Selected(&'a Reason),
    /// Its last pass was with another state of this input, which is outside the checkout.
    OtherInput(Input),
    /// Any other.
    Cause(Cause),
}
