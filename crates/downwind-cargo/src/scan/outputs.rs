//! Paths into the target folder, which holds programs but no inputs.

use super::facts::{Anchor, Program};
use super::value::{UnknownDepth, Value, WILD};

/// What a path has to do with the target folder.
pub(super) enum Output {
    /// It is not known to lead there. It may end like a program's all the same.
    Elsewhere(Option<Program>),
    /// It leads there, but to no profile's folder.
    Scratch,
    /// It leads into a profile's folder, and maybe to a program.
    Built(Option<Program>),
}

fn is_profile(name: &str) -> bool {
    matches!(name, "debug" | "release" | "profile")
}

impl Output {
    pub(super) fn at(value: &Value) -> Self {
        if !value.near_executable && !value.text.contains("target") {
            // The target folder may come from a function or a variable.
            if matches!(value.anchor, Anchor::Unknown | Anchor::Variable(_))
                && let [.., profile, file] = value.components()[..]
                && is_profile(profile)
                && !file.starts_with(WILD)
            {
                return Self::Elsewhere(Some(Program::Binary(program_name(file))));
            }
            return Self::Elsewhere(None);
        }
        let mut components = value.components();
        let has_platform = |three: &[&str]| three[0] == "target" && is_profile(three[2]);
        if let Some(target) = components.windows(3).position(has_platform) {
            components.remove(target + 1);
        }
        let is_output =
            |pair: &[&str]| pair[0] == "target" && (is_profile(pair[1]) || pair[1] == WILD);
        // `src/target/*` holds sources.
        let is_plausible = |&target: &usize| {
            components[target + 1] != WILD || components[..target].iter().all(|name| *name == "..")
        };
        let below_profile = match components.windows(2).position(is_output).filter(is_plausible) {
            _ if value.near_executable && value.unknown_depth != UnknownDepth::None => {
                &components[..]
            }
            Some(target) => &components[target + 2..],
            None if components == ["target"] && value.near_executable => &[],
            None if value.anchor == Anchor::Workspace && components.first() == Some(&"target") => {
                return Self::Scratch;
            }
            None => return Self::Elsewhere(None),
        };
        let is_build_output = value.anchor == Anchor::Workspace
            && !value.near_executable
            && value.text.contains("/build/");
        Self::Built(match below_profile {
            [file] if is_build_output && !file.contains(['*', '.']) => {
                Some(Program::Binary((*file).into()))
            }
            _ if is_build_output => None,
            [.., "self"] => None,
            ["examples", file, ..] => Some(Program::Example(program_name(file))),
            ["examples"] => Some(Program::Example(WILD.into())),
            [] | ["deps"] => Some(Program::any_binary()),
            [.., file] => Some(Program::Binary(program_name(file))),
        })
    }

    pub(super) fn program(self) -> Option<Program> {
        match self {
            Self::Elsewhere(program) | Self::Built(program) => program,
            Self::Scratch => None,
        }
    }
}

/// A file's name without its ending, and cut short where it is not known.
pub(super) fn program_name(file: &str) -> Box<str> {
    let stem = file.split(['.', ' ']).next().unwrap_or(file);
    stem.find(['*', '{']).map_or(stem.to_owned(), |unknown| format!("{}*", &stem[..unknown])).into()
}
