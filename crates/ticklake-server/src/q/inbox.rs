//! Reading a connection's messages, within bounds on their size, their pace, and the memory of all calls.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use ticklake::Claim;
use ticklake::ipc::{Body, Greeting, Header, Mode};
use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::time::{Instant, timeout};

use super::too_slow;
use crate::access::{Caller, Peer};
use crate::failure::Failure;
use crate::listener::{LINGER, Link};
use crate::service::Service;

/// The longest message, compressed or not.
const MOST_MESSAGE_BYTES: usize = 256 << 20;
/// How much is read ahead of the message in hand, and so how much of a feed shares one sync (`scripts/bench ipc`).
const GROUP_BYTES: usize = 2 << 20;
/// What the buffer grows by at least. So much is each connection's own, and is not claimed.
const FIRST_BYTES: usize = 16 << 10;
/// When the server stops, what arrives within this time is still handled, up to what a socket's buffers hold.
const LAST_CALL: (Duration, usize) = (Duration::from_millis(100), 16 << 20);
/// A longer message is decompressed or parsed where it delays no other connection.
const QUICK_TO_READ: usize = 64 << 10;

/// A message whose length was sound, whatever its bytes are.
pub(super) struct Message {
    pub(super) mode: Mode,
    pub(super) body: ticklake::Result<Body>,
}

pub(super) struct Inbox {
    service: Arc<Service>,
    link: ReadHalf<Box<dyn Link>>,
    /// Bytes that have been read and not taken.
    buffer: BytesMut,
    /// A message that was taken for a group, and was not of it.
    put_back: Option<Message>,
    /// For those, and for the message in hand.
    claim: Claim,
    /// Whether the client has closed its side.
    is_gone: bool,
    /// Whether the server is stopping, and has read all that it will.
    is_drained: bool,
}

/// Runs `work` on a message of so many bytes.
pub(super) fn in_place<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= QUICK_TO_READ { work() } else { tokio::task::block_in_place(work) }
}

impl Inbox {
    pub(super) fn new(link: ReadHalf<Box<dyn Link>>, service: &Arc<Service>) -> Self {
        let (buffer, claim) = (BytesMut::new(), service.memory.claim());
        Self { service: service.clone(), link, buffer, put_back: None, claim, is_gone: false, is_drained: false }
    }

    /// Who the client is, and the byte that accepts it. There is none if it leaves first, as a probe of the port does.
    pub(super) async fn greeting(&mut self, peer: Peer) -> Result<Option<(Caller, u8)>, Failure> {
        let (service, began) = (self.service.clone(), Instant::now());
        while !self.is_gone && !service.stopping.is_cancelled() {
            if let Some(Greeting { user, password, capability, length }) = Greeting::read(&self.buffer)? {
                let caller = Caller { rights: service.rights(peer, password).await?, user: user.into_owned(), peer };
                self.buffer.advance(length);
                return Ok(Some((caller, capability)));
            }
            let read = timeout(service.options.patience(began, 0), service.stopping.run_until_cancelled(self.read()));
            read.await.map_err(|_| too_slow("the handshake"))?.transpose()?;
        }
        Ok(None)
    }

    /// The next message. A client may be silent between messages for as long as it likes.
    pub(super) async fn next(&mut self) -> Result<Option<Message>, Failure> {
        let service = self.service.clone();
        // Claims only grow, so the last message's is given back with a new one.
        self.claim = service.memory.claim();
        self.claim.raise_to(self.buffer.len().saturating_sub(FIRST_BYTES)).ok();
        if self.buffer.is_empty() && self.buffer.try_reclaim(2 * FIRST_BYTES) {
            self.buffer = BytesMut::new();
        }
        let mut began = None;
        loop {
            if service.stopping.is_cancelled() && !self.is_drained {
                timeout(LAST_CALL.0, self.read_up_to(LAST_CALL.1)).await.ok();
                self.is_drained = true;
            }
            if let Some(message) = self.take()? {
                return Ok(Some(message));
            } else if self.is_gone || self.is_drained {
                let cut = ticklake::Error::invalid("the connection ended within a message");
                return if self.buffer.is_empty() { Ok(None) } else { Err(cut.into()) };
            }
            let patience = match self.buffer.len() {
                0 => Duration::MAX,
                bytes => service.options.patience(*began.get_or_insert_with(Instant::now), bytes),
            };
            let read = timeout(patience, service.stopping.run_until_cancelled(self.read()));
            read.await.map_err(|_| too_slow("the message"))?.transpose()?;
        }
    }

    /// A body, and those of the async messages that have arrived behind it, for as long as they are `alike`.
    pub(super) fn group(&mut self, first: Body, alike: fn(&Body) -> bool) -> Vec<Body> {
        let (mut bytes, mut bodies) = (first.size(), vec![first]);
        while bytes < GROUP_BYTES
            && let Ok(Some(message)) = self.take()
        {
            match message {
                Message { mode: Mode::Async, body: Ok(body) } if alike(&body) => {
                    bytes += body.size();
                    bodies.push(body);
                }
                other => {
                    self.put_back = Some(other);
                    break;
                }
            }
        }
        bodies
    }

    /// Reads ahead until `work` is done.
    pub(super) async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        match self.while_connected(&mut work).await {
            Some(done) => done,
            None => work.await,
        }
    }

    /// Reads ahead until `work` is done, or drops it if the client leaves first.
    pub(super) async fn while_connected<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let leaves = async {
            self.read_up_to(GROUP_BYTES).await;
            if !self.is_gone {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = leaves => None,
        }
    }

    /// Closing with bytes unread would reset the connection, and the client might never see why it was refused.
    pub(super) async fn linger(mut self) {
        let discard = async { tokio::io::copy(&mut self.link, &mut tokio::io::sink()).await };
        self.service.stopping.run_until_cancelled(timeout(LINGER, discard)).await;
    }

    /// The next message, if all of it has arrived.
    fn take(&mut self) -> ticklake::Result<Option<Message>> {
        if self.put_back.is_some() {
            return Ok(self.put_back.take());
        }
        let header = self.buffer.first_chunk().map(|header| Header::read(*header, MOST_MESSAGE_BYTES)).transpose()?;
        let Some(header) = header.filter(|header| header.length <= self.buffer.len()) else { return Ok(None) };
        let bytes = self.buffer.split_to(header.length).freeze().slice(Header::BYTES..);
        let body = header.plain_length(&bytes, MOST_MESSAGE_BYTES).and_then(|length| {
            // Bytes that have already arrived are not refused; those that decompressing would add may be.
            if length != bytes.len() {
                self.claim.raise_to(self.buffer.len() + bytes.len() + length)?;
            }
            in_place(length.abs_diff(bytes.len()), || header.body(bytes, MOST_MESSAGE_BYTES))
        });
        Ok(Some(Message { mode: header.mode, body }))
    }

    async fn read_up_to(&mut self, bytes: usize) {
        while !self.is_gone && !self.is_drained && self.buffer.len() < bytes && self.read().await.is_ok() {}
    }

    /// Waits for more bytes. The buffer grows with those that come, never with those that a header promises.
    async fn read(&mut self) -> Result<(), Failure> {
        if self.buffer.capacity() - self.buffer.len() < FIRST_BYTES / 4 {
            let more = self.buffer.len().max(FIRST_BYTES);
            // Others give their memory back in time, and a feed would rather wait than lose its rows.
            while let Err(refusal) = self.claim.raise_to(self.buffer.len() + more - FIRST_BYTES) {
                if self.buffer.len() + more > self.service.database.limits().memory {
                    return Err(refusal.into());
                }
                tokio::time::sleep(super::feed::RETRY_AFTER).await;
            }
            self.buffer.reserve(more);
        }
        self.is_gone = !self.link.read_buf(&mut self.buffer).await.is_ok_and(|bytes| bytes > 0);
        Ok(())
    }
}
