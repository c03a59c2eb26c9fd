//! Idempotency keys that have left the log. A table's entry in the root names their files, oldest first.
//!
//! A file is the sorted hashes (u128) of some keys. A flush rewrites only the newest, and drops the oldest whole.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use ticklake_core::{Error, Result};

use crate::Snapshot;
use crate::draft::Draft;
use crate::layout::{At, Folder};

/// How many of a table's latest keys are always remembered.
const KEPT_KEYS: usize = 1_000_000;

/// A file with this many keys is never rewritten.
const FULL_FILE: usize = 1 << 15;

/// The hash of an idempotency key.
pub(super) type Key = u128;

pub(super) fn hash(key: &str) -> Key {
    xxhash_rust::xxh3::xxh3_128(key.as_bytes())
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KeyFile {
    pub(crate) file: String,
    keys: usize,
    checksum: u32,
}

impl KeyFile {
    pub(crate) fn read(&self, folder: &Folder) -> Result<Vec<Key>> {
        let path = folder.file(&self.file);
        let bytes = folder.disk.read(&path).stored_at(&path)?;
        if (bytes.len(), crc32fast::hash(&bytes)) != (self.keys * size_of::<Key>(), self.checksum) {
            return Err(Error::damaged(&path, "it fails its checksum"));
        }
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }
}

/// A table's files once it has more keys.
pub(super) fn extended(draft: &mut Draft, files: &[KeyFile], mut keys: Vec<Key>) -> Result<Vec<KeyFile>> {
    let mut files = files.to_vec();
    if keys.is_empty() {
        return Ok(files);
    }
    let folder = draft.folder;
    keys.extend(files.pop_if(|last| last.keys < FULL_FILE).map(|last| last.read(folder)).transpose()?.iter().flatten());
    keys.sort();
    let (file, bytes) = (draft.name("keys"), bytemuck::cast_slice(&keys));
    folder.write_synced(&folder.file(&file), bytes)?;
    files.push(KeyFile { file, keys: keys.len(), checksum: crc32fast::hash(bytes) });
    while files[1..].iter().map(|file| file.keys).sum::<usize>() >= KEPT_KEYS {
        files.remove(0);
    }
    Ok(files)
}

/// The files that a writer has read: by table, then by name.
#[derive(Default)]
pub(super) struct KnownKeys(HashMap<String, HashMap<String, Vec<Key>>>);

impl KnownKeys {
    /// Whether a table has a key, in its files or in the log.
    pub(super) fn has(&mut self, snapshot: &Snapshot, table: &str, key: Key) -> Result<bool> {
        let files = snapshot.root.tables.get(table).map_or(&[][..], |entry| &entry.keys);
        let known = self.0.entry(table.to_owned()).or_default();
        for file in files {
            if !known.contains_key(&file.file) {
                known.retain(|name, _| files.iter().any(|file| file.file == *name));
                known.insert(file.file.clone(), file.read(&snapshot.folder)?);
            }
            if known[&file.file].binary_search(&key).is_ok() {
                return Ok(true);
            }
        }
        Ok(snapshot.tail.as_ref().is_some_and(|tail| tail.has_key(table, key)))
    }
}
