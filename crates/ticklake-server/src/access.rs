//! Who is calling, and what they may do.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use subtle::ConstantTimeEq;
use ticklake::{Error, Result};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::failure::{Failure, Fault};

/// What a caller may do. Writing includes reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rights {
    Read,
    Write,
}

/// A client that has been let in.
#[derive(Debug, Clone)]
pub(crate) struct Caller {
    pub(crate) rights: Rights,
    /// The name that it gave, which proves nothing. It may be empty.
    pub(crate) user: String,
    pub(crate) peer: Peer,
}

/// The other end of a connection.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Peer {
    /// `http` or `q`.
    pub(crate) protocol: &'static str,
    pub(crate) address: SocketAddr,
    /// The connection's number, from 1.
    pub(crate) handle: i64,
}

/// The secrets that let clients in. With none, every client may read and write. It has no `Debug`, so no log can show it.
#[derive(Default)]
pub struct Tokens(Vec<(String, Rights)>);

impl Tokens {
    /// `TICKLAKE_TOKEN`, to read and write, and `TICKLAKE_READ_TOKEN`, only to read.
    ///
    /// # Errors
    /// If one is set to what a header cannot carry, or both to the same. An empty one is refused too: it usually
    /// means that a secret failed to arrive, and the server would be open to all.
    pub fn from_env() -> Result<Self> {
        let mut tokens: Vec<(String, Rights)> = Vec::new();
        for (name, rights) in [("TICKLAKE_TOKEN", Rights::Write), ("TICKLAKE_READ_TOKEN", Rights::Read)] {
            let Some(token) = std::env::var_os(name) else { continue };
            let token = token.to_string_lossy().into_owned();
            if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Error::invalid(format!("{name} must be printable ASCII with no spaces, and not empty")));
            }
            if tokens.iter().any(|(other, _)| *other == token) {
                return Err(Error::invalid(format!("{name} must differ from TICKLAKE_TOKEN")));
            }
            tokens.push((token, rights));
        }
        Ok(Self(tokens))
    }

    /// Whether clients must show a token.
    pub(crate) fn are_required(&self) -> bool {
        !self.0.is_empty()
    }

    /// The rights of a client that shows `secret`, which is empty if it shows none. The time taken tells nothing of a
    /// token's bytes.
    fn rights(&self, secret: &[u8]) -> Result<Rights, Failure> {
        let shown = self.0.iter().filter(|(token, _)| token.as_bytes().ct_eq(secret).into());
        shown.map(|(_, rights)| *rights).max().or((!self.are_required()).then_some(Rights::Write)).ok_or_else(|| {
            let why = if secret.is_empty() { "this server needs a token" } else { "the token is wrong" };
            Failure::new(Fault::Unauthorized, why)
        })
    }
}

/// Slows the guessing of tokens. An address's secrets are looked at in turn, and after a wrong one the next must wait.
///
/// A right one waits too, or a guesser would learn as much from a quick reply's absence. Nobody is locked out, since all of
/// a proxy's clients have one address.
pub(crate) struct Gate {
    /// When each may next look at a secret. Addresses share them, so that their number need not be bounded.
    turns: [Mutex<Option<Instant>>; Self::TURNS],
    hasher: RandomState,
}

impl Gate {
    const TURNS: usize = 256;
    const PAUSE: Duration = Duration::from_millis(100);

    pub(crate) fn new() -> Self {
        Self { turns: std::array::from_fn(|_| Mutex::default()), hasher: RandomState::new() }
    }

    /// The rights of a peer that shows `secret`, which is empty if it shows none.
    pub(crate) async fn rights(&self, tokens: &Tokens, peer: Peer, secret: &[u8]) -> Result<Rights, Failure> {
        if secret.is_empty() || !tokens.are_required() {
            return tokens.rights(secret);
        }
        // One machine may use any address of an IPv6 network.
        let network = match peer.address.ip().to_canonical() {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits() >> 64,
        };
        let mut next = self.turns[self.hasher.hash_one::<u128>(network) as usize % Self::TURNS].lock().await;
        if let Some(next) = *next {
            sleep_until(next).await;
        }
        let rights = tokens.rights(secret);
        *next = rights.is_err().then(|| Instant::now() + Self::PAUSE);
        rights
    }
}
