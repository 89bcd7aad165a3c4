//! The signs of a run: the inputs by which another would notice what it does.

use std::collections::BTreeMap;

use downwind_core::step::Step;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, InputKind, Look, Place};

use crate::watch::{PORT, has_random_name, shape};

/// Each sign with the name of its file or port. `is_missing` says whether a file that the step leaves is
/// absent without it.
pub(super) fn signs(
    step: &Step,
    is_missing: impl Fn(Place, &RepoPath) -> bool,
) -> BTreeMap<Input, Vec<u8>> {
    let mut signs = BTreeMap::new();
    for (place, path) in step.left_files() {
        let of_file = signs_of_file(place, &path, is_missing(place, &path));
        signs.extend(of_file.into_iter().map(|sign| (sign, path.as_bytes().to_vec())));
    }
    for input in step.shared.states().keys().filter(|it| it.is_claim() || it.is_offered_library()) {
        match input.kind() {
            Some(InputKind::Claim(name)) => {
                // A server may outlive its test, and then answers any other that tries its port.
                if let Some(number) = name.strip_prefix(PORT.as_bytes()) {
                    signs.insert(InputKind::Port(number.to_vec()).into(), name.clone());
                }
                signs.insert(input.clone(), name);
            }
            Some(InputKind::OfferedLibrary(name)) => drop(signs.insert(search_for(&name), name)),
            _ => {}
        }
    }
    signs
}

/// The inputs that a build has in the checkout are what its scripts and macros leave there.
pub(super) fn signs_of_build(step: &Step) -> BTreeMap<Input, Vec<u8>> {
    let mut signs = BTreeMap::new();
    for input in step.own.states().keys() {
        if let Some(InputKind::Path(place, _, name)) = input.kind() {
            signs.extend(
                Input::showing(place, &RepoPath::new(&name)).map(|sign| (sign, name.clone())),
            );
        }
    }
    signs
}

/// A file or a port at which the tests of these runs of one suite may meet each other.
pub(super) fn inner_meeting_place(runs: &[&Step]) -> Option<Vec<u8>> {
    let mut signs = runs.iter().flat_map(|run| signs(run, |_, _| true));
    let (_, name) = signs.find(|(sign, name)| {
        let is_chosen = !has_random_name(downwind_os::path_of_bytes(name));
        runs.iter().any(|run| run.state_of(sign).is_some()) && (is_chosen || !sign.is_claim())
    })?;
    Some(name)
}

/// Whether a step would notice a file that is there when it starts.
pub(crate) fn minds(step: &Step, place: Place, path: &RepoPath) -> bool {
    signs_of_file(place, path, true).iter().any(|sign| step.state_of(sign).is_some())
}

/// The input of a step that has searched the machine for a library. A linker tries the shared one first.
fn search_for(library: &[u8]) -> Input {
    let name = library
        .strip_suffix(b".a")
        .map_or_else(|| library.to_vec(), |stem| [stem, b".so"].concat());
    InputKind::Library(name).into()
}

/// Of a file that is there in any case, only the content can differ.
fn signs_of_file(place: Place, path: &RepoPath, is_missing: bool) -> Vec<Input> {
    let mut signs = if is_missing {
        Input::showing(place, path).to_vec()
    } else {
        vec![Input::path(place, Look::Content, path.as_bytes())]
    };
    for around in downwind_os::path_of_bytes(path.as_bytes()).ancestors() {
        let name = around.as_os_str().as_encoded_bytes();
        signs
            .extend([InputKind::Claim, InputKind::Provided].map(|kind| kind(name.to_vec()).into()));
        signs.extend(shape(name).map(|shape| InputKind::Provided(shape).into()));
    }
    signs
}
