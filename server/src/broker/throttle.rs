//! Bounds a subscription's memory by bytes.
//!
//! Prefetch counts messages, one may be 128 MiB, and lapin reads whatever arrives. So we hand lapin
//! a socket that stops reading while too many bytes await their commit, and TCP holds the rest.

use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    os::fd::{AsFd, AsRawFd},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use async_rs::{Runtime, Tokio, traits::Reactor, util::RuntimeParts};
use futures_io::{AsyncRead, AsyncWrite};
use futures_util::{Stream, TryFutureExt, task::AtomicWaker};

use super::transport::Duplex;

const MOST_HELD_BYTES: usize = 32 << 20;

/// Counts whole deliveries only, so a message larger than the budget still gets through.
#[derive(Debug, Default)]
pub struct Budget {
    held: AtomicUsize,
    reader: AtomicWaker,
}

impl Budget {
    pub fn hold(self: &Arc<Self>, bytes: usize) -> Held {
        self.held.fetch_add(bytes, Ordering::SeqCst);
        Held { budget: self.clone(), bytes }
    }

    pub fn is_idle(&self) -> bool {
        self.held.load(Ordering::SeqCst) == 0
    }

    pub fn runtime(self: Arc<Self>) -> Runtime<RuntimeParts<Tokio, Throttling>> {
        let tokio = Tokio::current();
        Runtime::new(RuntimeParts::new(tokio.clone(), Throttling { tokio, budget: self }))
    }
}

/// Bytes that count against a budget until this is dropped.
pub struct Held {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.budget.held.fetch_sub(self.bytes, Ordering::SeqCst) > MOST_HELD_BYTES {
            self.budget.reader.wake();
        }
    }
}

/// Tokio's reactor, except for the sockets that it connects.
#[derive(Clone, Debug)]
pub struct Throttling {
    tokio: Tokio,
    budget: Arc<Budget>,
}

impl Reactor for Throttling {
    type TcpStream = Box<dyn Duplex>;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H: Read + Write + AsFd + AsRawFd + Send + 'static>(
        &self,
        socket: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        self.tokio.register(socket)
    }

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.tokio.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.tokio.interval(period)
    }

    fn tcp_connect_addr(
        &self,
        address: SocketAddr,
    ) -> impl Future<Output = io::Result<Self::TcpStream>> + Send + 'static {
        let budget = self.budget.clone();
        self.tokio
            .tcp_connect_addr(address)
            .map_ok(|stream| Box::new(Socket { stream, budget }) as _)
    }
}

struct Socket {
    stream: <Tokio as Reactor>::TcpStream,
    budget: Arc<Budget>,
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.budget.reader.register(cx.waker());
        if self.budget.held.load(Ordering::SeqCst) > MOST_HELD_BYTES {
            return Poll::Pending;
        }
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_close(cx)
    }
}
