//! A TCP proxy to one of the test's own servers, with faults on demand.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Open,
    Cut,
    /// From the first request that holds these bytes on, its connection's replies are lost.
    DeafAfter(&'static [u8]),
    /// Once a request has held these bytes, the reply to the next COMMIT waits for a restore.
    StallingCommitAfter(&'static [u8]),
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

    pub fn stall_commit_after(&self, marker: &'static str) {
        self.mode.send_replace(Mode::StallingCommitAfter(marker.as_bytes()));
    }

    pub fn spoil(&self, marker: &'static str) {
        self.mode.send_replace(Mode::Spoiling(marker.as_bytes()));
    }
}

async fn relay(client: TcpStream, server: TcpStream, mut mode: watch::Receiver<Mode>) {
    for socket in [&client, &server] {
        socket.set_nodelay(true).unwrap();
    }
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.into_split(), server.into_split());
    let (current, mut later) = (mode.clone(), mode.clone());
    let [deaf, stalled] = [(); 2].map(|()| AtomicBool::new(false));
    let requests = async {
        let (mut buffer, mut armed) = (vec![0; 64 << 10], false);
        while let Ok(count @ 1..) = from_client.read(&mut buffer).await {
            let bytes = &mut buffer[..count];
            let find =
                |marker: &[u8]| bytes.windows(marker.len()).position(|window| window == marker);
            match *current.borrow() {
                Mode::DeafAfter(marker) if find(marker).is_some() => deaf.store(true, SeqCst),
                Mode::StallingCommitAfter(marker) => {
                    armed |= find(marker).is_some();
                    stalled.fetch_or(armed && find(b"COMMIT\0").is_some(), SeqCst);
                }
                Mode::Spoiling(marker) => find(marker).into_iter().for_each(|at| bytes[at] = 0xff),
                _ => {}
            }
            to_server.write_all(bytes).await?;
        }
        io::Result::Ok(())
    };
    let replies = async {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from_server.read(&mut buffer).await {
            if stalled.load(SeqCst) {
                drop(later.wait_for(|mode| *mode == Mode::Open).await);
            }
            if !deaf.load(SeqCst) {
                to_client.write_all(&buffer[..count]).await?;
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
