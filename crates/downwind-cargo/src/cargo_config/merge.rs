//! Hands layers to cargo-config2, which reads only the files that it finds by itself.
//!
//! So they are merged into one such file in a scratch folder, with every path made absolute.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use cargo_config2::{Config, ResolveOptions, Walk};
use downwind_os::ScratchFolder;
use toml::{Table, Value};

use super::layers::{Layers, variable_name};
use crate::error::{Error, config_error};

/// The tables that bear on a build. Others, which may hold tokens, are not copied.
const TABLES: &[&str] = &["build", "env", "source", "target"];

/// The config that results from these layers.
pub(crate) fn resolve(layers: &Layers) -> Result<Config, Error> {
    if !layers.all.iter().any(|layer| layer.is_included || layer.is_argument) {
        let options = ResolveOptions::default().env(layers.variables.clone());
        return Config::load_with_options(&layers.folder, options).map_err(config_error);
    }
    let mut variables = anchored_variables(layers)?;
    let mut merged = Table::new();
    for layer in &layers.all {
        let mut table = layer.table.clone();
        table.retain(|key, _| TABLES.contains(&key));
        anchor_paths(&mut table, &layer.root);
        if layer.is_argument {
            remove_outranked(&mut variables, &table, "");
        }
        merge(&mut merged, table);
    }

    let scratch = ScratchFolder::new()?;
    let discovered = layers.discovered_files();
    let mut above = Walk::with_cargo_home(scratch.path(), None);
    if let Some(stray) = above.find(|file| !discovered.contains(file)) {
        let cause = format!("{} would be taken for this workspace's config", stray.display());
        return Err(Error::Usage(cause, "remove that file, or set TMPDIR to a folder elsewhere"));
    }
    let folder = scratch.path().join(".cargo");
    std::fs::create_dir(&folder)?;
    // Only its owner can read a temporary file, and `[env]` may hold secrets.
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(merged.to_string().as_bytes())?;
    file.persist(folder.join("config.toml")).map_err(|error| error.error)?;
    let options = ResolveOptions::default().env(variables).cargo_home(None);
    Config::load_with_options(scratch.path(), options).map_err(config_error)
}

/// As Cargo does it: tables are merged, lists other than commands are joined, and the rest is replaced.
fn merge(lower: &mut Table, higher: Table) {
    for (key, value) in higher {
        match (lower.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => merge(old, new),
            (Some(Value::Array(old)), Value::Array(new)) if key != "runner" => old.extend(new),
            (_, value) => {
                lower.insert(key, value);
            }
        }
    }
}

/// Removes the variables whose keys a `--config` sets. Lists of flags add up instead.
fn remove_outranked(variables: &mut BTreeMap<OsString, OsString>, table: &Table, prefix: &str) {
    for (key, value) in table {
        match value {
            Value::Table(inner) => remove_outranked(variables, inner, &format!("{prefix}{key}.")),
            Value::Array(_) if key.ends_with("flags") => {}
            _ => {
                variables.remove(&variable_name(&format!("{prefix}{key}")));
            }
        }
    }
}

fn anchor_paths(table: &mut Table, root: &Path) {
    for (section, settings) in table.iter_mut() {
        let Some(settings) = settings.as_table_mut() else { continue };
        for (name, value) in settings.iter_mut() {
            match (&**section, &**name, value) {
                ("env", _, Value::Table(entry)) => {
                    if entry.remove("relative") == Some(Value::Boolean(true))
                        && let Some(Value::String(path)) = entry.get_mut("value")
                    {
                        *path = absolute(root, path);
                    }
                }
                ("env", ..) => {}
                (_, name, value) => anchor_setting(name, value, root),
            }
        }
    }
}

fn anchor_setting(key: &str, value: &mut Value, root: &Path) {
    match (key, &mut *value) {
        (_, Value::Table(table)) => {
            for (key, value) in table {
                anchor_setting(key, value, root);
            }
        }
        ("runner", Value::String(line)) => {
            *value = line.split_whitespace().collect::<Vec<_>>().into();
            anchor_setting(key, value, root);
        }
        ("runner", Value::Array(words)) => {
            if let Some(Value::String(program)) = words.first_mut()
                && program.contains('/')
            {
                *program = absolute(root, program);
            }
        }
        ("target", Value::Array(targets)) => {
            for target in targets {
                anchor_setting(key, target, root);
            }
        }
        (_, Value::String(text)) if is_path(key, text) => *text = absolute(root, text),
        _ => {}
    }
}

fn is_path(key: &str, value: &str) -> bool {
    match key {
        "target-dir" | "directory" | "local-registry" => true,
        "build-dir" => !value.starts_with('{'),
        "target" => value.ends_with(".json"),
        // A bare name is looked up on `PATH`.
        "rustc" | "rustdoc" | "rustc-wrapper" | "rustc-workspace-wrapper" | "linker" => {
            value.contains('/')
        }
        _ => false,
    }
}

/// The environment, with the paths in it made absolute.
fn anchored_variables(layers: &Layers) -> Result<BTreeMap<OsString, OsString>, Error> {
    let mut variables = layers.variables.clone();
    for (name, value) in &mut variables {
        let (Some(name), Some(text)) = (name.to_str(), value.to_str()) else { continue };
        let key = match name {
            "CARGO_TARGET_DIR" => "target-dir".to_owned(),
            _ if name.starts_with("CARGO_TARGET_") => {
                name.rsplit('_').next().unwrap_or_default().to_lowercase()
            }
            _ if name.starts_with("CARGO_BUILD_") || name.starts_with("RUST") => {
                name.trim_start_matches("CARGO_BUILD_").to_lowercase().replace('_', "-")
            }
            _ => continue,
        };
        let program = text.split_whitespace().next().unwrap_or_default();
        if key == "runner" && program.contains('/') && Path::new(program).is_relative() {
            if layers.folder.to_string_lossy().contains(char::is_whitespace) {
                let cause = format!("{name} is a relative path in a folder whose name has a space");
                return Err(Error::Usage(cause, "set the runner in Cargo's config instead"));
            }
            *value = absolute(&layers.folder, text.trim_start()).into();
        } else if !text.is_empty() && is_path(&key, text) {
            *value = absolute(&layers.folder, text).into();
        }
    }
    Ok(variables)
}

fn absolute(root: &Path, path: &str) -> String {
    root.join(path).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::args::CargoArgs;

    const PLATFORM: &str = "x86_64-unknown-linux-gnu";
    const RUNNER_VARIABLE: &str = "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER";

    /// The config of a call in `top/work`, whose `CARGO_HOME` is `top/home`.
    fn config(top: &Path, files: &[(&str, &str)], env: &[(&str, &str)], args: &[&str]) -> Config {
        for (path, text) in files {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), text.replace("PLATFORM", PLATFORM)).unwrap();
        }
        let global = args.iter().flat_map(|value| ["--config", value]);
        let global = global.map(|argument| argument.replace("PLATFORM", PLATFORM)).collect();
        let args = CargoArgs { global, ..CargoArgs::default() };
        let mut env: BTreeMap<String, String> =
            env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        env.insert("CARGO_HOME".into(), top.join("home").display().to_string());
        let mut layers = Layers::read(&top.join("work"), &env, &args).unwrap();
        layers.variables.retain(|name, _| env.contains_key(&*name.to_string_lossy()));
        resolve(&layers).unwrap()
    }

    #[test]
    fn included_files_rank_below_their_includer_and_above_outer_files() {
        let top = tempfile::tempdir().unwrap();
        let files = [
            ("home/config.toml", "include = ['more.toml']"),
            ("home/more.toml", "build.rustflags = ['home']\nenv.A = 'home'\nenv.B = 'home'"),
            (".cargo/config.toml", "build.rustflags = ['parent']\ntarget.PLATFORM.runner = ['no']"),
            (
                "work/.cargo/config.toml",
                "include = [{ path = '../ci/deep/a.toml' }, { path = 'absent.toml', optional = true }]\n\
                 build.rustflags = ['own']\nbuild.rustdoc = 'own'",
            ),
            ("work/ci/deep/a.toml", "include = ['b.toml']\nbuild.rustflags = ['a']\nenv.A = 'a'"),
            (
                "work/ci/deep/b.toml",
                "include = ['a.toml']\nbuild = { rustflags = ['b'], rustdoc = 'b', target = 'PLATFORM' }\n\
                 target.PLATFORM.runner = 'bin/run -x'\nsource.v.directory = 'vendor'",
            ),
        ];
        let config = config(top.path(), &files, &[("CARGO_TARGET_DIR", "out")], &[]);
        let flags = config.build.rustflags.clone().unwrap().flags;
        assert_eq!(flags, ["home", "parent", "b", "a", "own"]);
        assert_eq!(config.build.rustdoc, Some("own".into()));
        assert_eq!(config.build.target_dir, Some(top.path().join("work/out")));
        assert_eq!(config.build_target_for_cli([""; 0]).unwrap(), [PLATFORM]);
        assert_eq!([&config.env["A"].value, &config.env["B"].value], ["a", "home"]);
        assert_eq!(config.source["v"].directory, Some(top.path().join("work/ci/vendor")));
        let runner = config.runner(PLATFORM).unwrap().unwrap();
        assert_eq!(runner.path, top.path().join("work/ci/bin/run"));
        assert_eq!(runner.args, ["-x"]);
    }

    #[test]
    fn the_values_of_variables_in_any_layer_are_masked() {
        let top = tempfile::tempdir().unwrap();
        let files = [("home/config.toml", "env.DB = 'okapi-17'\nenv.DSN.value = 'tapir-23'")];
        config(top.path(), &files, &[], &["env.PAT='dingo-31'"]);
        let masked = downwind_os::redact_output("okapi-17 tapir-23 dingo-31");
        assert!(!["okapi", "tapir", "dingo"].iter().any(|word| masked.contains(word)), "{masked}");
    }

    #[test]
    fn arguments_outrank_the_environment_which_outranks_included_files() {
        let top = tempfile::tempdir().unwrap();
        let files = [
            ("work/.cargo/config.toml", "include = ['a.toml']"),
            ("work/.cargo/a.toml", "target.PLATFORM.runner = 'included'"),
            ("work/ci/outer.toml", "include = ['inner.toml']"),
            ("work/ci/inner.toml", "target.PLATFORM.runner = 'inner'"),
        ];
        let runner = |args: &[&str]| {
            let config = config(top.path(), &files, &[(RUNNER_VARIABLE, "bin/run")], args);
            config.runner(PLATFORM).unwrap().unwrap().path
        };
        assert_eq!(runner(&[]), top.path().join("work/bin/run"));
        assert_eq!(runner(&["ci/outer.toml"]), Path::new("inner"));
        assert_eq!(runner(&["include=['ci/outer.toml']"]), Path::new("inner"));
        assert_eq!(runner(&["ci/outer.toml", "target.PLATFORM.runner='last'"]), Path::new("last"));
    }
}
