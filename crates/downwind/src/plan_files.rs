//! Finds and reads the files that pass between CI jobs.

use std::fs;
use std::path::{Path, PathBuf};

use downwind_core::repo::limits;
use downwind_engine::failure::Failure;
use downwind_engine::text_file::{self, write_whole};
use downwind_schema::plan_file::{PlanFile, SCHEMA, ShardResult};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) fn read_plan(path: &Path) -> Result<PlanFile, Failure> {
    read(path).map_err(|cause| {
        Failure::usage(
            format!("cannot read the plan {}: {cause}", path.display()),
            "see that the planning job passed, and that its file came here whole",
        )
    })
}

/// Every shard result at or below `folder`. `passed_over` hears of what looks like one and is not.
pub(crate) fn read_results(folder: &Path, passed_over: &dyn Fn(&Path, &str)) -> Vec<ShardResult> {
    let mut results = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            results.extend(read_results(&path, passed_over));
        } else if path.extension().is_some_and(|extension| extension == "json") {
            match read(&path) {
                Ok(result) => results.push(result),
                Err(cause) if entry.file_name().as_encoded_bytes().starts_with(b"shard") => {
                    passed_over(&path, &cause);
                }
                Err(_) => {}
            }
        }
    }
    results
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let text = &text_file::read(path, limits::DOCUMENT).map_err(|error| error.to_string())?;
    match serde_json::from_str(text) {
        Ok(Versioned { schema }) if schema != SCHEMA => {
            Err(format!("it has schema {schema}, and this downwind reads {SCHEMA}"))
        }
        _ => serde_json::from_str(text).map_err(|error| error.to_string()),
    }
}

/// A shard's result file and its JUnit report.
pub(crate) fn result_paths(folder: &Path, shard: usize) -> [PathBuf; 2] {
    ["json", "xml"].map(|extension| folder.join(format!("shard-{shard}.{extension}")))
}

/// Makes the folder if there is none, and then keeps it from counting as a change.
pub(crate) fn make_results_folder(folder: &Path) -> Result<(), Failure> {
    if folder.is_dir() { Ok(()) } else { write_whole(&folder.join(".gitignore"), "*\n") }
}
