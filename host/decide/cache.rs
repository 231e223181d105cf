//! An append-only file of answers.
//!
//! After a signature line, each line is a hexadecimal key, a tab and a JSON entry. An entry is one
//! `write`, so concurrent runs can share a file, and a kill can damage only the last line.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::limits::MAX_RECORD_BYTES;
use crate::openrouter::Answer;

const SIGNATURE: &[u8] = b"llx decide cache 1\n";

/// A digest of the model, the question and the input.
pub type Key = [u8; 16];

#[derive(Debug, thiserror::Error)]
#[error("Cannot use the cache {}: {error}.", .path.display())]
pub struct Error {
    path: PathBuf,
    error: io::Error,
}

#[derive(Deserialize, Serialize)]
pub struct CachedAnswer {
    /// The model that answered.
    pub model: String,
    pub answer: Answer,
}

pub struct Cache {
    path: PathBuf,
    file: File,
    /// The offset and the length of each entry. The answers stay on disk.
    index: HashMap<Key, (u64, usize)>,
}

impl Cache {
    /// Creates the file if necessary. Any other file is refused, and is not modified.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let open = || -> io::Result<Self> {
            let file =
                File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
            Ok(Self { path: path.into(), index: load_index(&file)?, file })
        };
        open().map_err(|error| Error { path: path.into(), error })
    }

    /// A damaged entry is a miss.
    pub fn get_answer(&self, key: &Key) -> Option<CachedAnswer> {
        let &(offset, length) = self.index.get(key)?;
        let mut json = vec![0; length];
        self.file.read_exact_at(&mut json, offset).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub fn insert_answer(&mut self, key: Key, answer: &CachedAnswer) -> Result<(), Error> {
        let json = serde_json::to_string(answer).expect("object keys are strings") + "\n";
        let line = format!("{}\t{json}", hex::encode(key));
        let end = (self.file.write_all(line.as_bytes()))
            .and_then(|()| self.file.stream_position())
            .map_err(|error| Error { path: self.path.clone(), error })?;
        self.index.insert(key, (end - json.len() as u64, json.len()));
        Ok(())
    }
}

fn load_index(mut file: &File) -> io::Result<HashMap<Key, (u64, usize)>> {
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (mut reader, mut index) = (BufReader::new(file), HashMap::new());
    let (mut line, mut offset, mut is_terminated) = (Vec::new(), 0, true);
    while reader.by_ref().take(MAX_RECORD_BYTES.0 as u64).read_until(b'\n', &mut line)? > 0 {
        if offset == 0 && line != SIGNATURE {
            return Err(io::Error::other("it exists and is not a cache file"));
        }
        let mut key = Key::default();
        if let Some((hex_key, [b'\t', json @ ..])) = line.split_at_checked(key.len() * 2)
            && hex::decode_to_slice(hex_key, &mut key).is_ok()
        {
            index.insert(key, (offset + (line.len() - json.len()) as u64, json.len()));
        }
        offset += line.len() as u64;
        is_terminated = line.ends_with(b"\n");
        line.clear();
    }
    if offset == 0 {
        file.write_all(SIGNATURE)?;
    } else if !is_terminated {
        file.write_all(b"\n")?;
    }
    Ok(index)
}
