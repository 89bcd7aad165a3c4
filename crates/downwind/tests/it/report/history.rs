//! A small history of every kind of record, and the figures that follow from it by hand.

use serde_json::{Value, json};

pub const MARKUP: &str = "<script>alert(1)</script>\u{1b}[2J\"&";

/// The records of one run, on a day of January 2030. Its commit and tree are made from `files`.
pub struct Run {
    start: Value,
    others: Vec<Value>,
}

impl Run {
    pub fn new(name: &str, day: u8, files: usize) -> Self {
        let origin = json!({"commit": format!("{files:040x}"), "tree": format!("{files:064x}"), "scope": "main"});
        let start = json!({
            "kind": "start", "run": name, "at": format!("2030-01-{day:02}T12:00:00Z"), "origin": origin,
            "outcome": "mapped", "invalidators": [], "shadow": false, "no_cache": false,
        });
        Self { start, others: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        match name {
            "lane" | "link" => self.start["origin"][name] = value.into(),
            _ => self.start[name] = value.into(),
        }
        self
    }

    /// `-` stands for no proof, cause or status. Each suite has one test.
    pub fn check(mut self, target: &str, [proof, cause, status]: [&str; 3], ms: u64) -> Self {
        let some = |text: &str| if text == "-" { None } else { Some(text.to_owned()) };
        let name = if target == "c" { MARKUP } else { "works" };
        let tests = [json!({"name": name, "status": status})];
        let mut check = json!({
            "kind": "check", "run": self.start["run"], "at": self.start["at"], "unit": "default",
            "target": target, "suite": "lib", "proof": some(proof), "cause": some(cause),
            "result": some(status).map(|status| json!({"status": status, "ms": ms, "tests": tests})),
        });
        if proof == "green" {
            check["earlier_run"] = json!("first");
        }
        if proof == "-" && cause == "no-green" {
            check["changed"] = json!("a/lib.rs");
            check["changed_in"] = json!("a");
        }
        self.others.push(check);
        self
    }

    /// Its one unit takes a second less. `built` has the compile time of `a` and of `serde`.
    pub fn end(
        mut self,
        ending: &str,
        seconds: u64,
        built: Option<[u64; 2]>,
        sccache: Value,
    ) -> Self {
        let compiled = built.into_iter().flatten().zip(["a", "serde"]).map(|(ms, name)| {
            json!({"package": name, "version": "1.0.0", "first_party": name == "a", "ms": ms})
        });
        let unit = json!({
            "name": "default", "failed": ending == "failed", "timed_out": false, "blamed": [], "reruns": 0,
            "ms": 1000 * (seconds - 1), "compiled": compiled.collect::<Vec<_>>(), "sccache": sccache,
        });
        let at = self.start["at"].as_str().unwrap().replace(":00Z", &format!(":{seconds:02}Z"));
        self.others.push(json!({
            "kind": "end", "run": self.start["run"], "at": at, "origin": self.start["origin"],
            "ending": ending, "ms": 1000 * seconds, "units": [unit],
        }));
        self
    }

    fn ended(self, ending: &str, seconds: u64) -> Self {
        self.end(ending, seconds, None, Value::Null)
    }
}

pub fn export(runs: impl IntoIterator<Item = Run>) -> String {
    let records = runs.into_iter().flat_map(|run| [run.start].into_iter().chain(run.others));
    [json!({"downwind_export": 1})]
        .into_iter()
        .chain(records)
        .map(|record| format!("{record}\n"))
        .collect::<String>()
}

pub fn known() -> String {
    let shard = |index: u8| json!({"shard": {"plan": "plan", "index": index}});
    export([
        Run::new("first", 1, 1)
            .check("a", ["-", "no-green", "passed"], 1000)
            .check("b", ["-", "no-green", "passed"], 2000)
            .check("c", ["-", "no-green", "passed"], 4000)
            .end("passed", 30, Some([3000, 9000]), json!({"hits": 3, "misses": 1})),
        Run::new("live", 2, 2)
            .check("a", ["-", "no-green", "passed"], 3000)
            .check("b", ["green", "-", "-"], 0)
            .check("c", ["unchanged", "-", "-"], 0)
            .check("new", ["unchanged", "-", "-"], 0)
            .end("passed", 10, Some([1000, 7000]), json!({"hits": 5, "misses": 1})),
        Run::new("missing", 3, 3)
            .with("shadow", true)
            .with("link", "javascript:alert(1)")
            .check("a", ["unchanged", "shadow", "passed"], 2000)
            .check("b", ["green", "shadow", "failed"], 500)
            .ended("failed", 20),
        Run::new("flake", 4, 4).check("c", ["green", "recheck", "failed"], 100).ended("failed", 5),
        Run::new("retry", 4, 4).check("c", ["-", "red", "passed"], 6000).ended("passed", 7),
        Run::new("night", 5, 4)
            .with("lane", "nightly")
            .with("no_cache", true)
            .check("a", ["green", "no-cache", "flaky"], 2000)
            .check("db", ["green", "exempt", "failed"], 300)
            .ended("failed", 40),
        Run::new("plan", 6, 5).with("part", "plan").ended("passed", 1),
        Run::new("shard 1", 6, 5)
            .with("part", shard(1))
            .check("b", ["-", "expired", "flaky"], 4000)
            .ended("passed", 8),
        Run::new("shard 2", 6, 5).with("part", shard(2)).ended("superseded", 3),
        Run::new("stopped", 7, 6).ended("cancelled", 2),
        Run::new("killed", 7, 7),
    ])
}

#[track_caller]
pub fn assert_known_figures(report: &Value) {
    let table = |pointer: &str, fields: &str| {
        let row = |row: &Value| {
            let value = |field| row.pointer(&format!("/{field}")).unwrap().clone();
            fields.split(' ').map(value).collect::<Value>()
        };
        report.pointer(pointer).unwrap().as_array().unwrap().iter().map(row).collect::<Value>()
    };
    assert_eq!([&report["schema"], &report["runs"], &report["audit"]["unexplained"]], [1, 9, 1]);
    assert_eq!(
        table("/audit/rows", "kind decisions hits verified false_skips suspected_flakes"),
        json!([
            ["live", 9, 3, 0, 0, 0],
            ["shadow", 2, 2, 2, 1, 0],
            ["recheck", 1, 1, 1, 1, 1],
            ["nightly", 1, 1, 1, 0, 0],
            ["exempt", 1, 1, 1, 1, 0]
        ])
    );
    assert_eq!(
        table("/audit/false_skips", "target kind suspected_flake passed_in"),
        json!([
            ["b", "shadow", false, null],
            ["db", "exempt", false, null],
            ["c", "recheck", true, "retry"]
        ])
    );
    assert_eq!(report["audit"]["false_skips"][0]["differed"]["run"], "first");
    assert_eq!(report["audit"]["verdict"]["status"], "missing-inputs");
    assert_eq!(
        table("/flakes/tests", "target test times"),
        json!([["a", "works", 1], ["b", "works", 1], ["c", MARKUP, 1]])
    );
    assert_eq!(
        report["flakes"]["caught_by"],
        json!({"expiry": 1, "recheck": 1, "full_run": 1, "change": 0})
    );

    assert_eq!(
        table("/cost/by_outcome", "name runs ms"),
        json!([
            ["green", 3, 47_000],
            ["cancelled", 1, 2000],
            ["superseded", 1, 12_000],
            ["red", 3, 65_000],
            ["unfinished", 1, 0]
        ])
    );
    assert_eq!(
        table("/cost/by_lane", "name runs ms"),
        json!([[null, 8, 86_000], ["nightly", 1, 40_000]])
    );
    assert_eq!(table("/cost/by_unit", "name runs ms"), json!([["default", 10, 116_000]]));
    assert_eq!(table("/cost/by_day", "ms/red")[3], json!([5000]));
    // `c` has passed in 4 s and 6 s, and `b` in 2 s and 4 s.
    assert_eq!(
        report["cost"]["saved"]["selection"],
        json!({"suites": 2, "unmeasured": 1, "ms": 5000})
    );
    assert_eq!(
        report["cost"]["saved"]["greens"],
        json!({"suites": 1, "unmeasured": 0, "ms": 3000})
    );
    assert_eq!(table("/cost/first_party", "name builds ms"), json!([["a", 2, 4000]]));
    assert_eq!(table("/cost/third_party", "name builds ms"), json!([["serde", 2, 16_000]]));
    let work = "name runs targets test_ms estimated_compile_ms";
    assert_eq!(table("/cost/files", work), json!([["a/lib.rs", 2, 4, 10_000, 4000]]));
    assert_eq!(table("/cost/targets", work), json!([["a", 2, 4, 10_000, 4000]]));
    assert_eq!(
        report["cost"]["sccache"],
        json!({"hits": 8, "misses": 2, "units_without_telemetry": 8})
    );
    assert_eq!(
        table("/savings", "id ms"),
        json!([["red-runs", 60_000], ["abandoned-runs", 14_000], ["third-party-builds", 8000]])
    );
}
