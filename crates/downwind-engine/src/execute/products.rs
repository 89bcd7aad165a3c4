//! The programs that a command finds in the build's output. A full run would have built them for
//! the tests, and those may be skipped or on another shard.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use downwind_core::step::Step;
use downwind_schema::ids::TargetId;
use downwind_schema::reads::PathState;
use downwind_schema::steps::InputKind;
use downwind_trace::{Seen, Trace};
use foldhash::HashSet;

use crate::watch::Watcher;

/// Where a command has looked for products, each with the name that it has looked for. Those are
/// left out that it has had the build tool see to.
pub(super) fn looked_for<'t>(watcher: &Watcher<'_>, trace: &'t Trace) -> Vec<(&'t Path, &'t Path)> {
    let tools = watcher.tools();
    let is_tools = |path: &PathBuf| {
        let mut folders = tools.product_folders.iter();
        let inside = folders.find_map(|folder| path.strip_prefix(folder).ok());
        inside.zip(tools.freshness_folder).is_some_and(|(inside, name)| inside.starts_with(name))
    };
    let checked = trace.seen.keys().chain(&trace.written).filter(|path| is_tools(path));
    let checked: HashSet<&OsStr> = checked.filter_map(|path| path.file_name()).collect();
    // The tool itself looks at much else in its folders.
    let is_left_to_others = |name: &Path| {
        let is_product = watcher.products().is_some_and(|products| products.has(name));
        is_product
            && tools.freshness_file.is_some_and(|file| !checked.contains(OsStr::new(&file(name))))
    };
    // The toolchain's programs look for the whole folder of outputs, and mean no product by that.
    let is_toolchains = |(path, seen): (&PathBuf, &Seen)| {
        matches!(seen, Seen::File { .. })
            && tools.toolchain.iter().any(|folder| path.starts_with(folder))
    };
    let may_mean_products = !trace.seen.iter().any(is_toolchains);
    let name = |path: &'t PathBuf, seen: Seen| {
        let inside = tools.product_folders.iter().filter_map(|folder| match seen {
            Seen::Whole(PathState::Folder) => None,
            // What it has looked for below a folder that is not there is not known.
            Seen::Whole(PathState::Absent) if folder.starts_with(path) => {
                may_mean_products.then_some(Path::new(""))
            }
            _ => path.strip_prefix(folder).ok(),
        });
        inside.min_by_key(|name| name.as_os_str().len())
    };
    let of_others = trace.seen.iter().filter(|(path, _)| !trace.written.contains(*path));
    let all = of_others.filter_map(|(path, seen)| Some((&**path, name(path, *seen)?)));
    all.filter(|(_, name)| checked.is_empty() || is_left_to_others(name)).collect()
}

/// The targets whose products a step is known to use.
pub(super) fn makers(watcher: &Watcher<'_>, step: &Step) -> BTreeSet<TargetId> {
    let mut makers = BTreeSet::new();
    for (input, _) in step.inputs() {
        if let Some(InputKind::Products(name)) = input.kind()
            && let Some(products) = watcher.products()
        {
            makers.extend(products.makers(downwind_os::path_of_bytes(&name)).cloned());
        }
    }
    makers
}
