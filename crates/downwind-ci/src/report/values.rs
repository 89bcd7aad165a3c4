//! Parses the values of variables.

use downwind_core::repo::ObjectId;

/// A full commit id. CI systems write zeros, or a name such as `HEAD`, where they have none.
pub(crate) fn commit(text: Option<String>) -> Option<String> {
    text.filter(|text| {
        ObjectId::from_hex(text).is_some_and(|id| id.as_bytes().iter().any(|&byte| byte != 0))
    })
}

pub(super) fn number(text: Option<String>) -> Option<u64> {
    text?.parse().ok()
}
