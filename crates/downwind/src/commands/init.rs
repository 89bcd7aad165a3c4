//! `downwind init`.

use downwind_ci::System;
use downwind_engine::workspaces::Project;
use std::fs;
use std::path::Path;

use downwind_ci::{InitOptions, init_files};
use downwind_engine::config::{CONFIG_FILE, merged_with};
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_engine::text_file::write_whole;
use downwind_git::Git;
use downwind_store::Address;

use crate::args::{Global, InitArgs};
use crate::backends::config_keys;
use crate::exit::Exit;
use crate::output::say;
use crate::setup::finder;

const STORES: &str = "add `--store s3://BUCKET/PREFIX` or `--store clickhouse+https://HOST:PORT/DATABASE`, or an absolute path if one machine runs every job";
const SHARING: &str = "add `--share true` to let the default branch and pull requests rely on each other's passes, which saves the run after a merge and trusts all who can push a branch; or `--share false`";

pub(crate) fn init(global: &Global, args: &InitArgs) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let git = Git::open(&here)?;
    let system = System::from(args.ci);
    if args.action.is_some() && system != System::GitHub {
        return Err(Failure::usage("`--action` is for GitHub", "use `--install CMD`"));
    }
    let (store, share) = match (lasting_store(global, &here, system), args.share) {
        (Ok(Some(_)), None) => return Err(Failure::usage("choose whose passes count", SHARING)),
        (Ok(store), share) => (store, share.unwrap_or(false)),
        (Err(failure), Some(_)) => return Err(failure),
        (Err(failure), None) => {
            return Err(Failure {
                fix: format!("{}\n hint: also {SHARING}", failure.fix),
                ..failure
            });
        }
    };
    let default_branch = args.branch.clone().or_else(|| git.default_branch()).ok_or_else(|| {
        Failure::usage("the default branch is not known", "name it with `--branch NAME`")
    })?;
    let options = InitOptions {
        store,
        share,
        default_branch,
        install: args.install.clone(),
        action: args.action.clone(),
        project: Project::survey(&finder(global, None, Ok(&git)), global.request(&[], &[])?)?,
    };
    let top = args.out.as_ref().map_or_else(|| git.root().to_owned(), |folder| here.join(folder));
    let mut files = init_files(system, &options)?;
    // Nothing is written until all of it can be.
    for (name, text) in &mut files {
        let path = top.join(&*name);
        if path.symlink_metadata().is_err() {
            continue;
        } else if path.ends_with(CONFIG_FILE) {
            *text = merged_with(&path, text, &config_keys(global.backends))?;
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
    describe(&options);
    Ok(Exit::Done)
}

fn describe(options: &InitOptions) {
    let workspaces = options.project.workspaces.iter().map(|workspace| {
        let folder =
            if workspace.folder.is_root() { ".".into() } else { workspace.folder.to_text() };
        format!("{folder} ({})", workspace.build_system)
    });
    say(format_args!("It covers {}", workspaces.collect::<Vec<_>>().join(", ")));
    say(format_args!("The pipeline runs for pushes to {}", options.default_branch));
    if options.store.is_none() {
        say(
            "Passes are kept in the Actions cache, where no pull request can write what that branch reads",
        );
    }
    if options.store.is_none() && options.share {
        say("note: so a merge runs its tests again; `--share true` saves that only with `--store`");
    }
    if options.install.is_none() && options.action.is_none() {
        say(
            "note: the jobs expect downwind on the runners' PATH; `--install CMD` has them install it",
        );
    }
    say(
        "The top of the pipeline names the check to require, and the settings to make. Everything runs until you remove `shadow` from downwind.toml",
    );
}

/// The address to write into the pipeline. `None` stands for the CI system's own cache.
fn lasting_store(global: &Global, here: &Path, system: System) -> Result<Option<String>, Failure> {
    let Some(text) = global.store.as_ref().filter(|text| !text.is_empty()) else {
        let Some(flaw) = system.flaw_of_cache() else { return Ok(None) };
        return Err(Failure::usage(
            format!("choose a store that outlives a CI job, since {flaw}"),
            STORES,
        ));
    };
    match Address::new(text, here) {
        Address::File(path) if path.starts_with(here) || !Path::new(text).is_absolute() => {
            Err(Failure::usage("a file in the checkout does not outlive a CI job", STORES))
        }
        Address::Unusable(_, failure) => Err(failure),
        address if downwind_os::redact(&text.to_string_lossy()) == text.to_string_lossy() => {
            Ok(Some(address.to_string()))
        }
        _ => Err(Failure::usage(
            "the store's address holds credentials, and would be committed",
            "leave them out; the pipeline takes them from the CI system's secrets",
        )),
    }
}
