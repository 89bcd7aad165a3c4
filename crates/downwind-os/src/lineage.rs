//! Tells whether this process runs below another one.

use crate::process_table;

/// A name for this process, then for its parent, and so on. No later process gets the same name.
/// Where the system shows no process table, there are only the ids of this process and its parent.
pub fn lineage() -> Vec<String> {
    let mut table = process_table::read();
    let mut names = Vec::new();
    let mut next = Some(rustix::process::getpid());
    while let Some(position) = table.iter().position(|process| Some(process.pid) == next) {
        let process = table.swap_remove(position);
        names.push(format!("{}:{}", process.pid.as_raw_nonzero(), process.started));
        next = process.parent;
    }
    if names.is_empty() {
        names =
            vec![std::process::id().to_string(), std::os::unix::process::parent_id().to_string()];
    }
    names
}
