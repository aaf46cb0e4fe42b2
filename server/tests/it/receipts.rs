//! A consumer's word that a replay has worked.

use nixie_api::{MessageState::*, OperationState};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    a_receipt_comes_by_queue_or_by_http,
    a_receipt_overrules_a_wrong_settlement,
    an_nservicebus_acknowledgement_is_a_receipt_and_never_a_failure,
);

async fn a_receipt_comes_by_queue_or_by_http(database: Database) {
    let broker = Broker::new().await;
    let server = Server::start(&broker.url(), &database, &["--receipts", "nixie.receipts"]).await;
    let ids = dead_letters(&broker, &server, &numbered(3)).await;
    server.replay(&ids).await;
    let attempts: Vec<_> =
        broker.take_all("work").await.iter().map(|one| header(one, "x-nixie-attempt")).collect();

    let bodies = [&attempts[0], &format!("\"{}\"\n", attempts[0]), "not a receipt"];
    broker.publish("nixie.receipts", &bodies.map(|body| letter("", body))).await;
    server.await_count("", 4).await;
    let as_consumer =
        |method, path| server.anonymous(method, path).bearer_auth("a-token-for-receipts");
    let posted = as_consumer(Method::POST, "/api/v1/receipts")
        .json(&json!({"attempts": [attempts[1], "odd"]}));
    assert_eq!(Api::ok(posted).await.json::<Value>().await.unwrap(), json!({"unknown": ["odd"]}));
    assert_eq!(Api::problem(as_consumer(Method::GET, "/api/v1/messages")).await.status, 401);
    assert_eq!(server.states().await, [Processed, Processed, Replayed, Open]);
    let actors: Vec<_> =
        server.audit("action=processed").await.into_iter().map(|entry| entry.actor).collect();
    assert_eq!(server.audit("message=2&action=processed").await.len(), 1);
    assert_eq!(actors, ["system:nixie", "token:receipts"]);

    server.perform(json!({"action": "restore", "ids": [1]})).await;
    assert_eq!(
        server.report(&server.replay(&[1]).await).await,
        ["held skipped: It was replayed before, and then restored."]
    );
}

async fn a_receipt_overrules_a_wrong_settlement(database: Database) {
    let (broker, proxy, server) = start_with_proxy(&database).await;
    dead_letters(&broker, &server, &[letter("a", "pay"), letter("a", "pay")]).await;
    let plan = server.plan_replay(&[1]).await;
    proxy.lose_replies_after("x-nixie-attempt");
    server.steer(plan.id, "start").await;
    let arrived = eventually("it arrives", async || broker.take_all("work").await.pop()).await;
    proxy.cut();
    server.reaches(plan.id, OperationState::Done).await;
    proxy.restore();
    server
        .perform(
            json!({"action": "settle_not_sent", "ids": [1], "reason": "Not in the ledger yet"}),
        )
        .await;

    Api::ok(
        server
            .request(Method::POST, "/receipts")
            .json(&json!({"attempts": [header(&arrived, "x-nixie-attempt")]})),
    )
    .await;
    server.replay(&[1, 2]).await;
    assert_eq!(
        (server.states().await, broker.depth("work").await),
        (vec![Processed, Duplicate], 0)
    );
}

async fn an_nservicebus_acknowledgement_is_a_receipt_and_never_a_failure(database: Database) {
    let (broker, server) = start(&database).await;
    let failed = letter("a", "{}").with_header("NServiceBus.MessageId", text("a"));
    broker.publish("dlq", &[failed.with_header("NServiceBus.FailedQ", text("work"))]).await;
    server.await_count("", 1).await;
    server.replay(&[1]).await;

    let retry = broker.take_all("work").await.remove(0);
    let acknowledgement = |id: &str| {
        (letter("ack", "").with_header("NServiceBus.ControlMessage", text("True")))
            .with_header("ServiceControl.Retry.Successful", text("2026-03-01 12:00:00:000000 Z"))
            .with_header("ServiceControl.Retry.UniqueMessageId", text(id))
    };
    let ours = acknowledgement(&header(&retry, "ServiceControl.Retry.UniqueMessageId"));
    let queue = header(&retry, "ServiceControl.Retry.AcknowledgementQueue");
    broker.publish(&queue, &[ours, acknowledgement("a retry by another tool")]).await;
    server.await_count("", 2).await;
    assert_eq!(server.states().await, [Processed, Processed]);
}
