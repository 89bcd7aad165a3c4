//! Splits the processor time of a run by what Cargo says that it is doing. Nothing stands in for
//! rustc or for the tests, so the measurement does not change the run.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

/// Linux gives the times of processes in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Compiling,
    Tests,
    Doctests,
    /// downwind's own process, its watch included, and the questions that it puts to git and Cargo.
    Downwind,
    /// Cargo has nothing like them, so they are in no total.
    Gates,
}

#[derive(Default)]
pub struct Cost {
    seconds: BTreeMap<Phase, f64>,
    pub wall: Duration,
    pub rustc_calls: usize,
}

/// The processor time so far.
#[derive(Clone, Copy, Default)]
struct Sample {
    /// Of a process and all its descendants.
    all: f64,
    /// Of that process alone.
    own: f64,
}

impl Cost {
    pub fn seconds_in(&self, phase: Phase) -> f64 {
        self.seconds.get(&phase).copied().unwrap_or_default()
    }

    pub fn processor_seconds(&self) -> f64 {
        self.seconds.values().sum::<f64>() - self.seconds_in(Phase::Gates)
    }

    pub fn add(&mut self, other: &Self) {
        for (&phase, seconds) in &other.seconds {
            *self.seconds.entry(phase).or_default() += seconds;
        }
        self.wall += other.wall;
        self.rustc_calls += other.rustc_calls;
    }

    fn add_phase(&mut self, phase: Phase, [start, end]: [Sample; 2], is_downwind: bool) {
        let own = if is_downwind && phase != Phase::Gates { end.own - start.own } else { 0.0 };
        *self.seconds.entry(phase).or_default() += end.all - start.all - own;
        *self.seconds.entry(Phase::Downwind).or_default() += own;
    }
}

/// Runs a command, and gives whether it has succeeded.
pub fn measure(command: &mut Command, is_downwind: bool) -> (Cost, bool) {
    let between = if is_downwind { Phase::Downwind } else { Phase::Compiling };
    let start = Instant::now();
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut cost = Cost::default();
    let mut phase = between;
    let mut last = Sample::default();
    for line in BufReader::new(child.stderr.take().unwrap()).split(b'\n') {
        let line = String::from_utf8_lossy(&line.unwrap()).trim_start().to_owned();
        if phase == Phase::Gates {
            continue;
        }
        cost.rustc_calls += usize::from(is_call_of_rustc(&line));
        if let Some(next) = phase_after(&line, between).filter(|next| *next != phase) {
            let now = sample(child.id());
            cost.add_phase(phase, [last, now], is_downwind);
            cost.wall = start.elapsed();
            phase = next;
            last = now;
        }
    }

    let own = sample(child.id()).own;
    let usage = child.wait4().unwrap();
    let all = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
    cost.add_phase(phase, [last, Sample { all, own }], is_downwind);
    if phase != Phase::Gates {
        cost.wall = start.elapsed();
    }
    (cost, usage.status.success())
}

fn is_call_of_rustc(line: &str) -> bool {
    line.starts_with("Running `") && line.contains(" --crate-name ") && line.contains(" --emit=")
}

/// The phase that a line of standard error begins, if it begins one.
fn phase_after(line: &str, between: Phase) -> Option<Phase> {
    let (word, rest) = line.split_once(' ')?;
    match word {
        "Compiling" if rest.starts_with("the binary ") => Some(Phase::Gates),
        "Compiling" => Some(Phase::Compiling),
        "Finished" => Some(between),
        "Running" if rest.contains(" --crate-name ") || rest.contains("/build-script-") => None,
        "Running" if rest.starts_with('`') => Some(Phase::Tests),
        "Doc-tests" => Some(Phase::Doctests),
        _ => None,
    }
}

fn sample(process: u32) -> Sample {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    // After the name come eleven other fields, two times of its own, and two of children that have ended.
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
    let seconds: Vec<f64> =
        fields.map(|ticks| ticks.parse::<f64>().unwrap() / TICKS_PER_SECOND).collect();
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    let of_children: f64 =
        children.split_whitespace().map(|child| sample(child.parse().unwrap()).all).sum();
    Sample { all: seconds.iter().sum::<f64>() + of_children, own: seconds.iter().take(2).sum() }
}
