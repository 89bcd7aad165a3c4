//! Lets a job see the target folder as a clean build would leave it.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use downwind_schema::abridge::abridged_list;
use downwind_trace::Traces;

use super::aside::Aside;
use super::byproducts::Byproducts;
use super::stale_programs;
use crate::outputs::built::Built;
use crate::outputs::disk;
use crate::run::call::context::JobContext;

const MOST_NAMED: usize = 5;

/// What it hides is put back when it is dropped.
pub(crate) struct CleanView<'a> {
    context: &'a JobContext<'a>,
    aside: Aside<'a>,
    byproducts: Byproducts<'a>,
    /// The first thing that went wrong. Tests may then have seen a leftover.
    error: Option<io::Error>,
}

impl<'a> CleanView<'a> {
    pub(crate) fn open(context: &'a JobContext<'a>) -> Self {
        let mut aside = Aside::new(&context.folders);
        let byproducts = Byproducts::open(context);
        let error = byproducts.hide_leftovers(&mut aside).err();
        Self { context, aside, byproducts, error }
    }

    pub(crate) fn note_build(&mut self, built: &Built<'_>, traces: &Traces) {
        self.byproducts.note_files_of_scripts(built, traces);
    }

    /// Whether the build must be repeated, since a file of an earlier run of a script has been hidden.
    pub(crate) fn review_build(&mut self, built: &Built<'_>) -> bool {
        // A leftover that could not be hidden would be taken for this build's.
        if self.error.is_some() {
            return false;
        }
        let reviewed = self.byproducts.review_build(built, &mut self.aside);
        self.check(reviewed).unwrap_or(false)
    }

    /// Hides these programs, and what earlier runs have left in `CARGO_TARGET_TMPDIR`. That folder is
    /// there if a full run `has_temporary_folder`.
    pub(crate) fn start_tests(
        &mut self,
        built: &Built<'_>,
        programs: BTreeSet<PathBuf>,
        has_temporary_folder: bool,
    ) {
        let mut entries = Vec::new();
        for folder in stale_programs::temporary_folders(self.context) {
            let (own, old): (Vec<PathBuf>, Vec<PathBuf>) =
                disk::entries(&folder).partition(|path| self.byproducts.is_of_this_run(path));
            if has_temporary_folder {
                // Cargo makes it only for the tests that it builds.
                let _ = std::fs::create_dir(&folder);
            } else if own.is_empty() && folder.is_dir() {
                entries.push(folder);
                continue;
            }
            entries.extend(old);
        }
        for path in entries.into_iter().chain(programs) {
            let taken = self.aside.take(&path, None);
            self.check(taken);
        }
        let started = self.byproducts.start_tests(built);
        self.check(started);
    }

    pub(crate) fn note_tests(&mut self, traces: &Traces) {
        self.byproducts.note_files_of_tests(traces);
    }

    pub(crate) fn hidden(&self) -> Vec<PathBuf> {
        self.aside.hidden()
    }

    /// Gives the reason why no pass may leave a green, if there is one.
    pub(crate) fn finish(mut self, has_succeeded: bool) -> Option<String> {
        let ended = self.byproducts.end_tests();
        self.check(ended);
        if !has_succeeded {
            self.name_hidden_files();
        }
        self.error.map(|error| format!("leftovers in the target folder cannot be hidden: {error}"))
    }

    fn name_hidden_files(&self) {
        let temporary = stale_programs::temporary_folders(self.context);
        let mut hidden = self.hidden();
        hidden.retain(|path| !temporary.iter().any(|folder| path.starts_with(folder)));
        if !hidden.is_empty() {
            let names = hidden.iter().filter_map(|path| path.file_name()?.to_str());
            (self.context.job.progress)(&format!(
                "note: tests could not see {}, which a clean `cargo test` would not have made from these sources",
                abridged_list(names, MOST_NAMED)
            ));
        }
    }

    fn check<T>(&mut self, result: io::Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.error.get_or_insert(error);
                None
            }
        }
    }
}
