//! Finding the target behind a failure that names none.

/// How many subsets may be rerun for one failure.
pub const MOST_RERUNS: usize = 16;

/// What came of running a subset again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rerun<T> {
    /// Nothing failed.
    Passed,
    /// It failed, and again named nothing.
    Failed,
    /// It failed, and named this.
    Blames(T),
    /// It showed nothing, and neither will another.
    Stop,
}

/// The first suspect that fails by itself, unless the budget runs out or none does.
pub fn bisect<T: Clone>(
    mut suspects: &[T],
    budget: usize,
    mut rerun: impl FnMut(&[T]) -> Rerun<T>,
) -> Option<T> {
    for _ in 0..budget {
        // A half that is only inferred to fail is never blamed before it has been run.
        let (tried, others) = suspects.split_at_checked((suspects.len() / 2).max(1))?;
        suspects = match (rerun(tried), tried) {
            (Rerun::Blames(culprit), _) => return Some(culprit),
            (Rerun::Failed, [culprit]) => return Some(culprit.clone()),
            (Rerun::Failed, _) => tried,
            (Rerun::Passed, _) => others,
            (Rerun::Stop, _) => return None,
        };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(
        count: usize,
        budget: usize,
        fails: impl Fn(&[usize]) -> bool,
    ) -> (Option<usize>, usize) {
        let mut reruns = 0;
        let found = bisect(&(0..count).collect::<Vec<_>>(), budget, |subset| {
            reruns += 1;
            if fails(subset) { Rerun::Failed } else { Rerun::Passed }
        });
        (found, reruns)
    }

    #[test]
    fn any_one_culprit_among_a_thousand_is_found() {
        for culprit in 0..1000 {
            assert_eq!(
                search(1000, MOST_RERUNS, |subset| subset.contains(&culprit)).0,
                Some(culprit)
            );
        }
    }

    #[test]
    fn nobody_is_blamed_for_a_failure_that_needs_two_or_does_not_repeat() {
        assert_eq!(
            search(8, MOST_RERUNS, |subset| subset.contains(&1) && subset.contains(&6)).0,
            None
        );
        assert_eq!(search(8, MOST_RERUNS, |_| false).0, None);
        assert_eq!(search(0, MOST_RERUNS, |_| true), (None, 0));
    }

    #[test]
    fn the_budget_is_never_exceeded() {
        assert_eq!(
            search(1 << 17, MOST_RERUNS, |subset| subset.contains(&77)),
            (None, MOST_RERUNS)
        );
    }
}
