//! Cuts long lists short for messages.

/// The first `most` items as text. If there are others, one more entry counts them, in the words
/// that `rest` gives.
pub fn abridged(
    items: impl IntoIterator<Item = impl ToString>,
    most: usize,
    rest: impl FnOnce(usize) -> String,
) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        count => shown.push(rest(count)),
    }
    shown
}

/// The first `most` names in one line, as in `a, b and 3 more`.
pub fn abridged_list(names: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut shown = abridged(names, most, |count| format!(" and {count} more"));
    let rest = shown.split_off(most.min(shown.len()));
    shown.join(", ") + &rest.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_past_the_limit_are_counted() {
        assert_eq!(abridged_list(["a", "b"], 2), "a, b");
        assert_eq!(abridged_list(["a", "b", "c", "d"], 2), "a, b and 2 more");
    }
}
