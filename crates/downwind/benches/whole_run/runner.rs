//! One tool's own checkout, in the state in which a CI runner would find it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use clap::ValueEnum;
use downwind_testkit::Run;

use crate::cost::{self, Cost};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Setting {
    /// The checkout and its target folder stay
    Kept,
    /// The target folder comes from a cache, every source has a new time, and builds are not incremental
    Hosted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Cargo,
    Downwind,
}

pub struct Runner {
    pub setting: Setting,
    pub tool: Tool,
    /// Holds the checkout, the store, and the user's cache folder.
    home: PathBuf,
}

impl Runner {
    pub fn new(
        original: &Path,
        scratch: &Path,
        setting: Setting,
        tool: Tool,
        commit: &str,
    ) -> Self {
        let runner = Self { setting, tool, home: scratch.join(format!("{setting:?}-{tool:?}")) };
        fs::create_dir_all(runner.checkout()).unwrap();
        // Both tools then run the same harness.
        fs::write(runner.home.join("downwind.toml"), "[cargo]\nrunner = 'cargo'\n").unwrap();
        runner.git(&["clone", "--shared", "--no-checkout", original.to_str().unwrap(), "."]);
        runner.git(&["checkout", "--detach", commit]);
        runner
    }

    /// Brings it to where a run of its commit would have left it. `seed` is a target folder with only
    /// third-party crates in it, which the first runner makes for all.
    pub fn warm_up(&self, seed: &mut Option<PathBuf>) {
        let target = self.checkout().join("target");
        let copy = |from: &Path, to: &Path| {
            Run::of(Command::new("cp").arg("-a").args([from, to])).assert_success();
        };
        let build = || {
            Run::of(self.command("cargo").args(["test", "--workspace", "--no-run"]))
                .assert_success();
        };
        match seed {
            Some(seed) => copy(seed, &target),
            None => {
                build();
                Run::of(self.command("cargo").args(["clean", "--workspace"])).assert_success();
                copy(&target, seed.insert(self.home.join("seed")));
            }
        }
        match (self.tool, self.setting) {
            (Tool::Downwind, _) => drop(Run::of(self.downwind().args(["test", "--all"]))),
            (Tool::Cargo, Setting::Kept) => build(),
            // Cargo builds the whole workspace again in any case.
            (Tool::Cargo, Setting::Hosted) => {}
        }
    }

    /// Tests a commit, and gives whether it has passed.
    pub fn test(&self, parent: &str, commit: &str) -> (Cost, bool) {
        if (self.setting, self.tool) == (Setting::Hosted, Tool::Downwind) {
            Run::of(self.downwind().arg("trim")).assert_success();
            let _ = fs::remove_dir_all(self.home.join("cache"));
        }
        self.git(&["checkout", "--force", "--detach", commit]);
        if self.setting == Setting::Hosted {
            self.renew_sources();
        }
        let mut command = match self.tool {
            Tool::Cargo => self.command("cargo"),
            Tool::Downwind => self.downwind(),
        };
        match self.tool {
            Tool::Cargo => command.args(["test", "--workspace", "--no-fail-fast"]),
            Tool::Downwind => command.args(["test", "--base", parent]),
        };
        cost::measure(&mut command, self.tool == Tool::Downwind)
    }

    fn renew_sources(&self) {
        let now = SystemTime::now();
        for path in self.git(&["ls-files", "-z"]).split_terminator('\0') {
            // A link may lead nowhere.
            if let Ok(file) = File::open(self.checkout().join(path)) {
                file.set_modified(now).unwrap();
            }
        }
        self.git(&["update-index", "-q", "--refresh"]);
    }

    fn checkout(&self) -> PathBuf {
        self.home.join("checkout")
    }

    fn downwind(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_downwind"));
        command.arg("--config").arg(self.home.join("downwind.toml"));
        command.arg("--store").arg(self.home.join("store"));
        command
    }

    fn git(&self, args: &[&str]) -> String {
        Run::of(self.command("git").args(args)).assert_success().stdout.clone()
    }

    /// It keeps the user's environment, for their toolchain and downloads.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.checkout()).env("XDG_CACHE_HOME", self.home.join("cache"));
        command.env("CARGO_TERM_VERBOSE", "true").env("CARGO_TERM_COLOR", "never");
        command.env_remove("CARGO_TARGET_DIR");
        if self.setting == Setting::Hosted {
            command.env("CARGO_INCREMENTAL", "0");
        }
        command
    }
}
