//! Replies: KX's header and payload, TorQ's bare table, and q's errors.

use std::io::IoSlice;

use serde_json::Value as Json;
use ticklake::ipc::{Buffer, Kind, Mode, Table, Writer};
use tokio::io::{AsyncWriteExt, WriteHalf};

use crate::failure::Failure;
use crate::header::Header;
use crate::listener::Link;

/// What a call answers with.
pub(super) enum Payload {
    Table(Table),
    Meta(Json),
}

/// How a call is answered.
pub(super) enum Form {
    /// With the payload, or a q error.
    Bare,
    /// With `(header; payload)`.
    Pair,
    /// With the async message `(callback; header; payload)`.
    Callback(String),
}

impl Form {
    /// The message, in pieces. There is no payload if the header has a failure.
    pub(super) fn write(&self, header: &Header, payload: Option<Payload>) -> ticklake::Result<Vec<Buffer>> {
        let mut out = Writer::default();
        match self {
            Self::Bare => {}
            Self::Pair => write_header(out.list(2), header),
            Self::Callback(name) => write_header(out.list(3).symbol(name), header),
        }
        match (payload, self) {
            (Some(Payload::Table(table)), Self::Bare) => out.table(&table),
            (Some(Payload::Table(table)), _) => out.table(&table.keyed(0)),
            (Some(Payload::Meta(meta)), _) => write_meta(&mut out, &meta),
            (None, Self::Bare) => out.error(&header.ai),
            (None, _) => out.list(0),
        };
        out.finish(if matches!(self, Self::Callback(_)) { Mode::Async } else { Mode::Response })
    }
}

fn write_header(out: &mut Writer, header: &Header) {
    let Header { rc, ac, ai, api, corr, log_corr, received, echoed } = header;
    let keys = ["rc", "ac", "ai", "api", "corr", "logCorr", "rcvTS"];
    out.dictionary(keys.into_iter().chain(echoed.keys().map(String::as_str)))
        .atom(Kind::Short, &rc.to_le_bytes())
        .atom(Kind::Short, &ac.to_le_bytes())
        .string(ai)
        .symbol(api)
        .atom(Kind::Guid, corr.as_bytes())
        .string(log_corr)
        .timestamp(*received);
    echoed.values().fold(out, Writer::json);
}

/// `getMeta` as q would hold it: names are symbols, type numbers are shorts, and a list of objects is a table.
fn write_meta<'a>(out: &'a mut Writer, meta: &Json) -> &'a mut Writer {
    fn list<'a>(out: &'a mut Writer, items: &[&Json]) -> &'a mut Writer {
        match items {
            [Json::String(_), ..] => out.symbols(items.iter().filter_map(|item| item.as_str())),
            [Json::Number(_), ..] => {
                let shorts = items.iter().filter_map(|item| item.as_i64()).flat_map(|n| (n as i16).to_le_bytes());
                out.vector(Kind::Short, &shorts.collect::<Vec<_>>())
            }
            // Some clients cannot read a table of tables.
            [Json::Object(first), ..] if first.values().all(|cell| !cell[0].is_object()) => {
                first.keys().fold(out.flip(first.keys().map(String::as_str)), |out, key| {
                    list(out, &items.iter().map(|item| &item[key]).collect::<Vec<_>>())
                })
            }
            _ => items.iter().copied().fold(out.list(items.len()), write_meta),
        }
    }
    match meta {
        Json::Object(entries) => entries.values().fold(out.dictionary(entries.keys().map(String::as_str)), write_meta),
        Json::Array(items) => list(out, &items.iter().collect::<Vec<_>>()),
        Json::String(name) => out.symbol(name),
        other => out.json(other),
    }
}

/// The sending side of a connection. After a failed write it sends nothing, and the messages that the client had already
/// sent are still handled: they may be a feed's last ticks.
pub(super) struct Outbox {
    link: WriteHalf<Box<dyn Link>>,
    is_broken: bool,
}

impl Outbox {
    pub(super) fn new(link: WriteHalf<Box<dyn Link>>) -> Self {
        Self { link, is_broken: false }
    }

    pub(super) fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub(super) async fn accept(&mut self, capability: u8) {
        self.send(&[[capability].into()]).await;
    }

    /// Responds with `::`, or with a q error.
    pub(super) async fn acknowledge(&mut self, failure: Option<Failure>) {
        let mut out = Writer::default();
        match failure {
            Some(failure) => out.error(&failure.message),
            None => out.null(),
        };
        self.send(&out.finish(Mode::Response).unwrap_or_default()).await;
    }

    pub(super) async fn error(&mut self, failure: &Failure) {
        self.acknowledge(Some(failure.clone())).await;
    }

    pub(super) async fn send(&mut self, pieces: &[Buffer]) {
        let mut slices: Vec<IoSlice<'_>> = pieces.iter().map(|piece| IoSlice::new(piece)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() && !self.is_broken {
            match self.link.write_vectored(rest).await {
                Ok(bytes @ 1..) => IoSlice::advance_slices(&mut rest, bytes),
                _ => self.is_broken = true,
            }
        }
        self.is_broken = self.is_broken || self.link.flush().await.is_err();
    }

    pub(super) async fn close(&mut self) {
        self.link.shutdown().await.ok();
    }
}
