//! A connection's bytes, with its [frames](super::frames) rewritten on their way. It lies above TLS.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_io::{AsyncRead, AsyncWrite};

use super::{
    aliases::Aliases,
    frames::{self, Direction},
};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub struct Transport<S> {
    stream: S,
    aliases: Arc<Aliases>,
    incoming: Pipe,
    outgoing: Pipe,
    /// lapin must not count these as written while any is still here, or it may never wake to send them.
    /// It offers the same bytes again until it can.
    accepted: usize,
}

#[derive(Default)]
struct Pipe {
    /// The start of a frame.
    partial: Vec<u8>,
    rewritten: Vec<u8>,
    /// How much of that has been passed on.
    passed: usize,
}

impl Pipe {
    /// Only once all before it has been passed on.
    fn push(&mut self, bytes: &[u8], aliases: &Aliases, direction: Direction) {
        self.rewritten.clear();
        self.passed = 0;
        self.partial.extend(bytes);
        let whole = frames::rewrite(&self.partial, &mut self.rewritten, aliases, direction);
        self.partial.drain(..whole);
    }

    fn waiting(&self) -> &[u8] {
        &self.rewritten[self.passed..]
    }
}

impl<S: Duplex> Transport<S> {
    pub fn new(stream: S, aliases: Arc<Aliases>) -> Self {
        Self { stream, aliases, incoming: Pipe::default(), outgoing: Pipe::default(), accepted: 0 }
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.outgoing.waiting().is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, self.outgoing.waiting()))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.outgoing.passed += count,
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Duplex> AsyncRead for Transport<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, aliases, incoming, .. } = self.get_mut();
        while incoming.waiting().is_empty() {
            match ready!(Pin::new(&mut *stream).poll_read(cx, buffer))? {
                0 => return Poll::Ready(Ok(0)),
                count => incoming.push(&buffer[..count], aliases, Direction::In),
            }
        }
        let count = io::Read::read(&mut incoming.waiting(), buffer)?;
        incoming.passed += count;
        Poll::Ready(Ok(count))
    }
}

impl<S: Duplex> AsyncWrite for Transport<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        if this.accepted == 0 {
            this.outgoing.push(bytes, &this.aliases, Direction::Out);
            this.accepted = bytes.len();
        }
        ready!(this.poll_drain(cx))?;
        Poll::Ready(Ok(std::mem::take(&mut this.accepted)))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_close(cx)
    }
}
