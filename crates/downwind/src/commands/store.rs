//! `downwind store`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use downwind_core::NamePatterns;
use downwind_engine::{Failure, Stats, Store, scratch_failure};
use downwind_git::Git;
use downwind_report::counted;
use downwind_store::Address;
use jiff::Timestamp;

use crate::bazel_project::{BazelProject, is_bazel};
use crate::cargo_project;
use crate::cli::{Format, Global, SelectionArgs, StoreCommand};
use crate::clock::clock;
use crate::exit::Exit;
use crate::output::{Stdout, print, print_json, say};
use crate::progress::Wait;
use crate::render::json;
use crate::setup::{Setup, named_store, starting_folder};
use crate::text_file;

pub(crate) fn store(global: &Global, command: &StoreCommand) -> Result<Exit, Failure> {
    let here = starting_folder(global)?;
    let (address, setup) = address_and_setup(global)?;
    let stand_in = match (absence(global, &here, &address), command) {
        (None, _) | (_, StoreCommand::Import { .. }) => None,
        // The green that was to go would stand.
        (Some(failure), StoreCommand::Forget { .. }) => return Err(failure),
        (Some(failure), _) => {
            say(format_args!("warning: {}; {}", failure.cause, failure.fix));
            Some(downwind_process::ScratchFolder::new().map_err(scratch_failure)?)
        }
    };
    let empty = stand_in.as_ref().map(|folder| Address::File(folder.path().join("store")));
    let store = &mut *empty.as_ref().unwrap_or(&address).open()?;
    match command {
        StoreCommand::Stats { format: Format::Json } => {
            print_json(&json::versioned(store.stats()?))?
        }
        StoreCommand::Stats { format: Format::Text } => {
            let Stats { greens, reds, flaky, runs, checks, bytes } = store.stats()?;
            print(&format!(
                "store   {address}\ngreens  {greens}\nreds    {reds}\nflaky   {flaky}\nruns    {runs}\nchecks  {checks}\nbytes   {bytes}\n"
            ))?;
        }
        StoreCommand::Prune { keep } => {
            let (now, _wait) = (clock()?(), Wait::new("Pruning"));
            let before = |age| now.checked_sub(age).unwrap_or(Timestamp::MIN);
            // Without config, nothing says which greens have expired.
            let ttl = setup.map_or(*keep, |(_, setup)| setup.config.options.trust.ttl);
            let removed = store.prune(before(ttl), before(*keep))?;
            say(format_args!("Removed {}", counted(removed, "record")));
        }
        StoreCommand::Forget { patterns, all } => {
            let names = NamePatterns::new(patterns).map_err(|error| {
                Failure::usage(error.to_string(), "`*` matches any part of a name")
            })?;
            let removed = store.forget(&|target| *all || names.matches(target))?;
            say(format_args!("Removed {}", counted(removed, "green")));
        }
        StoreCommand::Export { file } => {
            refuse_own_file(&address, &here.join(file))?;
            say(format_args!("Exported {}", counted(export(store, &here, file)?, "record")))
        }
        StoreCommand::Import { file } => {
            say(format_args!("Imported {}", counted(import(store, &here, file)?, "record")))
        }
    }
    Ok(Exit::Done)
}

/// The repository and the config of the workspace, if the command was started in one.
type Surroundings = Result<(Option<Git>, Setup), Failure>;

/// A named store can be used from anywhere.
pub(super) fn address_and_setup(global: &Global) -> Result<(Address, Surroundings), Failure> {
    let setup = match is_bazel(global, None)? {
        true => BazelProject::open(global).map(|it| (it.git, it.setup)),
        false => cargo_project::open(global, &SelectionArgs::default())
            .map(|it| (Some(it.git), it.setup)),
    };
    let named = named_store(global, &starting_folder(global)?);
    let address =
        named.map_or_else(|| setup.as_ref().map_err(Failure::clone)?.1.address.clone(), Ok)?;
    Ok((address, setup))
}

/// The error for a store that the user named, if its file is not there.
pub(super) fn absence(global: &Global, here: &Path, address: &Address) -> Option<Failure> {
    let Address::File(path) = address else { return None };
    let cause = format!("there is no store at {}", path.display());
    (!path.exists() && named_store(global, here).is_some())
        .then(|| Failure::usage(cause, "check `--store`"))
}

fn refuse_own_file(address: &Address, file: &Path) -> Result<(), Failure> {
    match (address, file.canonicalize()) {
        (Address::File(store), Ok(file)) if store.canonicalize().is_ok_and(|it| it == file) => {
            Err(Failure::usage(
                format!("{} is the store itself", file.display()),
                "export to another file",
            ))
        }
        _ => Ok(()),
    }
}

fn export(store: &mut dyn Store, here: &Path, file: &Path) -> Result<u64, Failure> {
    if file == Path::new("-") {
        return downwind_store::export(store, &mut BufWriter::new(Stdout), "standard output");
    }
    let _wait = Wait::new("Exporting");
    text_file::write_with(&here.join(file), |draft| {
        downwind_store::export(store, &mut BufWriter::new(draft), &file.to_string_lossy())
    })
}

fn import(store: &mut dyn Store, here: &Path, file: &Path) -> Result<u64, Failure> {
    let _wait = Wait::new("Importing");
    if file == Path::new("-") {
        return downwind_store::import(store, &mut io::stdin().lock(), "standard input");
    }
    let input = File::open(here.join(file)).map_err(|error| unusable(file, &error))?;
    downwind_store::import(store, &mut &input, &file.to_string_lossy())
}

fn unusable(file: &Path, error: &io::Error) -> Failure {
    Failure::usage(
        format!("cannot use {}: {error}", file.display()),
        "check the path and its permissions",
    )
}
