//! Where Cargo and rustc keep their own files.

use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use downwind_engine::backend::Purpose;
use downwind_engine::repository::Revision;
use downwind_engine::watch::ToolFolders;

use super::needs;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::disk;
use crate::run::call::build_call::profile_folder;
use crate::run::call::nextest_config::{NextestConfig, variable};
use crate::run::target_folder::locking;
use crate::tool;
use crate::unit_call::UnitCall;

/// In Cargo's home: the downloads, which the lockfile names by their hashes, and the books on them.
const IN_HOME: [&str; 6] = [
    ".global-cache",
    ".global-cache-journal",
    ".package-cache",
    ".package-cache-mutate",
    "git",
    "registry",
];
/// In a target folder: what any call of Cargo rewrites, and downwind's own files.
const IN_OUTPUT: [&str; 5] =
    [".rustc_info.json", "CACHEDIR.TAG", "cargo-timings", "debug/incremental", "downwind"];
/// In a sysroot that other software shares, such as `/usr`: the starts of the toolchain's names.
const IN_SHARED_SYSROOT: [(&str, &[&str]); 2] =
    [("bin", &["cargo", "rustc", "rustdoc"]), ("lib", &["librustc_driver-", "libstd-", "rustlib"])];

pub(crate) fn tool_folders(
    cargo: &Cargo<'_>,
    head: &Revision,
    purpose: Purpose<'_>,
) -> Result<ToolFolders, Error> {
    let workspace = Side::load(cargo, head)?.workspace;
    let unit = cargo.settings.call(&workspace, purpose)?;
    let folder = cargo.folder(&workspace);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());

    let folders = locking::folders(cargo, &workspace, &unit)?;
    let mut outputs = vec![real(&folders.target), real(&folders.build)];
    outputs.dedup();
    let default_home = || Some(Path::new(&variable(&unit, "HOME")?).join(".cargo"));
    let home = variable(&unit, "CARGO_HOME").map(|path| folder.join(path)).or_else(default_home);
    let in_home = home.iter().flat_map(|home| IN_HOME.map(|name| real(&real(home).join(name))));
    let in_outputs = outputs.iter().flat_map(|output| IN_OUTPUT.map(|name| output.join(name)));
    let config = tool::config(&folder, &unit.env, &unit.args)?;
    let profile = profile_folder(&unit.args, Some(&NextestConfig::read(&folder, &unit)));
    let mut platforms = config.build_target_for_cli(&unit.args.platforms).unwrap_or_default();
    if platforms.is_empty() {
        platforms.push(String::new());
    }
    let product_folders = platforms.iter().flat_map(|platform| {
        let inside = Path::new(platform).join(profile);
        [real(&folders.target).join(&inside), real(&folders.build).join(inside).join("deps")]
    });
    let scratch_folders = outputs.iter().flat_map(|output| {
        let of_platforms = platforms.iter().map(|platform| output.join(platform).join("tmp"));
        of_platforms.chain([output.join("tmp")])
    });
    let rustc = config.build.rustc.as_deref().unwrap_or(Path::new("rustc"));
    Ok(ToolFolders {
        caches: in_home.chain(in_outputs).collect(),
        scratch_folders: scratch_folders.collect(),
        outputs,
        toolchain: toolchain(&real(&sysroot(rustc, &folder, &unit)?)),
        freshness_folder: Some(".fingerprint"),
        freshness_file: Some(fingerprint_name),
        product_folders: product_folders.collect(),
    })
}

/// `product` is a path from a profile's folder.
fn fingerprint_name(product: &Path) -> String {
    let name = product.file_name().unwrap_or_default().to_string_lossy();
    let library = name.strip_prefix("lib").and_then(|rest| Some(rest.rsplit_once('.')?.0));
    let kind = match library {
        _ if product.starts_with(needs::EXAMPLES_FOLDER) => "example",
        Some(_) => "lib",
        None => "bin",
    };
    format!("{kind}-{}", library.unwrap_or(&name))
}

fn sysroot(rustc: &Path, folder: &Path, unit: &UnitCall<'_>) -> Result<PathBuf, Error> {
    let mut command = Command::new(rustc);
    command.arg("--print=sysroot").current_dir(folder).envs(&unit.env);
    Ok(downwind_os::path_of_bytes(tool::answer(&mut command, "rustc --print=sysroot")?.trim())
        .to_owned())
}

fn toolchain(sysroot: &Path) -> Vec<PathBuf> {
    if sysroot.with_file_name("").ends_with("toolchains") {
        return vec![sysroot.to_owned()];
    }
    let mut paths = Vec::new();
    for (folder, starts) in IN_SHARED_SYSROOT {
        let is_toolchains = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            starts.iter().any(|start| {
                name == start.as_bytes() || start.ends_with('-') && name.starts_with_str(start)
            })
        };
        paths.extend(disk::entries(&sysroot.join(folder)).filter(is_toolchains));
    }
    paths
}
