//! `downwind bazel-diff`.

use std::fs;
use std::path::{Path, PathBuf};

use downwind_bazel::bazel_diff::{
    Edges, HashFile, HashRequest, Workspace, generate_hashes, impacted_targets,
};
use downwind_core::repo::limits::{self, Limit};
use downwind_engine::failure::Failure;
use downwind_engine::failure::FailureKind;
use downwind_engine::repository::Repository;
use downwind_engine::text_file;
use downwind_git::Git;

use crate::args::bazel_diff::{BazelDiffCommand, GenerateArgs, ImpactedArgs};
use crate::args::{Global, program_path};
use crate::exit;
use crate::exit::Exit;
use crate::output::{print, say};

pub(crate) fn bazel_diff(global: &Global, command: &BazelDiffCommand) -> Result<Exit, Failure> {
    let here = global.starting_folder()?;
    let done = match command {
        BazelDiffCommand::GenerateHashes(args) => generate(global, &here, args),
        BazelDiffCommand::GetImpactedTargets(args) => compare(&here, args),
        BazelDiffCommand::Other(words) => {
            Err(absent_command(words.first().map_or("", String::as_str)))
        }
    };
    match done {
        // That tool exits with 1 whenever Bazel cannot answer, and scripts test for it.
        Err(failure) if failure.kind == FailureKind::Unavailable => {
            exit::report(&failure);
            Ok(Exit::Failed)
        }
        done => done.map(|()| Exit::Done),
    }
}

fn absent_command(name: &str) -> Failure {
    let fix = match name {
        "warmup" | "fingerprint" => {
            "run `downwind affected --base HEAD --store URL` on the default branch instead; it stores the graph, and any runner with that store takes it as its base"
        }
        "serve" => {
            "run `downwind affected --base A --head B --store URL` instead; it needs no service, since graphs are kept in the store"
        }
        _ => "its commands are `generate-hashes` and `get-impacted-targets`",
    };
    Failure::usage(format!("`downwind bazel-diff` has no command `{}`", name.escape_debug()), fix)
}

fn generate(global: &Global, here: &Path, args: &GenerateArgs) -> Result<(), Failure> {
    let folder = here.join(&args.workspace).canonicalize().ok();
    let folder = folder.as_deref().and_then(downwind_bazel::workspace_of).ok_or_else(|| {
        let cause = format!("{} is no Bazel workspace", args.workspace.display());
        Failure::usage(cause, "name the folder of MODULE.bazel with `-w`")
    })?;
    let git = Git::open(folder).ok();
    let program = args.shared.bazel_path.as_deref().or(global.bazel.as_deref());
    let workspace = Workspace {
        folder,
        source: git.as_ref().map(|git| git as &dyn Repository),
        program: program_path(program.unwrap_or(Path::new("bazel")), here),
        startup_options: [global.bazel_startup_flag.clone(), words(&args.shared.startup_options)]
            .concat(),
    };
    let seeds = args.seeds.as_ref().map(|list| read(&here.join(list), limits::CONFIG));
    let seeds = seeds.transpose()?.unwrap_or_default();
    let request = HashRequest {
        flags: words(&args.command_options),
        configuration: args.use_cquery.then(|| words(&args.cquery_options)),
        included: args.cquery_expression.clone(),
        excluded: args.exclude_query.clone(),
        seeds: seeds
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(|line| here.join(line))
            .collect(),
        ignored_attributes: args.ignored_attributes.clone(),
        volatile_tags: args.always_affected_tags.clone(),
        keeps_going: args.keep_going,
    };
    let generated = generate_hashes(&workspace, &request)?;
    if let Some(evidence_lost) = &generated.evidence_lost {
        say(format_args!("warning: every target will count as impacted: {}", evidence_lost.cause));
    }
    if args.shared.edges.is_some() {
        write(here, &args.shared.edges, &json(&generated.edges))?;
    }
    write(
        here,
        &args.output,
        &json(&generated.hashes.entries(&args.shared.types, args.include_target_type)),
    )
}

fn compare(here: &Path, args: &ImpactedArgs) -> Result<(), Failure> {
    let hashes = |path: &PathBuf| {
        let text = read(&here.join(path), limits::DOCUMENT)?;
        let file = HashFile::parse(text.as_bytes()).map_err(|error| damaged(path, &error))?;
        if !file.is_own() {
            let path = path.display();
            say(format_args!(
                "warning: every target is impacted, since this version of downwind did not write {path}"
            ));
        }
        Ok::<_, Failure>(file)
    };
    let start = hashes(&args.start)?;
    let end = hashes(&args.end)?;
    let edges = args.shared.edges.as_ref().map(|path| {
        serde_json::from_str::<Edges>(&read(&here.join(path), limits::DOCUMENT)?)
            .map_err(|error| damaged(path, &error))
    });
    let edges = edges.transpose()?;
    let impacted = impacted_targets(
        &start,
        &end,
        edges.as_ref().unwrap_or(&Edges::new()),
        &args.shared.types,
    )?;
    let text = match edges {
        Some(_) => json(&impacted),
        None => impacted.iter().flat_map(|target| [target.label, "\n"]).collect(),
    };
    write(here, &args.output, &text)
}

fn words(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect()
}

fn json(document: &impl serde::Serialize) -> String {
    serde_json::json!(document).to_string() + "\n"
}

fn read(path: &Path, limit: Limit) -> Result<String, Failure> {
    text_file::read(path, limit).map_err(|error| {
        Failure::usage(format!("cannot read {}: {error}", path.display()), "check the path")
    })
}

fn damaged(path: &Path, error: &serde_json::Error) -> Failure {
    Failure::usage(
        format!("cannot use {}: {error}", path.display()),
        "write it again with `generate-hashes`",
    )
}

fn write(here: &Path, file: &Option<PathBuf>, text: &str) -> Result<(), Failure> {
    let Some(file) = file.as_ref().filter(|file| file.as_os_str() != "-") else {
        return print(text);
    };
    fs::write(here.join(file), text).map_err(|error| {
        Failure::usage(
            format!("cannot write {}: {error}", file.display()),
            "check that its folder exists",
        )
    })
}
