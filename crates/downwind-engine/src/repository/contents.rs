//! Reads files and symbolic links of a revision.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use downwind_core::repo::{Entry, FileId, Links, Mode, Tree};

use super::revision::Repository;
use crate::failure::Failure;

/// Reads where each link of a tree leads.
pub fn read_links(repository: &dyn Repository, tree: &Arc<Tree>) -> Result<Links, Failure> {
    let links = tree.entries().iter().enumerate().filter(|(_, entry)| entry.mode == Mode::Symlink);
    let (files, entries): (Vec<FileId>, Vec<&Entry>) = links.unzip();
    let targets = Mutex::new(BTreeMap::new());
    if !entries.is_empty() {
        repository.read(&entries, &|index, blob| {
            let mut targets = targets.lock().unwrap_or_else(PoisonError::into_inner);
            targets.insert(files[index], blob.bytes.to_vec());
        })?;
    }
    let targets = targets.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(Links::new(tree.clone(), repository.root().as_os_str().as_encoded_bytes(), targets))
}

/// The content of one file. A link or a submodule has none.
pub fn read_file(repository: &dyn Repository, entry: &Entry) -> Result<Vec<u8>, Failure> {
    let content = Mutex::new(Vec::new());
    if entry.is_file() {
        repository.read(&[entry], &|_, blob| {
            *content.lock().unwrap_or_else(PoisonError::into_inner) = blob.bytes.to_vec();
        })?;
    }
    Ok(content.into_inner().unwrap_or_else(PoisonError::into_inner))
}
