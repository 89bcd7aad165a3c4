//! `downwind store`.

use crate::clock::parse_moment;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use downwind_core::repo::NamePatterns;
use downwind_engine::failure::Failure;
use downwind_engine::ports::Store;
use downwind_engine::repository::scratch_failure;
use downwind_engine::text_file;
use downwind_report::counted;
use downwind_schema::documents::Versioned;
use downwind_schema::store_stats::Stats;
use downwind_store::Address;
use jiff::Timestamp;

use crate::args::{Format, Global, StoreCommand};
use crate::clock::clock;
use crate::exit::Exit;
use crate::output::{Stdout, print, print_json, say};
use crate::progress::Wait;
use crate::setup::{Setup, named_store};

pub(crate) fn store(global: &Global, command: &StoreCommand) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    // Opening the store would create it.
    if let StoreCommand::Import { file } = command
        && file != Path::new("-")
    {
        here.join(file).metadata().map_err(|error| unusable(file, &error))?;
    }
    let (address, setup) = address_and_setup(global)?;
    let stand_in = match (absence(global, &address), command) {
        (None, _) | (_, StoreCommand::Import { .. }) => None,
        // The green that was to go would stand.
        (Some(failure), StoreCommand::Forget { .. }) => return Err(failure),
        (Some(failure), _) => {
            say(format_args!("warning: {}; {}", failure.cause, failure.fix));
            Some(downwind_os::ScratchFolder::new().map_err(scratch_failure)?)
        }
    };
    let empty = stand_in.as_ref().map(|folder| Address::File(folder.path().join("store")));
    let store = &mut *empty.as_ref().unwrap_or(&address).open()?;
    match command {
        StoreCommand::Stats { format: Format::Json } => {
            print_json(&Versioned::new(store.stats()?))?
        }
        StoreCommand::Stats { format: Format::Text } => {
            let Stats { greens, reds, flaky, runs, checks, bytes } = store.stats()?;
            print(&format!(
                "store   {address}\ngreens  {greens}\nreds    {reds}\nflaky   {flaky}\nruns    {runs}\nchecks  {checks}\nbytes   {bytes}\n"
            ))?;
        }
        StoreCommand::Prune { keep } => {
            let now = clock()?();
            let _wait = Wait::new("Pruning");
            let before = |age| now.checked_sub(age).unwrap_or(Timestamp::MIN);
            // Without config, nothing says which greens have expired.
            let ttl = setup.map_or(*keep, |setup| setup.found.first.config.trust.ttl);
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
        StoreCommand::Export { file, since } => {
            let now = clock()?();
            let since = since.as_deref().map(|text| parse_moment(text, now)).transpose()?;
            refuse_own_file(&address, &here.join(file))?;
            say(format_args!("Exported {}", counted(export(store, since, &here, file)?, "record")))
        }
        StoreCommand::Import { file } => {
            say(format_args!("Imported {}", counted(import(store, &here, file)?, "record")))
        }
    }
    Ok(Exit::Done)
}

/// A named store can be used from anywhere, so there may be no workspace to set up.
pub(super) fn address_and_setup(global: &Global) -> Result<(Address, Option<Setup>), Failure> {
    let setup = Setup::new(global, global.request(&[], &[])?);
    match named_store(global)? {
        Some(address) => Ok((address, setup.ok())),
        None => {
            let setup = setup?;
            Ok((setup.store.address.clone()?, Some(setup)))
        }
    }
}

/// The error for a store that the user named, if its file is not there.
pub(super) fn absence(global: &Global, address: &Address) -> Option<Failure> {
    let is_named = global.store.as_ref().is_some_and(|text| !text.is_empty());
    match address {
        Address::File(path) if is_named && !path.exists() => Some(Failure::usage(
            format!("there is no store at {}", path.display()),
            "check `--store`",
        )),
        _ => None,
    }
}

fn refuse_own_file(address: &Address, file: &Path) -> Result<(), Failure> {
    match (address, file.canonicalize()) {
        (Address::File(store), Ok(file)) if store.canonicalize().is_ok_and(|path| path == file) => {
            Err(Failure::usage(
                format!("{} is the store itself", file.display()),
                "export to another file",
            ))
        }
        _ => Ok(()),
    }
}

fn export(
    store: &mut dyn Store,
    since: Option<Timestamp>,
    here: &Path,
    file: &Path,
) -> Result<u64, Failure> {
    if file == Path::new("-") {
        return downwind_store::export(
            store,
            since,
            &mut BufWriter::new(Stdout),
            "standard output",
        );
    }
    let _wait = Wait::new("Exporting");
    text_file::write_with(&here.join(file), |temporary| {
        downwind_store::export(
            store,
            since,
            &mut BufWriter::new(temporary),
            &file.to_string_lossy(),
        )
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
