//! Accepting connections, for any protocol: their number is bounded, TLS is taken off, and a write that stalls fails.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ticklake::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::server::TlsStream;

use crate::Options;
use crate::access::Peer;
use crate::service::Service;

/// How many connections beyond the limit are being told so at once, and for how long. Any more are closed unheard.
const MOST_SURPLUS: usize = 256;
const SURPLUS_TIME: Duration = Duration::from_secs(2);
/// How long a client that was refused may go on sending.
pub(crate) const LINGER: Duration = Duration::from_secs(2);
const BACKLOG: u32 = 1024;

type Socket = Pin<Box<TimeoutWriter<TcpStream>>>;

/// A connection's bytes, in the clear.
pub(crate) trait Link: AsyncRead + AsyncWrite + Send + Unpin {
    /// The socket beneath.
    fn tcp(&self) -> &TcpStream;
}

impl Link for Socket {
    fn tcp(&self) -> &TcpStream {
        self.get_ref()
    }
}

impl Link for TlsStream<Socket> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0.tcp()
    }
}

/// A client that has connected.
pub(crate) struct Connection {
    pub(crate) link: Box<dyn Link>,
    pub(crate) peer: Peer,
    /// Whether it is one too many. It is then to be refused, if the protocol has a way, and is closed shortly regardless.
    pub(crate) is_surplus: bool,
}

/// An address that is taken.
pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
}

impl Listener {
    /// Takes `HOST:PORT`, or a port on loopback.
    pub(crate) fn bind(text: &str, options: &Options) -> Result<Self> {
        let address = match text.parse::<u16>() {
            Ok(port) => Some((Ipv4Addr::LOCALHOST, port).into()),
            Err(_) => text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6)),
        };
        let address: SocketAddr =
            address.ok_or_else(|| Error::invalid(format!("\"{text}\" is not an address such as {}", Options::HTTP)))?;
        if !address.ip().is_loopback() && !options.tokens.are_required() {
            return Err(Error::invalid(format!(
                "other machines can reach {address}, so it needs a token; set TICKLAKE_TOKEN, or listen on 127.0.0.1"
            )));
        }
        Self::listen(address).map_err(|cause| Error::invalid(format!("cannot listen on {address}: {cause}")))
    }

    fn listen(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let two servers share a port.
        socket.set_reuseaddr(cfg!(unix))?;
        // Connections inherit it, so those of machines that have vanished are closed in the end.
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Has `converse` serve each connection on a task of its own, until the server is stopping.
    ///
    /// A web page can make a browser post any bytes to any port, so a protocol other than HTTP must refuse a greeting
    /// that has a line break in it.
    pub(crate) async fn accept<F: Future<Output = ()> + Send + 'static>(
        self,
        service: Arc<Service>,
        protocol: &'static str,
        converse: impl Fn(Connection) -> F + Clone + Send + 'static,
    ) {
        let [places, surplus] = [service.options.max_connections, MOST_SURPLUS].map(Semaphore::new).map(Arc::new);
        while let Some(accepted) = service.stopping.run_until_cancelled(self.socket.accept()).await {
            let (tcp, address) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    // The usual cause is that no file can be opened, which an immediate retry would not mend.
                    tracing::error!(%error, protocol, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let place = places.clone().try_acquire_owned();
            let is_surplus = place.is_err();
            if is_surplus {
                service.metrics.count_turned_away(protocol, "too_many_connections");
            }
            let Ok(place) = place.or_else(|_| surplus.clone().try_acquire_owned()) else { continue };
            let peer = Peer { protocol, address, handle: service.handles.fetch_add(1, Ordering::Relaxed) + 1 };
            let (service, converse) = (service.clone(), converse.clone());
            service.tasks.clone().spawn(async move {
                let open = service.metrics.connections(protocol);
                open.inc();
                let conversation = async move {
                    match service.stopping.run_until_cancelled(secure(tcp, &service.options)).await {
                        Some(Ok(link)) => converse(Connection { link, peer, is_surplus }).await,
                        Some(Err(error)) => tracing::warn!(%error, protocol, peer = %address, "no handshake"),
                        None => {}
                    }
                };
                timeout(if is_surplus { SURPLUS_TIME } else { Duration::MAX }, conversation).await.ok();
                open.dec();
                drop(place);
            });
        }
    }
}

async fn secure(tcp: TcpStream, options: &Options) -> io::Result<Box<dyn Link>> {
    tcp.set_nodelay(true)?;
    let mut socket = TimeoutWriter::new(tcp);
    socket.set_timeout(Some(options.client_timeout));
    let socket = Box::pin(socket);
    Ok(match &options.tls {
        Some(tls) => Box::new(timeout(options.client_timeout, tls.0.accept(socket)).await??),
        None => Box::new(socket),
    })
}
