//! The largest inputs that downwind takes. Each is far above real use, so that what is past it is
//! most likely the wrong file, and is refused before it can use up the memory.

use std::io::{self, BufRead, Read};

const MIB: u64 = 1 << 20;

/// `downwind.toml`, or a list of paths.
pub const CONFIG: Limit = Limit { most: 16 * MIB, measure: Measure::Bytes };
/// A plan, a shard's result, or a file of `bazel-diff`.
pub const DOCUMENT: Limit = Limit { most: 1024 * MIB, measure: Measure::Bytes };
/// One message of Bazel's logs or answers, or one record of an export.
pub const MESSAGE: Limit = Limit { most: 256 * MIB, measure: Measure::Bytes };
/// A source, script, manifest, lockfile or config file of a Cargo workspace.
pub const SOURCE: Limit = Limit { most: 16 * MIB, measure: Measure::Bytes };
/// The same files, by what makes them costly to scan.
pub const PUNCTUATION: Limit =
    Limit { most: 2_000_000, measure: Measure::Things("punctuation marks") };
/// One of those files in a revision that is not on disk, which is read whole before it is judged.
pub const STORED_SOURCE: Limit = Limit { most: 64 * MIB, measure: Measure::Bytes };
/// The members of a Cargo workspace.
pub const CRATES: Limit = Limit { most: 100_000, measure: Measure::Things("crates") };
/// One answer of Bazel. A source file is a target, and a rule is one in each configuration.
pub const TARGETS: Limit = Limit { most: 10_000_000, measure: Measure::Things("targets") };

/// The largest size of one kind of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The largest size that is taken.
    pub most: u64,
    measure: Measure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Measure {
    Bytes,
    Things(&'static str),
}

/// An input that is past its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("over downwind's limit of {0}")]
pub struct Excess(Limit);

impl Limit {
    /// Refuses a size that is past it.
    pub fn admit(self, size: u64) -> Result<(), Excess> {
        if size <= self.most { Ok(()) } else { Err(Excess(self)) }
    }

    /// The lines of `input`, without their `\n`. One that is past the limit is an error.
    pub fn lines(self, mut input: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
        let mut next = move || {
            let mut line = Vec::new();
            if input.by_ref().take(self.most + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            line.pop_if(|last| *last == b'\n');
            let too_long =
                |excess| io::Error::new(io::ErrorKind::InvalidData, format!("a line is {excess}"));
            self.admit(line.len() as u64).map(|()| Some(line)).map_err(too_long)
        };
        std::iter::from_fn(move || next().transpose())
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.measure {
            Measure::Bytes => write!(f, "{} MiB", self.most / MIB),
            Measure::Things(name) => write!(f, "{} {name}", self.most),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_may_reach_the_limit_and_an_endless_one_is_refused() {
        let limit = Limit { most: 3, ..MESSAGE };
        let lines = limit.lines(&b"abc\n\nabc"[..]).collect::<Result<Vec<_>, _>>().unwrap();
        assert_eq!(lines, [&b"abc"[..], b"", b"abc"]);
        let error = limit.lines(io::BufReader::new(io::repeat(0))).next().unwrap().unwrap_err();
        assert!(error.to_string().contains("over downwind's limit"), "{error}");
    }
}
