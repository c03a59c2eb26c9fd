//! Where a cold file lies: in a folder of its table's files, here or on S3, or put *aside*.
//!
//! Other programs read a table by a glob over its folder, so a file must leave it as soon as it is no longer listed. While
//! an older snapshot may still want it, it waits in `.aside/`, next to the tables' folders, where readers look second.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_buffer::Buffer;
use bytes::Bytes;
use ticklake_core::{Error, Result};

use super::s3::S3Url;
use crate::layout::{At, Folder};

pub(super) const ASIDE: &str = ".aside";

/// A file's name, and its name when it is aside.
pub(super) enum Place<'a> {
    Local(&'a Folder, [PathBuf; 2]),
    Remote([S3Url; 2]),
}

/// A file that is ready to be read.
pub(super) enum Opened {
    Mapped(PathBuf, Buffer),
    Remote([S3Url; 2], u64),
}

/// The name of a table's folder: its own, with `~` and hex digits for what a path or a glob might take amiss.
pub(super) fn folder_name(table: &str) -> String {
    const LONGEST: usize = 200;
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("~{byte:02x}"),
    };
    let name: String = table.bytes().map(escape).collect();
    match name.len() {
        1..=LONGEST => name,
        length => format!("{}~{:08x}", &name[..length.min(LONGEST)], crc32fast::hash(table.as_bytes())),
    }
}

/// The name that a file has when it is aside. It does not end as a Parquet file's does.
pub(super) fn aside(file: &str) -> String {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    format!("{}{ASIDE}/{name}{ASIDE}", &folder[..folder.rfind('/').map_or(0, |slash| slash + 1)])
}

impl<'a> Place<'a> {
    /// `file` is a URL, or lies within the database.
    pub(super) fn of(folder: &'a Folder, file: &str) -> Result<Self> {
        if S3Url::is_meant(file) {
            return Ok(Self::Remote([S3Url::parse(file)?, S3Url::parse(&aside(file))?]));
        }
        match super::is_published(folder) {
            true => Self::of(folder, &format!("{}/{file}", folder.path.display())),
            false => Ok(Self::Local(folder, [file, &aside(file)].map(|name| folder.path.join(name)))),
        }
    }

    pub(super) fn path(&self) -> PathBuf {
        match self {
            Self::Local(_, [path, _]) => path.clone(),
            Self::Remote([url, _]) => url.path(),
        }
    }

    /// Opens a file that should have `length` bytes.
    pub(super) fn open(&self, length: u64) -> Result<Opened> {
        match self {
            Self::Remote(urls) => Ok(Opened::Remote(urls.clone(), length)),
            Self::Local(folder, [path, aside]) => {
                let file =
                    folder.disk.map(path).or_else(|error| folder.disk.map(aside).or(Err(error))).stored_at(path)?;
                match file.len() as u64 == length {
                    true => Ok(Opened::Mapped(path.clone(), file)),
                    false => Err(Error::damaged(path, format!("it has {} bytes, not {length}", file.len()))),
                }
            }
        }
    }

    /// Writes the file durably. It appears whole or not at all.
    pub(super) fn write(&self, contents: Bytes) -> Result<()> {
        match self {
            Self::Remote([url, _]) => url.put(contents),
            Self::Local(folder, [path, aside]) => {
                [path, aside].into_iter().try_for_each(|path| folder.create(parent(path)))?;
                folder.write_synced(aside, &contents)?;
                folder.disk.rename(aside, path).at(path)?;
                folder.sync_way_to(path)
            }
        }
    }

    /// Takes the file out of its table's folder, if it is there.
    pub(super) fn put_aside(&self) -> Result<()> {
        match self {
            Self::Remote([url, aside]) => url.rename(aside),
            Self::Local(folder, [path, aside]) => {
                folder.create(parent(aside))?;
                changed(folder, path, folder.disk.rename(path, aside))
            }
        }
    }

    /// Removes the file, under whichever name it has.
    pub(super) fn remove(&self) -> Result<()> {
        match self {
            Self::Remote(urls) => urls.iter().try_for_each(S3Url::delete),
            Self::Local(folder, [path, aside]) => {
                changed(folder, path, folder.disk.remove(path))?;
                folder.disk.remove(aside).or_else(unless_gone).at(aside)
            }
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn unless_gone(error: std::io::Error) -> std::io::Result<()> {
    if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// Makes a file's going durable, even if it had gone already.
fn changed(folder: &Folder, path: &Path, outcome: std::io::Result<()>) -> Result<()> {
    outcome.or_else(unless_gone).and_then(|()| folder.disk.sync_folder(parent(path)).or_else(unless_gone)).at(path)
}

impl Opened {
    pub(super) fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Buffer>> {
        match self {
            Self::Mapped(path, file) => {
                let slice = |range: &Range<u64>| match range.end <= file.len() as u64 {
                    true => Ok(file.slice_with_length(range.start as usize, (range.end - range.start) as usize)),
                    false => Err(Error::damaged(path, "its index points past its end")),
                };
                ranges.iter().map(slice).collect()
            }
            Self::Remote(..) if ranges.is_empty() => Ok(Vec::new()),
            Self::Remote(urls, length) => {
                let found = urls.iter().find_map(|url| url.get_ranges(ranges, *length).transpose());
                found.unwrap_or_else(|| Err(Error::damaged(&urls[0].path(), "it is missing")))
            }
        }
    }
}
