//! What the shared stores need to know about records of history.

use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{CheckRecord, Record};

/// Whether a record may be in one scope's history. `is_there` tells whether a scope is that one.
/// A result never may, or the right to write history would be the right to write any green.
pub(crate) fn belongs_in(record: &Record, is_there: impl Fn(&str) -> bool) -> bool {
    match record {
        Record::Result(_) => false,
        Record::Start(start) => is_there(&start.origin.scope),
        Record::Check(_) | Record::Input(_) => true,
        Record::End(end) => is_there(&end.origin.scope),
    }
}

pub(crate) fn checks_in(records: &[Record]) -> impl Iterator<Item = &CheckRecord> {
    records
        .iter()
        .filter_map(|record| if let Record::Check(check) = record { Some(check) } else { None })
}

pub(crate) fn learned_inputs_in(records: &[Record]) -> impl Iterator<Item = &LearnedInput> {
    records
        .iter()
        .filter_map(|record| if let Record::Input(input) = record { Some(input) } else { None })
}
