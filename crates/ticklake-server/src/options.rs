//! What a server is told when it starts.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ticklake::{Error, Result};
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::Tokens;

/// Where a server listens, whom it admits, and its limits.
pub struct Options {
    /// The address for REST and the console: `HOST:PORT`, or a port on loopback.
    pub http: String,
    /// The address for kdb+ IPC, if it is wanted.
    pub q: Option<String>,
    /// What clients must know.
    pub tokens: Tokens,
    /// The certificate for both listeners, if they use TLS.
    pub tls: Option<Tls>,
    /// Other names by which browsers reach the server, as `HOST` or `HOST:PORT`.
    pub hosts: Vec<String>,
    /// How long a call may work, unless it says otherwise. Waiting for its client is not work.
    pub timeout: Duration,
    /// How long a client may keep the server waiting, to send a request or to read a reply.
    pub client_timeout: Duration,
    /// How long calls in progress may go on, once the server is told to stop.
    pub drain_timeout: Duration,
    /// How many calls may be in progress at once.
    pub max_calls: usize,
    /// How many connections each listener keeps open.
    pub max_connections: usize,
}

impl Options {
    /// The usual address for REST and the console.
    pub const HTTP: &str = "127.0.0.1:8080";

    /// How much longer to wait for a request of which `bytes` have come. It has the client's timeout, and a second more
    /// for each 64 KiB.
    pub(crate) fn patience(&self, began: Instant, bytes: usize) -> Duration {
        self.client_timeout.saturating_sub(began.elapsed().saturating_sub(Duration::from_secs(bytes as u64 >> 16)))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            http: Self::HTTP.to_owned(),
            q: None,
            tokens: Tokens::default(),
            tls: None,
            hosts: Vec::new(),
            timeout: Duration::from_secs(60),
            client_timeout: Duration::from_secs(60),
            // Kubernetes kills a pod 30 seconds after asking it to stop.
            drain_timeout: Duration::from_secs(25),
            max_calls: 256,
            max_connections: 1024,
        }
    }
}

/// A certificate and its private key.
pub struct Tls(pub(crate) TlsAcceptor);

impl Tls {
    /// Reads a chain of certificates and a private key from PEM files.
    ///
    /// # Errors
    /// If either cannot be read, or they are not a pair.
    pub fn load(chain_file: &Path, key_file: &Path) -> Result<Self> {
        let refuse = |file: &Path, what: &str, cause: &dyn Display| {
            Error::invalid(format!("{} is not {what} in PEM: {cause}", file.display()))
        };
        let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect);
        let chain = chain.map_err(|cause| refuse(chain_file, "a chain of certificates", &cause))?;
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|cause| refuse(key_file, "a private key", &cause))?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and builds anywhere")]
        let provider = Arc::new(ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| refuse(chain_file, &format!("the certificate of {}", key_file.display()), &cause))?;
        Ok(Self(Arc::new(config).into()))
    }
}
