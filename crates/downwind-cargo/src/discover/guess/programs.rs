//! The workspace's programs that a source starts, and the packages that it has Cargo build.

use downwind_schema::path::RepoPath;

use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::{Referrer, Source};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Facts, Program, ProgramStart, Word};
use crate::workspace::{MANIFEST, TargetKind};

pub(in crate::discover) fn find(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    source: &Source,
    findings: &mut Findings,
) {
    if source.is_standalone_script() {
        return;
    }
    let declared = inventory.settings.declared(&krate.package.name, krate.package.is_member);
    let declares_programs = declared.is_some_and(|declared| declared.depends_on.is_some());
    for start in source.facts.starts.iter().chain(&started_by_alias(inventory, krate, source)) {
        let role = source.role_at(start.place);
        let program = match &start.program {
            // Shipped code means the installed program.
            Program::Command(_) if krate.is_shipped(role) => continue,
            // So it does where it only takes the folder of its own executable.
            Program::Binary(name) if &**name == "*" && krate.is_shipped(role) => continue,
            // `depends_on` replaces the guess that any program may be started.
            program if declares_programs && program.name() == Some("*") => continue,
            Program::Package(name) | Program::Tests(name)
                if &**name == "*" && krate.is_shipped(role) =>
            {
                Program::any_binary()
            }
            // In a helper, "this package" is whichever one is being tested.
            Program::OwnPackage
                if role == Role::Library && !krate.package.has(TargetKind::Binary) =>
            {
                Program::any_binary()
            }
            Program::OwnPackage => Program::Package(krate.package.name.as_str().into()),
            program => program.clone(),
        };
        let input = Input::Program(program, source.site(start.place));
        findings.add(Method::ProgramStart, krate.node(role), input);
    }
}

/// What Cargo's aliases build, if a source names both one of them and Cargo.
fn started_by_alias(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    source: &Source,
) -> Vec<ProgramStart> {
    let Facts { words, variables, .. } = &*source.facts;
    let names_cargo =
        || words.iter().chain(variables).any(|word| word.text.eq_ignore_ascii_case("cargo"));
    let mut starts = Vec::new();
    for (alias, program) in &inventory.workspace.config.aliases {
        let is_use =
            |word: &&Word| *word.text == **alias && !krate.is_shipped(source.role_at(word.place));
        if let Some(word) = words.iter().find(is_use)
            && names_cargo()
        {
            starts.push(ProgramStart { place: word.place, program: program.clone() });
        }
    }
    starts
}

/// Whether a package whose folder this source names gets built: the source is a fixture's manifest,
/// or code that runs Cargo.
pub(in crate::discover) fn builds_named_packages(source: &Source) -> bool {
    let runs_cargo =
        |start: &ProgramStart| matches!(&start.program, Program::Binary(name) if &**name == "*");
    source.path.file_name() == MANIFEST.as_bytes() || source.facts.starts.iter().any(runs_cargo)
}

/// Finds the library of the package whose folder or manifest is at `path`.
pub(in crate::discover) fn find_package_at(
    inventory: &Inventory<'_>,
    referrer: &Referrer<'_>,
    path: &RepoPath,
    findings: &mut Findings,
) {
    let folder = if path.file_name() == MANIFEST.as_bytes() { path.parent() } else { path.clone() };
    if folder != referrer.krate.folder
        && let Some(built) = inventory.crates.iter().find(|krate| krate.folder == folder)
    {
        let input = Input::Library(built.nodes.library, referrer.site.clone());
        findings.add(Method::BuiltPackage, referrer.node(), input);
    }
}
