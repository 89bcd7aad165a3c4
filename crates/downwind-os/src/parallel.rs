//! Two pieces of work side by side.

/// Does two things at once, the second on another thread.
///
/// Both sides mostly wait for a child process, and the first may use what cannot leave its thread.
/// A pool of workers allows neither.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
