//! The files of one tree that downwind's config names, with symbolic links followed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use downwind_core::{Entry, FileId, Links, Mode, Reached, Tree, Unit};
use downwind_engine::{Failure, Source};

use super::settings::GraphSettings;

#[derive(Default)]
pub(super) struct Declared {
    pub(super) links: Links,
    pub(super) global_inputs: Reached,
    /// One for each unit of the settings.
    pub(super) units: Vec<UnitFiles>,
}

pub(super) struct UnitFiles {
    pub(super) paths: Reached,
    pub(super) commands: Reached,
}

impl Declared {
    pub(super) fn new(source: &dyn Source, links: Links, settings: &GraphSettings) -> Self {
        // A link that leads nowhere has no content to hash.
        let existing = |mut reached: Reached| {
            reached.untracked.retain(|path| source.on_disk(path).exists());
            reached
        };
        let of_unit = |unit: &Arc<Unit>| UnitFiles {
            paths: existing(links.matching(&unit.paths)),
            commands: existing(links.named_by_commands(unit)),
        };
        let units = settings.units.iter().map(of_unit).collect();
        let global_inputs = existing(links.matching(&settings.global_inputs));
        Self { links, global_inputs, units }
    }
}

pub(super) fn read_links(source: &dyn Source, tree: &Arc<Tree>) -> Result<Links, Failure> {
    let (files, entries): (Vec<FileId>, Vec<&Entry>) =
        tree.entries().iter().enumerate().filter(|(_, entry)| entry.mode == Mode::Symlink).unzip();
    let targets = Mutex::new(BTreeMap::new());
    if !entries.is_empty() {
        source.read(&entries, &|index, blob| {
            let mut targets = targets.lock().unwrap_or_else(PoisonError::into_inner);
            targets.insert(files[index], blob.bytes.to_vec());
        })?;
    }
    let targets = targets.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(Links::new(tree.clone(), source.root().as_os_str().as_encoded_bytes(), targets))
}
