//! kdb+ IPC.
//!
//! A connection's messages are handled one after another, as q handles them, so each sees what the earlier ones wrote.
//! Reading goes on meanwhile: that is how a disconnect is noticed, and how a feed's next updates gather while its last
//! are synced.

mod feed;
mod inbox;
mod query;
mod reply;

use std::sync::Arc;

use feed::Unreported;
use inbox::{Inbox, Message};
use reply::Outbox;
use ticklake::ipc::{Body, Mode};

use crate::access::Caller;
use crate::failure::{Failure, Fault};
use crate::listener::{Connection, Listener};
use crate::service::Service;

/// Answers messages until the server is stopping.
pub(crate) async fn serve(listener: Listener, service: Arc<Service>) {
    let shared = service.clone();
    listener.accept(service, "q", move |connection| converse(connection, shared.clone())).await;
}

/// A client that has been let in.
struct Session {
    service: Arc<Service>,
    caller: Caller,
    inbox: Inbox,
    outbox: Outbox,
    unreported: Unreported,
}

async fn converse(connection: Connection, service: Arc<Service>) {
    // The protocol's only way to refuse a client is to close.
    let Connection { link, peer, is_surplus: false } = connection else { return };
    let (reader, writer) = tokio::io::split(link);
    let (mut inbox, mut outbox) = (Inbox::new(reader, &service), Outbox::new(writer));
    match inbox.greeting(peer).await {
        Ok(Some((caller, capability))) => {
            outbox.accept(capability).await;
            Session { service, caller, inbox, outbox, unreported: Unreported::default() }.run().await;
        }
        Ok(None) => {}
        Err(failure) => service.turn_away(peer, &failure),
    }
}

impl Session {
    async fn run(mut self) {
        loop {
            match self.inbox.next().await {
                Ok(Some(message)) => self.handle(message).await,
                Ok(None) => break,
                // Nothing shows where the next message starts.
                Err(failure) => {
                    self.service.turn_away(self.caller.peer, &failure);
                    self.outbox.error(&failure).await;
                    break;
                }
            }
        }
        self.outbox.close().await;
        self.inbox.linger().await;
    }

    async fn handle(&mut self, Message { mode, body }: Message) {
        match body {
            _ if mode == Mode::Response => {}
            Ok(body) if feed::is_update(&body) => self.update(mode, body).await,
            Ok(body) => self.query(mode, body).await,
            Err(error) => self.refuse(mode, error.into()).await,
        }
    }

    async fn update(&mut self, mode: Mode, first: Body) {
        if mode == Mode::Async {
            let updates = self.inbox.group(first, feed::is_update);
            let failures = self.inbox.meanwhile(feed::append(&self.service, &self.caller, updates, mode)).await;
            return self.unreported.add(failures);
        }
        // Its success would be taken to cover the updates before it.
        let failure = match self.unreported.take() {
            Some(earlier) => Some(Failure { message: format!("not appended, as {}", earlier.message), ..earlier }),
            None => self.inbox.meanwhile(feed::append(&self.service, &self.caller, vec![first], mode)).await.first,
        };
        self.outbox.acknowledge(failure).await;
    }

    /// Answers a message that never became a call.
    async fn refuse(&mut self, mode: Mode, failure: Failure) {
        self.service.turn_away(self.caller.peer, &failure);
        match mode {
            Mode::Sync => self.outbox.error(&failure).await,
            _ => self.unreported.add(Unreported::of(1, failure)),
        }
    }
}

fn too_slow(what: &str) -> Failure {
    Failure::new(Fault::TooSlow, format!("{what} did not arrive in time"))
}
