//! Keeps a huge file from using up the memory when it is read, scanned or parsed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use downwind_core::repo::limits::{self, Excess};

/// Refuses content that is too large to scan or parse. Tokens cost far more than their bytes, and
/// dense text has about one for each punctuation mark.
pub(crate) fn admit(content: &[u8]) -> Result<(), Excess> {
    let size = content.len() as u64;
    limits::SOURCE.admit(size)?;
    if size <= limits::PUNCTUATION.most {
        return Ok(());
    }
    let marks = content.iter().filter(|&&byte| byte.is_ascii_punctuation() && byte != b'_');
    limits::PUNCTUATION.admit(marks.count() as u64)
}

/// Reads a file, or enough of it for [`admit`] to refuse it.
pub(crate) fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)?.take(limits::SOURCE.most + 1).read_to_end(&mut content)?;
    Ok(content)
}

/// Reads a file that is to be parsed.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let content = read_start(path)?;
    admit(&content).map_err(|excess| io::Error::new(io::ErrorKind::FileTooLarge, excess))?;
    Ok(content)
}
