//! `downwind init`.

use std::fs;
use std::path::Path;

use downwind_ci::{InitOptions, init_files};
use downwind_engine::config::{CONFIG_FILE, with_trust_of};
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_engine::text_file::write_whole;
use downwind_git::Git;
use downwind_store::Address;

use crate::args::{Global, InitArgs};
use crate::backends::config_keys;
use crate::exit::Exit;
use crate::output::say;
use crate::setup::backend_for;

const STORES: &str = "add `--store s3://BUCKET/PREFIX` or `--store clickhouse+https://HOST:PORT/DATABASE`, or an absolute path if one machine runs every job";
const SHARING: &str = "add `--share true` to let the default branch and pull requests rely on each other's passes, which saves the run after a merge and trusts all who can push a branch; or `--share false`";

pub(crate) fn init(global: &Global, args: &InitArgs) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let git = Git::open(&here)?;
    let (store, share) = match (lasting_store(global, &here), args.share) {
        (Ok(store), Some(share)) => (store, share),
        (Ok(_), None) => return Err(Failure::usage("choose whose passes count", SHARING)),
        (Err(failure), Some(_)) => return Err(failure),
        (Err(failure), None) => {
            return Err(Failure {
                fix: format!("{}\n hint: also {SHARING}", failure.fix),
                ..failure
            });
        }
    };
    let options = InitOptions {
        store,
        share,
        default_branch: args.branch.clone().or_else(|| git.default_branch()).ok_or_else(|| {
            Failure::usage("the default branch is not known", "name it with `--branch NAME`")
        })?,
        build_system: backend_for(global, &global.request(&[], &[])?)?.name(),
        install: args.install.clone().unwrap_or_else(|| "downwind --version".to_owned()),
    };
    let top = args.out.as_ref().map_or_else(|| git.root().to_owned(), |folder| here.join(folder));
    let mut files = init_files(args.ci.into(), &options);
    // Nothing is written until all of it can be.
    for (name, text) in &mut files {
        let path = top.join(&*name);
        if path.symlink_metadata().is_err() {
            continue;
        } else if name == CONFIG_FILE {
            *text = with_trust_of(&path, text, &config_keys(global.backends))?;
        } else if !args.force && fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            return Err(Failure::usage(
                format!("{name} exists"),
                "add `--out DIR` and merge the two, or `--force` to replace it",
            ));
        }
    }
    for (name, text) in &files {
        write_whole(&top.join(name), text)?;
        say(format_args!("Wrote {}", args.out.clone().unwrap_or_default().join(name).display()));
    }
    say(format_args!("The pipeline runs for pushes to {}", options.default_branch));
    if args.install.is_none() {
        say(
            "note: the jobs expect downwind on the runners' PATH; `--install CMD` has them install it",
        );
    }
    say(
        "The top of the pipeline names the check to require, and the settings to make. Everything runs until you remove `shadow` from downwind.toml",
    );
    Ok(Exit::Done)
}

/// The address to write into the pipeline.
fn lasting_store(global: &Global, here: &Path) -> Result<String, Failure> {
    let text = global.store.as_ref().filter(|text| !text.is_empty());
    let text =
        text.ok_or_else(|| Failure::usage("choose a store that outlives a CI job", STORES))?;
    match Address::new(text, here) {
        Address::File(path) if path.starts_with(here) || !Path::new(text).is_absolute() => {
            Err(Failure::usage("a file in the checkout does not outlive a CI job", STORES))
        }
        Address::Unusable(_, failure) => Err(failure),
        address if downwind_os::redact(&text.to_string_lossy()) == text.to_string_lossy() => {
            Ok(address.to_string())
        }
        _ => Err(Failure::usage(
            "the store's address holds credentials, and would be committed",
            "leave them out; the pipeline takes them from the CI system's secrets",
        )),
    }
}
