//! A TCP proxy to one of the test's own servers, with faults on demand.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use memchr::memmem;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

type Pairs = &'static [(&'static [u8], &'static [u8])];

/// The end of capture's `basic.consume`, without and with `no-ack`.
const CONSUME: (&[u8], &[u8]) = (b"\x05nixie\x00", b"\x05nixie\x02");

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Open,
    Cut,
    /// From the first request that holds these bytes on, its connection's replies are lost.
    DeafAfter(&'static [u8]),
    /// The same from the first reply that holds them on.
    DeafFrom(&'static [u8]),
    /// The first request that holds them, and those after it, never arrive.
    MuteFrom(&'static [u8]),
    /// Once a request has held these bytes, the reply to the next COMMIT waits for a restore.
    StallingCommitAfter(&'static [u8]),
    /// From the first request that holds these bytes on, its connection's replies wait for a restore.
    StallingAfter(&'static [u8]),
    /// Nothing passes, and nothing is lost.
    Stalled,
    /// Turns the first bytes of each pair into the second in a request, and back in a reply.
    Swapping(Pairs),
    /// Has the broker count each delivery as acknowledged once it is sent, and loses it.
    AcknowledgingEarly,
}

pub struct Proxy {
    pub port: String,
    mode: watch::Sender<Mode>,
    sprung: Arc<AtomicBool>,
}

impl Proxy {
    pub async fn to(port: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port().to_string(),
            mode: watch::Sender::new(Mode::Open),
            sprung: Arc::default(),
        };
        let (upstream, mode) = (format!("127.0.0.1:{port}"), proxy.mode.subscribe());
        let sprung = proxy.sprung.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if let Ok(server) = TcpStream::connect(&upstream).await {
                    tokio::spawn(relay(client, server, mode.clone(), sprung.clone()));
                }
            }
        });
        proxy
    }

    pub fn cut(&self) {
        self.mode.send_replace(Mode::Cut);
    }

    pub fn restore(&self) {
        self.mode.send_replace(Mode::Open);
        self.sprung.store(false, SeqCst);
    }

    pub fn lose_replies_after(&self, marker: &'static str) {
        self.mode.send_replace(Mode::DeafAfter(marker.as_bytes()));
    }

    pub fn lose_replies_from(&self, marker: &'static [u8]) {
        self.mode.send_replace(Mode::DeafFrom(marker));
    }

    pub fn stall_commit_after(&self, marker: &'static str) {
        self.mode.send_replace(Mode::StallingCommitAfter(marker.as_bytes()));
    }

    pub fn stall_replies_after(&self, marker: &'static str) {
        self.mode.send_replace(Mode::StallingAfter(marker.as_bytes()));
    }

    pub fn lose_requests_from(&self, marker: &'static [u8]) {
        self.mode.send_replace(Mode::MuteFrom(marker));
    }

    /// Whether the marker has come, since the last restore.
    pub fn has_sprung(&self) -> bool {
        self.sprung.load(SeqCst)
    }

    pub fn stall(&self) {
        self.mode.send_replace(Mode::Stalled);
    }

    pub fn swap(&self, pairs: Pairs) {
        self.mode.send_replace(Mode::Swapping(pairs));
    }

    pub fn acknowledge_early(&self) {
        self.mode.send_replace(Mode::AcknowledgingEarly);
    }
}

fn holds(bytes: &[u8], marker: &[u8]) -> bool {
    memmem::find(bytes, marker).is_some()
}

/// Says whether there was any.
fn replace(bytes: &mut [u8], (old, new): (&[u8], &[u8])) -> bool {
    let places = Vec::from_iter(memmem::find_iter(bytes, old));
    places.iter().for_each(|at| bytes[*at..][..old.len()].copy_from_slice(new));
    !places.is_empty()
}

async fn relay(
    client: TcpStream,
    server: TcpStream,
    mut mode: watch::Receiver<Mode>,
    sprung: Arc<AtomicBool>,
) {
    for socket in [&client, &server] {
        let _ = socket.set_nodelay(true);
    }
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.into_split(), server.into_split());
    let (mut of_requests, mut of_replies) = (mode.clone(), mode.clone());
    let [deaf, mute, stalled] = [(); _].map(|()| AtomicBool::new(false));
    let spring = |trap: &AtomicBool| [trap, &sprung].map(|flag| flag.store(true, SeqCst));
    let requests = async {
        let (mut buffer, mut armed) = (vec![0; 64 << 10], false);
        while let Ok(count @ 1..) = from_client.read(&mut buffer).await {
            let bytes = &mut buffer[..count];
            match of_requests
                .wait_for(|mode| *mode != Mode::Stalled)
                .await
                .map_or(Mode::Open, |mode| *mode)
            {
                Mode::DeafAfter(marker) if holds(bytes, marker) => _ = spring(&deaf),
                Mode::StallingAfter(marker) if holds(bytes, marker) => _ = spring(&stalled),
                Mode::MuteFrom(marker) if holds(bytes, marker) => _ = spring(&mute),
                Mode::AcknowledgingEarly if replace(bytes, CONSUME) => _ = spring(&deaf),
                Mode::StallingCommitAfter(marker) => {
                    armed |= holds(bytes, marker);
                    stalled.fetch_or(armed && holds(bytes, b"COMMIT\0"), SeqCst);
                }
                Mode::Swapping(pairs) => pairs.iter().for_each(|pair| _ = replace(bytes, *pair)),
                _ => {}
            }
            if !mute.load(SeqCst) {
                to_server.write_all(bytes).await?;
            }
        }
        io::Result::Ok(())
    };
    let replies = async {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from_server.read(&mut buffer).await {
            let may_pass = |mode: &Mode| {
                if stalled.load(SeqCst) { *mode == Mode::Open } else { *mode != Mode::Stalled }
            };
            let bytes = &mut buffer[..count];
            match of_replies.wait_for(may_pass).await.map_or(Mode::Open, |mode| *mode) {
                Mode::DeafFrom(marker) if holds(bytes, marker) => _ = spring(&deaf),
                Mode::Swapping(pairs) => {
                    pairs.iter().for_each(|(ours, theirs)| _ = replace(bytes, (theirs, ours)))
                }
                _ => {}
            }
            if !deaf.load(SeqCst) {
                to_client.write_all(bytes).await?;
            }
        }
        io::Result::Ok(())
    };
    tokio::select! {
        biased;
        _ = async { mode.wait_for(|mode| *mode == Mode::Cut).await.is_ok() } => {}
        _ = requests => {}
        _ = replies => {}
    }
}
