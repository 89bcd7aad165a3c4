//! A store as text: a header line, then one JSON record on each line.

use jiff::Timestamp;
use std::io::{BufReader, Read, Write};

use downwind_core::repo::limits;
use downwind_engine::failure::Failure;
use downwind_engine::ports::Store;
use downwind_schema::records::{FORMAT, Record};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Small enough that runs beside an import never wait long.
const RECORDS_PER_WRITE: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Header {
    downwind_export: u32,
}

/// Writes every record that is not from before `since` to the file called `name`, and gives their number.
pub fn export(
    store: &mut dyn Store,
    since: Option<Timestamp>,
    out: &mut dyn Write,
    name: &str,
) -> Result<u64, Failure> {
    fn line(out: &mut dyn Write, value: &impl Serialize) -> std::io::Result<()> {
        serde_json::to_writer(&mut *out, value)?;
        out.write_all(b"\n")
    }
    let unwritable = |error| Error::Io(error).at(name);
    let mut count = 0;
    line(out, &Header { downwind_export: FORMAT }).map_err(unwritable)?;
    store.each(&mut |record| {
        if record.at().zip(since).is_some_and(|(at, since)| at < since) {
            return Ok(());
        }
        count += 1;
        line(out, &record).map_err(unwritable)
    })?;
    out.flush().map(|()| count).map_err(unwritable)
}

/// Merges the export called `name` into a store, and gives the number of its records.
///
/// Results go in last and together, since a file that breaks off may lack the red that revokes one
/// of its greens.
pub fn import(store: &mut dyn Store, input: &mut dyn Read, name: &str) -> Result<u64, Failure> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let lines = (1..)
        .zip(limits::MESSAGE.lines(BufReader::new(text)))
        .map(|(number, line)| (format!("{name}:{number}"), line));
    let mut lines =
        lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
    let header = lines
        .next()
        .map(|(_, line)| line)
        .transpose()
        .map_err(|error| Error::Io(error).at(name))?;
    match serde_json::from_slice(&header.unwrap_or_default()).ok() {
        Some(Header { downwind_export: newer }) if newer > FORMAT => {
            return Err(Error::Newer(newer).at(name));
        }
        Some(_) => {}
        None => return Err(Error::Foreign.at(name)),
    }
    let mut history = Vec::new();
    let mut results = Vec::new();
    let mut count = 0;
    for (place, line) in lines {
        let record = line
            .map_err(Error::from)
            .and_then(|line| Ok(serde_json::from_slice(&line)?))
            .map_err(|error| error.at(place))?;
        if matches!(record, Record::Result(_)) {
            results.push(record);
        } else {
            history.push(record);
        }
        if history.len() == RECORDS_PER_WRITE {
            store.append(&std::mem::take(&mut history))?;
        }
        count += 1;
    }
    store.append(&history)?;
    store.append(&results).map(|()| count)
}
