//! Metrics, the log, and the limits on a request.

use std::io::{Read, Write};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(metrics_tell_what_waits_and_what_was_done);

async fn metrics_tell_what_waits_and_what_was_done(database: Database) {
    let (broker, server) = reconciled(&database, "left.file = 'rows.csv'").await;
    let odd = "a \"b\" \\ c";
    broker.work_queue(odd, &[]).await;
    dead_letters(&broker, &server, &numbered(4)).await;
    dead_letters_from(odd, &broker, &server, &numbered(1)).await;
    server.replay(&[1, 5]).await;
    server.perform(json!({"action": "discard", "ids": [2]})).await;
    database
        .execute("UPDATE messages SET captured_at = captured_at - (10 - id) * 1000000000")
        .await;

    let prometheus = server.token("prometheus", "viewer", &[]).await;
    let value = async |series: &str| {
        let text = prometheus.metrics().await;
        text.lines()
            .find_map(|line| line.strip_prefix(series)?.rsplit(' ').next()?.parse::<i64>().ok())
    };
    for (series, expected) in [
        (r#"nixie_open_messages{origin="work"}"#, 2),
        (r#"nixie_open_messages{origin="a \"b\" \\ c"}"#, 0),
        (r#"nixie_in_doubt_messages{origin="work"}"#, 0),
        (r#"nixie_outcomes_total{action="replay",outcome="done"}"#, 2),
        ("nixie_captured_total", 5),
        ("nixie_capture_up", 1),
        ("nixie_capture_lag_messages", 0),
        ("nixie_database_writable", 1),
    ] {
        assert_eq!(value(series).await, Some(expected), "{series}");
    }
    let age =
        async || value(r#"nixie_oldest_open_age_seconds{origin="work"}"#).await.unwrap() / 1000;
    assert_eq!(age().await, 7);
    server.perform(json!({"action": "restore", "ids": [2]})).await;
    assert_eq!(age().await, 8);

    let (rules, shown) = (include_str!("../../../docs/alerts.yml"), prometheus.metrics().await);
    let named = Vec::from_iter(
        rules
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("nixie_")),
    );
    assert!(
        named.len() > 5 && named.iter().all(|name| shown.contains(&format!("\n{name}"))),
        "{named:?}"
    );

    broker.delete("dlq").await;
    until("capture is down", async || value("nixie_capture_up").await == Some(0)).await;
    // Another consumer is the only active one, and takes a single message.
    server.signal("STOP");
    broker
        .declare("dlq", &[("x-single-active-consumer", lapin::types::AMQPValue::Boolean(true))])
        .await;
    broker.channel.basic_qos(1, Default::default()).await.unwrap();
    let _rival = broker.subscribe("dlq").await;
    server.signal("CONT");
    broker.publish("dlq", &numbered(4)).await;
    until("its lag shows", async || value("nixie_capture_lag_messages").await == Some(3)).await;
}

#[tokio::test]
async fn each_line_of_the_log_is_json_and_a_request_has_its_id() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let mut serve =
        nixie(&["serve", "--broker", &broker.url(), "--queue", "dlq", "--database", &database.url]);
    serve.env("NIXIE_LOG_FORMAT", "json");
    let server = Server::run(serve).await;
    let id_of = async |given: &str| {
        let reply = server
            .request(Method::GET, "/messages?q=private:words")
            .header("x-request-id", given)
            .send()
            .await
            .unwrap();
        reply.headers()["x-request-id"].to_str().unwrap().to_owned()
    };
    assert_eq!(
        (id_of("from-the-proxy").await, id_of("not \" plain").await.len()),
        ("from-the-proxy".into(), 36)
    );

    let log = server.output();
    let lines =
        log.lines().filter(|line| !line.contains("http://") && !line.starts_with("Create the"));
    let lines = Vec::from_iter(lines.map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let line = lines.iter().find(|line| line["span"]["id"] == "from-the-proxy").unwrap();
    assert_eq!(
        json!([line["status"], line["span"]["actor"], line["span"]["path"]]),
        json!([400, "token:admin", "/api/v1/messages"])
    );
    assert!(!log.contains("private"));
}

#[tokio::test]
async fn a_request_past_a_limit_is_refused_before_it_is_read() {
    let database = Database::sqlite();
    let (_broker, server) = start(&database).await;
    let long =
        Api::problem(server.request(Method::GET, &format!("/audit?actor={}", "x".repeat(17_000))))
            .await;
    assert_eq!((long.status, &*long.detail), (414, "A URL takes at most 16 KiB."));
    for (request, length) in
        [("POST /api/v1/operations", 2 << 20), ("PUT /api/v1/messages/1/body", 129 << 20)]
    {
        let mut socket =
            std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(crate::PATIENCE)).unwrap();
        write!(socket, "{request} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {length}\r\n\r\n").unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        assert!(
            reply.starts_with("HTTP/1.1 413") && reply.contains("at most 1 MiB, or 128 MiB"),
            "{reply}"
        );
    }
}
