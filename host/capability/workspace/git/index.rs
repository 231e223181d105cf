//! Reads the tracked paths from Git's index, versions 2 to 4. See gitformat-index(5).

use std::path::Path;

use super::file;
use crate::limits::MAX_GIT_INDEX_BYTES;

const STAT_LENGTH: usize = 40;
const EXTENDED_FLAG: u16 = 0x4000;

/// Returns the sorted paths. An index that is invalid or too large has none.
pub fn read_paths(git_directory: &Path, hash_length: usize) -> Vec<Vec<u8>> {
    let read_index = |name: &str| {
        let bytes = file::read(&git_directory.join(name), MAX_GIT_INDEX_BYTES).ok()?;
        parse_index(&bytes, hash_length)
    };
    let (mut paths, shared_hash) = read_index("index").unwrap_or_default();
    let shared_index = shared_hash.and_then(|hash| read_index(&format!("sharedindex.{hash}")));
    paths.extend(shared_index.unwrap_or_default().0);
    paths.sort();
    paths
}

/// Also returns the hash of the shared index, if this is a split index.
fn parse_index(bytes: &[u8], hash_length: usize) -> Option<(Vec<Vec<u8>>, Option<String>)> {
    let mut input = bytes.strip_prefix(b"DIRC")?;
    let (version, entry_count) = (take_u32(&mut input)?, take_u32(&mut input)?);
    let (mut paths, mut path, mut total_length) = (Vec::new(), Vec::new(), 0);
    for _ in 0..entry_count {
        let start_length = input.len();
        input.split_off(..STAT_LENGTH + hash_length)?;
        if u16::from_be_bytes(input.split_off(..2)?.try_into().ok()?) & EXTENDED_FLAG != 0 {
            input.split_off(..2)?;
        }
        // Version 4 stores only the difference from the previous path, and has no padding.
        let removed_length = if version == 4 { take_varint(&mut input)? } else { path.len() };
        path.truncate(path.len().checked_sub(removed_length)?);
        path.extend_from_slice(input.split_off(..memchr::memchr(0, input)?)?);
        input.split_off(..if version == 4 { 1 } else { 8 - (start_length - input.len()) % 8 })?;
        total_length += path.len();
        if total_length > MAX_GIT_INDEX_BYTES.0 {
            return None;
        }
        paths.push(path.clone());
    }
    Some((
        paths,
        find_extension(input, b"link").and_then(|it| it.get(..hash_length)).map(hex::encode),
    ))
}

fn find_extension<'a>(mut input: &'a [u8], signature: &[u8]) -> Option<&'a [u8]> {
    loop {
        let (found, length) = (input.split_off(..4)?, take_u32(&mut input)?);
        let data = input.split_off(..length as usize)?;
        if found == signature {
            return Some(data);
        }
    }
}

fn take_u32(input: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?))
}

/// Git's offset encoding, in which each continuation adds one.
fn take_varint(input: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *input.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
