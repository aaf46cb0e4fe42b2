//! What capture keeps, and from where.

use lapin::types::AMQPValue;
use nixie_api::{Health, Page, Queue};
use serde_json::json;

use crate::support::*;

on_both_databases!(
    quorum_queues_are_mirrored_with_origin_reason_and_times,
    headers_that_make_no_sense_never_stop_a_message,
);

async fn quorum_queues_are_mirrored_with_origin_reason_and_times(database: Database) {
    let broker = Broker::empty().await;
    let quorum = [("x-queue-type", text("quorum"))];
    broker.declare("dlq", &quorum).await;
    broker.work_queue("work", &quorum).await;
    broker.work_queue("brief", &[("x-message-ttl", AMQPValue::LongInt(0))]).await;
    let server = Server::start(&broker.url(), &database, &[]).await;

    let mut rejected = letter("a", "{}");
    rejected.properties =
        rejected.properties.with_timestamp(1_700_000_000).with_type("OrderPlaced".into());
    dead_letters(&broker, &server, &[rejected]).await;
    broker.publish("brief", &[letter("b", "{}")]).await;
    server.await_count("", 2).await;

    let messages = server.messages("").await;
    let told: Vec<_> = messages
        .iter()
        .map(|m| json!([m.queue, m.origin, m.reason, m.message_id, m.message_type]))
        .collect();
    assert_eq!(
        told,
        [
            json!(["dlq", "work", "rejected", "a", "OrderPlaced"]),
            json!(["dlq", "brief", "expired", "b", null])
        ]
    );
    assert_eq!(json!(messages[0].published_at), "2023-11-14T22:13:20Z");
    assert!(
        messages[0].published_at < messages[0].failed_at
            && messages[0].failed_at <= Some(messages[0].captured_at)
    );
    let queue = server.queue().await;
    assert_eq!((queue.health, queue.captured), (Health::Capturing, 2));

    server.replay(&[1]).await;
    assert_eq!(broker.take_bodies("work").await, ["{}"]);
    assert!(server.terminate().await.success());
    assert_eq!(broker.depth("dlq").await, 0);
}

async fn headers_that_make_no_sense_never_stop_a_message(database: Database) {
    let (broker, server) = start(&database).await;
    let nonsense = "'); DROP TABLE messages; --\0\n<script>".repeat(500);
    let names = [
        "x-death",
        "x-exception-message",
        "x-exception-type",
        "x-original-queue",
        "x-original-routingKey",
        "x-nixie-attempt",
        "__TypeId__",
    ];
    let confused = |value: AMQPValue| {
        names.iter().fold(letter("", ""), |letter, name| letter.with_header(name, value.clone()))
    };
    let values = [
        text(&nonsense),
        AMQPValue::LongString(vec![0xff, 0].into()),
        AMQPValue::Void,
        AMQPValue::LongLongInt(-1),
    ];
    broker.publish("dlq", &values.map(confused)).await;

    server.await_count("", 4).await;
    assert_eq!(server.message(1).await.summary.failure.message.unwrap(), nonsense);
    assert_eq!(json!(server.plan_replay(&[1, 2, 3, 4]).await.plan), json!({"blocked": 4}));
}

#[tokio::test]
async fn large_messages_behind_small_ones_do_not_fill_the_memory() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    broker.publish("dlq", &numbered(100)).await;
    let large = [Letter { body: vec![b'x'; 5 << 20], ..Letter::default() }];
    for _ in 0..100 {
        broker.publish("dlq", &large).await;
    }
    let server = Server::start(&broker.url(), &database, &[]).await;
    server.await_count("", 200).await;
    let peak = server.peak_memory_mib();
    assert!(peak < 300, "{peak} MiB for a backlog of 500");
}

#[tokio::test]
async fn a_queue_that_delivers_nothing_is_not_shown_as_healthy() {
    let (broker, database) = (Broker::empty().await, Database::sqlite());
    broker.declare("dlq", &[("x-queue-type", text("stream"))]).await;
    broker.publish("dlq", &numbered(1)).await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    let problem = eventually("it says so", async || server.queue().await.problem).await;
    assert!(problem.contains("may be a stream"), "{problem}");
}

#[tokio::test]
async fn amqps_works_with_a_private_ca_and_with_a_client_certificate() {
    let broker = Broker::new().await;
    let file = |name| format!("{}/{name}", setting("CERTIFICATES"));
    let (ca, cert, key) = (file("ca.pem"), file("guest.pem"), file("guest.key"));
    let address = format!("localhost:{}/{}", setting("AMQPS_PORT"), broker.vhost);
    for (url, flags) in [
        (format!("amqps://guest:guest@{address}"), &["--broker-ca", &ca][..]),
        (
            format!("amqps://{address}?auth_mechanism=external"),
            &["--broker-ca", &ca, "--broker-cert", &cert, "--broker-key", &key],
        ),
    ] {
        let database = Database::sqlite();
        let server = Server::start(&url, &database, flags).await;
        let ids = dead_letters(&broker, &server, &[letter("a", "secret")]).await;
        server.replay(&ids).await;
        assert_eq!(broker.take_bodies("work").await, ["secret"]);
        server.terminate().await;
    }
}

#[tokio::test]
async fn a_config_file_names_several_brokers_and_virtual_hosts() {
    let brokers = [Broker::new().await, Broker::new().await, Broker::new().await];
    let (proxy, database) = (Proxy::to(&setting("AMQP_PORT")).await, Database::sqlite());
    let entries = [
        ("eu", brokers[0].url()),
        ("eu", brokers[1].url()),
        ("us", brokers[2].url_at("guest:guest", &proxy.port)),
    ];
    let entries = entries.map(|(name, url)| {
        format!("[[brokers]]\r\nname = '{name}'\r\nurl = '{url}'\r\nqueues = ['dlq']\r\n")
    });
    let config = database.folder.path().join("nixie.toml");
    std::fs::write(
        &config,
        format!("\u{feff}database = 'sqlite://beside.db'\r\n{}", entries.concat()),
    )
    .unwrap();
    let server = Server::run(nixie(&["serve", "--config", config.to_str().unwrap()])).await;

    // The same id in each: three pieces of work.
    for broker in brokers.iter().chain(&brokers) {
        dead_letters(broker, &server, &[letter("a", &broker.vhost)]).await;
    }
    assert_eq!(server.get::<Page<Queue>>("/queues").await.items.len(), 3);
    assert_eq!(server.count("broker:eu").await, 4);
    assert_eq!(
        json!(server.replay(&server.ids("").await).await.plan),
        json!({"send": 3, "duplicate": 3})
    );
    for broker in &brokers {
        assert_eq!(broker.take_bodies("work").await, [broker.vhost.as_str()]);
    }
    assert!(database.folder.path().join("beside.db").exists());
}
