//! Objects on S3. No request is larger than a few megabytes, so that one timeout suits them all.

mod client;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_buffer::Buffer;
use bytes::Bytes;
use client::{Client, Failure};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectStoreExt};
use ticklake_core::{Error, ErrorKind, Result};

const SCHEME: &str = "s3://";
/// Ranges that are closer than this are fetched as one.
const GAP_BYTES: u64 = 16 << 10;
const GET_BYTES: u64 = 2 << 20;
const GETS_AT_ONCE: usize = 16;
const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 4;

/// An object, or a prefix of some.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct S3Url {
    bucket: String,
    key: Key,
}

/// What a listing says of an object.
pub(super) struct Listed {
    pub(super) bytes: u64,
    /// When it was written, in nanoseconds since 1970.
    pub(super) written: i64,
}

impl S3Url {
    /// Whether a text is meant as such a URL.
    pub fn is_meant(text: &str) -> bool {
        text.starts_with(SCHEME)
    }

    /// Reads `s3://bucket/prefix`.
    ///
    /// # Errors
    /// If it is anything else. The text is not repeated, since it may have a key in it.
    pub fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let rest = text.strip_prefix(SCHEME).filter(|rest| !rest.contains(['?', '#', '@', '\\']))?;
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            let is_name = bucket.starts_with(|first: char| first.is_ascii_alphanumeric())
                && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
            is_name.then_some(Self { bucket: bucket.to_owned(), key: Key::parse(key).ok()? })
        };
        parse()
            .ok_or_else(|| Error::invalid("a place on S3 is written s3://BUCKET/PREFIX, with no keys or options in it"))
    }

    pub(super) fn join(&self, relative: &str) -> Result<Self> {
        Self::parse(&format!("{self}/{relative}"))
    }

    pub(super) fn path(&self) -> PathBuf {
        self.to_string().into()
    }

    /// Refuses an environment that gives no way to reach it. No request is made.
    pub(super) fn check_environment(&self) -> Result<()> {
        self.client().map(drop)
    }

    fn client(&self) -> Result<Arc<Client>> {
        Client::of(&self.bucket).map_err(|error| error.about(self))
    }

    /// Waits for some requests about this key. Gives nothing if the object is not there.
    fn run<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<Client>, Key) -> F,
    ) -> Result<Option<T>> {
        let client = self.client()?;
        match client.wait(work(client.clone(), self.key.clone())) {
            Ok(answer) => Ok(Some(answer)),
            Err(Failure::NotFound) => Ok(None),
            Err(Failure::TooShort) => Err(Error::damaged(&self.path(), "it is not of the size that is listed")),
            Err(Failure::Other(why)) => Err(Error::io(&self.path(), why)),
            Err(Failure::Unreachable(why)) => Err(Error::new(ErrorKind::Unavailable, why).about(self)),
        }
    }

    fn no_bucket(&self) -> Error {
        Error::io(&self.path(), "there is no such bucket")
    }

    /// The whole of a small object.
    pub(super) fn get(&self) -> Result<Option<Bytes>> {
        self.run(
            |client, key| async move { client.request(async { client.store.get(&key).await?.bytes().await }).await },
        )
    }

    /// Some ranges of an object that should have `length` bytes, fetched at once.
    pub(super) fn get_ranges(&self, ranges: &[Range<u64>], length: u64) -> Result<Option<Vec<Buffer>>> {
        let requests = requests(ranges);
        let to_make = requests.clone();
        let answers = self.run(|client, key| async move {
            let get = |range: Range<u64>| {
                let (client, key) = (client.clone(), key.clone());
                async move {
                    let (expected, options) = (range.end - range.start, GetOptions::new().with_range(Some(range)));
                    let get = async {
                        let answer = client.store.get_opts(&key, options).await?;
                        Ok((answer.meta.size, answer.bytes().await?))
                    };
                    let (size, bytes) = client.request(get).await?;
                    if (size, bytes.len() as u64) == (length, expected) { Ok(bytes) } else { Err(Failure::TooShort) }
                }
            };
            stream::iter(to_make).map(get).buffered(GETS_AT_ONCE).try_collect::<Vec<Bytes>>().await
        })?;
        // Each range is copied out, so that keeping one does not keep a whole answer.
        let pick = |answers: &[Bytes], range: &Range<u64>| {
            let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
            let first = requests.partition_point(|request| request.end <= range.start);
            for (request, answer) in
                requests[first..].iter().zip(&answers[first..]).take_while(|(r, _)| r.start < range.end)
            {
                let [start, end] =
                    [range.start, range.end].map(|edge| edge.clamp(request.start, request.end) - request.start);
                bytes.extend_from_slice(&answer[start as usize..end as usize]);
            }
            Buffer::from_vec(bytes)
        };
        Ok(answers.map(|answers| ranges.iter().map(|range| pick(&answers, range)).collect()))
    }

    /// Writes an object, which appears whole or not at all.
    pub(super) fn put(&self, bytes: Bytes) -> Result<()> {
        let put = self.run(|client, key| async move {
            if bytes.len() <= PART_BYTES {
                return client.request(client.store.put(&key, bytes.into())).await.map(drop);
            }
            let mut upload = client.request(client.store.put_multipart(&key)).await?;
            let starts = (0..bytes.len()).step_by(PART_BYTES);
            let parts =
                starts.map(|start| upload.put_part(bytes.slice(start..bytes.len().min(start + PART_BYTES)).into()));
            let parts: Vec<_> = parts.map(|part| client.request(part)).collect();
            if let Err(failure) = stream::iter(parts).buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await {
                _ = client.request(upload.abort()).await;
                return Err(failure);
            }
            client.request(upload.complete()).await.map(drop)
        });
        put?.ok_or_else(|| self.no_bucket())
    }

    /// Moves an object within its bucket, if it is there. For a moment it has both names.
    pub(super) fn rename(&self, to: &Self) -> Result<()> {
        let to = to.key.clone();
        let rename = self.run(|client, key| async move {
            client.request(client.store.head(&key)).await?;
            client.request(client.store.copy(&key, &to)).await?;
            client.request(client.store.delete(&key)).await
        });
        rename.map(drop)
    }

    /// Removes an object, if it is there.
    pub(super) fn delete(&self) -> Result<()> {
        self.run(|client, key| async move { client.request(client.store.delete(&key)).await }).map(drop)
    }

    /// The objects under this prefix, by the rest of their keys.
    pub(super) fn list(&self) -> Result<BTreeMap<String, Listed>> {
        let list = self.run(|client, key| async move {
            let (mut objects, mut listed) = (client.store.list(Some(&key)), BTreeMap::new());
            while let Some(object) = client.request(objects.try_next()).await? {
                let name = object.location.as_ref().strip_prefix(key.as_ref()).unwrap_or_default();
                let written = object.last_modified.timestamp_nanos_opt().unwrap_or(i64::MAX);
                listed.insert(name.trim_start_matches('/').to_owned(), Listed { bytes: object.size, written });
            }
            Ok(listed)
        });
        list?.ok_or_else(|| self.no_bucket())
    }
}

impl Display for S3Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.key.as_ref().is_empty() { "" } else { "/" };
        write!(f, "{SCHEME}{}{slash}{}", self.bucket, self.key)
    }
}

/// Ascending requests that cover some ranges: neighbours are joined, and long stretches are cut.
fn requests(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut stretches = ranges.to_vec();
    stretches.sort_by_key(|range| range.start);
    stretches.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(GAP_BYTES);
        last.end = if is_near { last.end.max(next.end) } else { last.end };
        is_near
    });
    let cut = |all: Range<u64>| {
        all.clone().step_by(GET_BYTES as usize).map(move |start| start..all.end.min(start + GET_BYTES))
    };
    stretches.into_iter().flat_map(cut).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_ranges_share_a_request_and_long_ones_are_cut() {
        const MB: u64 = 1 << 20;
        assert_eq!(requests(&[MB..MB + 5, 30..40, 0..10, 5..8]), [0..40, MB..MB + 5]);
        assert_eq!(requests(&[0..MB, MB..5 * MB]), [0..2 * MB, 2 * MB..4 * MB, 4 * MB..5 * MB]);
    }

    #[test]
    fn a_url_has_a_bucket_and_no_secrets() {
        assert_eq!(S3Url::parse("s3://ticks/us/").unwrap().join("root").unwrap().to_string(), "s3://ticks/us/root");
        assert_eq!(S3Url::parse("s3://ticks").unwrap().join("root").unwrap().to_string(), "s3://ticks/root");
        for text in ["s3://", "s3:///a", "s3://id:hush@ticks/a", "s3://ticks/a?key=hush", "s3://ticks/../a", "gs://a"] {
            assert!(!S3Url::parse(text).unwrap_err().to_string().contains("hush"), "{text}");
        }
    }
}
