//! Stores the inputs that a job has shown, so that later graphs have them.

use std::collections::BTreeSet;

use downwind_schema::learned::LearnedInput;
use downwind_schema::records::Record;

use crate::context::Context;
use crate::ports::Event;

/// Stores the inputs that are not `known` yet, adds them to those, and tells the user.
pub(crate) fn record_learned_inputs(
    context: &Context<'_>,
    found: &BTreeSet<LearnedInput>,
    known: &mut BTreeSet<LearnedInput>,
) {
    let new: Vec<LearnedInput> = found.difference(known).cloned().collect();
    let for_config: Vec<&LearnedInput> =
        new.iter().filter(|learned| learned.input.belongs_in_config()).collect();
    if !for_config.is_empty() {
        context.emit(Event::InputsLearned(&for_config));
    }
    let stored = |learned: &LearnedInput| {
        let package = context.config.prefix().qualify(&learned.package);
        Record::Input(LearnedInput { package, input: learned.input.clone() })
    };
    context.store().append(new.iter().map(stored).collect());
    known.extend(new);
}
