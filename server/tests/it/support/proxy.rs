//! A TCP proxy to one of the test's own servers, with faults on demand.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Open,
    Cut,
    /// From the first request that holds these bytes on, its connection's replies are lost.
    DeafAfter(&'static [u8]),
    /// Replaces the first byte of each occurrence in a request with one that is not UTF-8.
    Spoiling(&'static [u8]),
}

pub struct Proxy {
    pub port: String,
    mode: watch::Sender<Mode>,
}

impl Proxy {
    pub async fn to(port: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port().to_string(),
            mode: watch::Sender::new(Mode::Open),
        };
        let (upstream, mode) = (format!("127.0.0.1:{port}"), proxy.mode.subscribe());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(&upstream).await.unwrap();
                tokio::spawn(relay(client, server, mode.clone()));
            }
        });
        proxy
    }

    pub fn cut(&self) {
        self.mode.send_replace(Mode::Cut);
    }

    pub fn restore(&self) {
        self.mode.send_replace(Mode::Open);
    }

    pub fn lose_replies_after(&self, marker: &'static str) {
        self.mode.send_replace(Mode::DeafAfter(marker.as_bytes()));
    }

    pub fn spoil(&self, marker: &'static str) {
        self.mode.send_replace(Mode::Spoiling(marker.as_bytes()));
    }
}

async fn relay(client: TcpStream, server: TcpStream, mut mode: watch::Receiver<Mode>) {
    for socket in [&client, &server] {
        socket.set_nodelay(true).unwrap();
    }
    let ((from_client, to_client), (from_server, to_server)) =
        (client.into_split(), server.into_split());
    let (current, deaf) = (mode.clone(), watch::Sender::new(false));
    let requests = copy(from_client, to_server, |bytes| {
        let find = |marker: &[u8]| bytes.windows(marker.len()).position(|window| window == marker);
        match *current.borrow() {
            Mode::DeafAfter(marker) if find(marker).is_some() => drop(deaf.send_replace(true)),
            Mode::Spoiling(marker) => find(marker).into_iter().for_each(|at| bytes[at] = 0xff),
            _ => {}
        }
        true
    });
    let replies = copy(from_server, to_client, |_| !*deaf.borrow());
    tokio::select! {
        biased;
        _ = async { mode.wait_for(|mode| *mode == Mode::Cut).await.is_ok() } => {}
        () = requests => {}
        () = replies => {}
    }
}

async fn copy(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut passes: impl FnMut(&mut [u8]) -> bool,
) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        if passes(&mut buffer[..count]) && to.write_all(&buffer[..count]).await.is_err() {
            break;
        }
    }
}
