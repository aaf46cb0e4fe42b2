mod api;
mod broker;
mod command;
mod database;
mod events;
mod ledger;
mod process;
mod proxy;
mod server;
pub mod storm;

use std::time::{Duration, Instant};

pub use api::Api;
pub use broker::{Broker, Letter, header, letter, manage, text};
pub use command::{Ran, run, shell};
pub use database::Database;
pub use events::status_once;
pub use ledger::{FILES, reconciled, write_sides};
pub use process::Process;
pub use proxy::Proxy;
pub use server::{Server, TOKEN, command, nixie};

pub fn setting(name: &str) -> String {
    let name = format!("NIXIE_TEST_{name}");
    std::env::var(&name)
        .unwrap_or_else(|_| panic!("{name} is not set: run `scripts/test cargo test`"))
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::now_v7().simple())
}

/// Polls until the check gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(started.elapsed() < crate::PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(
            Duration::from_millis(5) + started.elapsed().min(Duration::from_secs(2)) / 20,
        )
        .await;
    }
}

pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

/// Serves it on loopback until the test ends, and returns its URL.
pub async fn listen(app: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

/// A virtual host with the queue `work`, which dead-letters to `dlq`, and a server that mirrors it.
pub async fn start(database: &Database) -> (Broker, Server) {
    let broker = Broker::new().await;
    let server = Server::start(&broker.url(), database, &[]).await;
    (broker, server)
}

/// The same, with these lines in the config's entry for `work`.
pub async fn start_with(database: &Database, origin: &str) -> (Broker, Server) {
    let broker = Broker::new().await;
    let server = Server::configured(&broker.url(), database, &work_origin(origin)).await;
    (broker, server)
}

/// The same as [`start`], but the server also has the management API.
pub async fn start_with_management(database: &Database) -> (Broker, Server) {
    let (broker, management) = (Broker::new().await, Broker::management_url());
    let server = Server::start(&broker.url(), database, &["--management", &management]).await;
    (broker, server)
}

/// The same as [`start`], but the server reaches the broker through a proxy.
pub async fn start_with_proxy(database: &Database) -> (Broker, Proxy, Server) {
    let (broker, proxy) = (Broker::new().await, Proxy::to(&setting("AMQP_PORT")).await);
    let server = Server::start(&broker.url_at("guest:guest", &proxy.port), database, &[]).await;
    (broker, proxy, server)
}

pub fn work_origin(lines: &str) -> String {
    format!("[[origins]]\nqueue = 'work'\n{lines}")
}

/// Has a consumer of `work` reject the letters, and returns their ids in Nixie, oldest first.
pub async fn dead_letters(broker: &Broker, server: &Server, letters: &[Letter]) -> Vec<i64> {
    dead_letters_from("work", broker, server, letters).await
}

pub async fn dead_letters_from(
    queue: &str,
    broker: &Broker,
    server: &Server,
    letters: &[Letter],
) -> Vec<i64> {
    let before = server.count("").await;
    broker.publish(queue, letters).await;
    broker.reject(queue, letters.len()).await;
    server.await_count("", before + letters.len() as i64).await;
    server.ids("").await.split_off(before as usize)
}

/// Letters with the ids and the bodies 0, 1, 2 and so on.
pub fn numbered(count: usize) -> Vec<Letter> {
    (0..count).map(|number| letter(&number.to_string(), &number.to_string())).collect()
}
