//! Real workers fail, Nixie captures and replays, and they succeed. See end2end/workers.

use std::process::Command;

use nixie_api::MessageState::{FailedAgain, Replayed};
use serde_json::{Value, json};

use crate::support::*;

async fn worker(broker: &Broker, program: &str, script: &str, arguments: &[&str]) -> Process {
    let mut command = Command::new(program);
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../end2end/workers"));
    command.arg(script).arg(broker.url()).args(arguments);
    let mut worker = Process::spawn(command);
    worker.line_after("ready").await;
    worker
}

/// The framework, the origin and the message type, then the failure's type and text.
async fn told(server: &Server) -> Value {
    server.await_count("", 1).await;
    let message = server.message(1).await.summary;
    json!([
        message.framework,
        message.origin,
        message.message_type,
        message.failure.kind,
        message.failure.message
    ])
}

/// Each worker fails its first replay too, retries included. Returns what it says of the second.
async fn second_replay(server: &Server, worker: &mut Process) -> String {
    server.await_count("", 2).await;
    server.replay(&[2]).await;
    assert_eq!(server.states().await, [FailedAgain, Replayed]);
    worker.line_after("paid ").await
}

async fn broker_with_dlq() -> Broker {
    let broker = Broker::empty().await;
    broker.declare("dlq", &[]).await;
    broker
}

#[tokio::test]
async fn celery() {
    let (broker, database) = (broker_with_dlq().await, Database::sqlite());
    let mut worker = worker(&broker, &setting("PYTHON"), "celery_worker.py", &[]).await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    assert_eq!(told(&server).await, json!(["celery", "work", "pay", null, null]));

    let message = server.message(1).await;
    let task_id = message
        .headers
        .iter()
        .find(|header| header.name == "id")
        .map(|header| header.value.value.clone());
    assert_eq!(message.summary.message_id, task_id);
    server.edit(1, 0, json!({"body": message.body.text.replace("ORD-1", "ORD-2")})).await;
    let replay = server.perform(json!({"action": "replay", "ids": [1], "new_ids": true})).await;
    assert_eq!(replay.summary.changes["Sets the header retries to 0"], 1);
    assert_eq!(second_replay(&server, &mut worker).await, "ORD-2 on run 6");
}

#[tokio::test]
async fn dramatiq() {
    let (broker, database) = (broker_with_dlq().await, Database::sqlite());
    let mut worker = worker(&broker, &setting("PYTHON"), "dramatiq_worker.py", &[]).await;
    let server = Server::start(&broker.url(), &database, &["--queue", "work.XQ"]).await;
    assert_eq!(
        told(&server).await,
        json!(["dramatiq", "work", "pay", "TimeoutError", "The gateway is down"])
    );

    let replay = server.replay(&[1]).await;
    assert_eq!(replay.summary.changes["Sets options.retries in the body to 0"], 1);
    assert_eq!(second_replay(&server, &mut worker).await, "ORD-1 on run 6");
}

#[tokio::test]
async fn rascal() {
    let (broker, database) = (broker_with_dlq().await, Database::sqlite());
    let mut worker = worker(&broker, "node", "rascal_worker.js", &[]).await;
    let server = Server::start(&broker.url(), &database, &[]).await;
    assert_eq!(told(&server).await, json!(["rascal", "work", null, null, "The gateway is down"]));

    server.replay(&[1]).await;
    assert_eq!(second_replay(&server, &mut worker).await, "ORD-1 on run 6");
}

/// Its first replay fails too, which would lose the message if the failure stamp were left on.
#[tokio::test]
async fn symfony_messenger() {
    for serializer in ["php", "base64", "json"] {
        let (broker, database) = (broker_with_dlq().await, Database::sqlite());
        let mut worker = worker(&broker, "php", "symfony_worker.php", &[serializer, "5"]).await;
        let server = Server::start(&broker.url(), &database, &[]).await;
        let expected = json!([
            "symfony-messenger",
            "work",
            r"App\Pay",
            "RuntimeException",
            "The gateway is down"
        ]);
        assert_eq!(told(&server).await, expected, "{serializer}");
        assert!(
            server.message(1).await.summary.failure.trace.unwrap().starts_with("#0 "),
            "{serializer}"
        );

        server.replay(&[1]).await;
        assert_eq!(second_replay(&server, &mut worker).await, "ORD-1 on run 6", "{serializer}");
    }
}

#[tokio::test]
async fn a_try_that_symfony_rejected_and_then_retried_is_held() {
    let (broker, database) = (broker_with_dlq().await, Database::sqlite());
    broker
        .policy("work", json!({"dead-letter-exchange": "", "dead-letter-routing-key": "dlq"}))
        .await;
    let mut worker = worker(&broker, "php", "symfony_worker.php", &["php", "1"]).await;
    assert_eq!(worker.line_after("paid ").await, "ORD-1 on run 2");
    let server = Server::start(&broker.url(), &database, &[]).await;
    server.await_count("", 1).await;
    let report = server.report(&server.plan_replay(&[1]).await).await;
    assert!(
        report[0].starts_with("held") && report[0].contains("a retry may have succeeded"),
        "{report:?}"
    );
}

#[tokio::test]
async fn a_row_in_the_config_file_teaches_ones_own_headers() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let row = "[[frameworks]]\nname = 'acme'\nrecognise = ['acme-id']\nid = 'acme-id'\n\
               error_text = 'acme-error'\norigin = 'acme-queue'\nreset = ['acme-tries']";
    let server = Server::configured(&broker.url(), &database, row).await;
    let headers =
        [("acme-id", "7"), ("acme-error", "no"), ("acme-queue", "work"), ("acme-tries", "3")];
    let copy = |amqp_id| {
        headers.iter().fold(letter(amqp_id, "pay"), |letter, (name, value)| {
            letter.with_header(name, text(value))
        })
    };
    broker.publish("dlq", &[copy("a")]).await;
    assert_eq!(told(&server).await, json!(["acme", "work", null, null, "no"]));
    assert_eq!(server.message(1).await.fixed_headers, ["acme-error", "acme-queue", "acme-tries"]);

    broker.publish("dlq", &[copy("b")]).await;
    server.await_count("message_id:7", 2).await;
    assert_eq!(json!(server.replay(&[1, 2]).await.plan), json!({"send": 1, "duplicate": 1}));
    let headers = broker.take_all("work").await[0].properties.headers().clone().unwrap();
    assert_eq!(
        (headers.inner().get("acme-tries"), headers.inner().get("acme-error")),
        (Some(&text("0")), None)
    );
}

#[tokio::test]
async fn a_wrapped_message_is_shown_edited_sent_and_linked_as_the_one_inside() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let report = |body: &str, headers: Value| {
        let report = json!({"Queue": "work", "Exchange": "shop", "RoutingKey": "paid", "Message": body,
            "Exception": "System.Exception: no", "BasicProperties": {"Type": "Pay", "Headers": headers}});
        let mut letter = letter("", &report.to_string());
        letter.properties =
            letter.properties.with_type("EasyNetQ.SystemMessages.Error, EasyNetQ".into());
        letter
    };
    let first = report(r#"{"currency":"XXX"}"#, json!({}));
    broker.publish("dlq", std::slice::from_ref(&first)).await;
    server.await_count("body.currency:XXX", 1).await;
    let received =
        Api::ok(server.request(reqwest::Method::GET, "/messages/1/body?form=wrapped")).await;
    assert_eq!(received.bytes().await.unwrap(), first.body);

    server.edit(1, 0, json!({"body": r#"{"currency":"EUR"}"#})).await;
    server.replay(&[1]).await;
    let sent = broker.take_all("work").await.remove(0);
    let headers = sent.properties.headers().as_ref().unwrap().inner();
    assert_eq!(
        (sent.routing_key.as_str(), sent.properties.kind(), headers.len()),
        ("paid", &Some("Pay".into()), 2)
    );
    let attempt = header(&sent, "x-nixie-attempt");
    broker
        .publish(
            "dlq",
            &[report(str::from_utf8(&sent.data).unwrap(), json!({"x-nixie-attempt": attempt}))],
        )
        .await;
    server.await_count("state:failed_again", 1).await;
}
