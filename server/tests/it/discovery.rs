//! What the management API adds: finding queues, patterns, and origins from bindings.

use lapin::{ExchangeKind, types::AMQPValue};
use nixie_api::{Discovery, Health};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(an_administrator_starts_and_stops_a_queue_that_was_found);

async fn serve(broker: &Broker, database: &Database, more: &[&str]) -> Server {
    let (url, management) = (broker.url(), Broker::management_url());
    let arguments =
        ["serve", "--broker", &url, "--management", &management, "--database", &database.url];
    Server::run(nixie(&[&arguments, more].concat())).await
}

fn to(queue: &str) -> [(&'static str, AMQPValue); 2] {
    [("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text(queue))]
}

/// `ship` rejects to `wait.dlq`, which leads back to it, and holds a message.
async fn retry_loop(broker: &Broker) {
    broker.declare("ship", &to("wait.dlq")).await;
    broker
        .policy("wait.dlq", json!({"dead-letter-exchange": "", "dead-letter-routing-key": "ship"}))
        .await;
    broker.declare("wait.dlq", &[]).await;
    broker.publish("wait.dlq", &numbered(1)).await;
}

async fn an_administrator_starts_and_stops_a_queue_that_was_found(database: Database) {
    let broker = Broker::new().await;
    retry_loop(&broker).await;
    broker.publish("dlq", &numbered(2)).await;
    let server = serve(&broker, &database, &[]).await;
    let expected = json!([{"broker": "default", "vhost": broker.vhost, "queue": "dlq", "depth": 2, "feeders": ["work"], "mirrored": false, "caution": null}]);
    until("the broker reports all", async || {
        json!(server.get::<Discovery>("/discovery").await.items) == expected
    })
    .await;

    let start = |server: &Server, queue| {
        server
            .request(Method::POST, "/queues")
            .json(&json!({"broker": "default", "vhost": broker.vhost, "queue": queue}))
    };
    assert!(Api::problem(start(&server, "wait.dlq")).await.detail.contains("retry loop"));
    assert!(Api::problem(start(&server, "work")).await.detail.contains("no dead-letter queue"));
    Api::ok(start(&server, "dlq")).await;
    server.await_count("", 2).await;
    server.stop_mirroring().await;
    assert_eq!(broker.consumers("dlq").await, 0);
    server.terminate().await;

    // The stop outlasts a restart, and a flag that names the queue.
    broker.publish("dlq", &numbered(1)).await;
    broker.declare("other", &[]).await;
    let server = serve(&broker, &database, &["--queue", "dlq,other"]).await;
    until("capture has begun", async || broker.consumers("other").await == 1).await;
    assert_eq!((broker.consumers("dlq").await, server.count("").await), (0, 2));
    Api::ok(start(&server, "dlq")).await;
    server.await_count("", 3).await;
    assert_eq!(server.audit("").await.len(), 3);
    server.terminate().await;

    // Starting it again left it to the flag.
    let server = serve(&broker, &database, &["--queue", "other"]).await;
    broker.publish("other", &numbered(1)).await;
    server.await_count("queue:other", 1).await;
    assert_eq!(broker.consumers("dlq").await, 0);
}

#[tokio::test]
async fn a_queue_that_was_picked_on_another_host_is_left_alone() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    broker.declare("other", &[]).await;
    let server = serve(&broker, &database, &[]).await;
    let queue = json!({"broker": "default", "vhost": broker.vhost, "queue": "dlq"});
    until("it is offered", async || !server.get::<Discovery>("/discovery").await.items.is_empty())
        .await;
    Api::ok(server.request(Method::POST, "/queues").json(&queue)).await;
    server.terminate().await;

    database.execute("UPDATE queues SET picked_host = 'staging.example'").await;
    broker.publish("dlq", &numbered(1)).await;
    broker.publish("other", &numbered(1)).await;
    let server = serve(&broker, &database, &["--queue", "other"]).await;
    server.await_count("queue:other", 1).await;
    assert_eq!((broker.consumers("dlq").await, broker.depth("dlq").await), (0, 1));
}

#[tokio::test]
async fn a_picked_queue_is_let_go_when_it_joins_a_retry_loop() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let server = serve(&broker, &database, &[]).await;
    let queue = json!({"broker": "default", "vhost": broker.vhost, "queue": "dlq"});
    until("it is offered", async || !server.get::<Discovery>("/discovery").await.items.is_empty())
        .await;
    Api::ok(server.request(Method::POST, "/queues").json(&queue)).await;
    until("it is mirrored", async || broker.consumers("dlq").await == 1).await;
    broker
        .policy("dlq", json!({"dead-letter-exchange": "", "dead-letter-routing-key": "work"}))
        .await;
    until("it is let go", async || server.queue().await.health == Health::Idle).await;
    assert_eq!(broker.consumers("dlq").await, 0);
}

#[tokio::test]
async fn a_pattern_picks_up_new_queues_on_any_page_and_never_a_wait_queue() {
    let (broker, database) = (Broker::empty().await, Database::sqlite());
    retry_loop(&broker).await;
    for number in 0..500 {
        let options = lapin::options::QueueDeclareOptions::exclusive();
        broker
            .channel
            .queue_declare(format!("filler-{number}").into(), options, Default::default())
            .await
            .unwrap();
    }
    let server = serve(&broker, &database, &["--queue", "*.dlq"]).await;
    broker.declare("zebra.dlq", &[]).await;
    broker.publish("zebra.dlq", &numbered(1)).await;
    server.await_count("queue:zebra.dlq", 1).await;
    assert_eq!(
        (server.queue().await.name.as_str(), broker.depth("wait.dlq").await),
        ("zebra.dlq", 1)
    );
}

#[tokio::test]
async fn bindings_tell_the_origin_only_where_one_queue_fits() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    broker.work_queue("other", &[]).await;
    broker
        .exchange("events", ExchangeKind::Topic, &[("work", "order.*"), ("other", "*.paid")])
        .await;
    broker
        .declare("wait", &[&to("other")[..], &[("x-message-ttl", AMQPValue::LongInt(0))]].concat())
        .await;
    broker.publish("wait", &[letter("waited", "")]).await;
    until("it has waited", async || broker.depth("other").await == 1).await;
    let waited = broker.take_all("other").await.remove(0).properties;
    let failed = |key: &str| {
        (letter(key, key).with_header("x-exception-message", text("no")))
            .with_header("x-original-exchange", text("events"))
            .with_header("x-original-routingKey", text(key))
    };
    broker
        .publish(
            "dlq",
            &[
                failed("order.placed"),
                failed("order.paid"),
                Letter { properties: waited, body: "waited".into() },
            ],
        )
        .await;
    let server = serve(&broker, &database, &["--queue", "dlq"]).await;
    server.await_count("", 3).await;
    assert_eq!(
        json!(Vec::from_iter(server.messages("").await.into_iter().map(|message| message.origin))),
        json!(["work", null, "other"])
    );

    let replay = server.replay(&[1, 2, 3]).await;
    assert_eq!(
        server.report(&replay).await[1],
        "blocked skipped: It may have failed in any of other, work. Choose a target."
    );
    assert_eq!(Vec::from_iter(replay.summary.warnings.into_values()), [2]);
    assert_eq!(
        (broker.take_bodies("work").await, broker.take_bodies("other").await),
        (vec!["order.placed".into()], vec!["waited".into()])
    );
}

#[tokio::test]
async fn a_renamed_queue_is_redirected() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let config = database.folder.path().join("nixie.toml");
    let entry = format!(
        "[[brokers]]\nurl = '{}'\nqueues = ['dlq']\nredirects = {{ work = 'work.v2' }}",
        broker.url()
    );
    std::fs::write(&config, entry).unwrap();
    let server = Server::run(nixie(&[
        "serve",
        "--config",
        config.to_str().unwrap(),
        "--database",
        &database.url,
    ]))
    .await;
    let ids = dead_letters(&broker, &server, &[letter("a", "pay"), letter("a", "pay")]).await;
    broker.work_queue("work.v2", &[]).await;

    server.replay(&ids).await;
    assert_eq!(
        (broker.take_bodies("work.v2").await.len(), server.count("state:duplicate").await),
        (1, 1)
    );
}
