//! Where a replay goes, and what happens when it dies again.

use lapin::{ExchangeKind, message::Delivery, types::AMQPValue};
use nixie_api::{HistoryKind, MessageState::*, OperationState};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    an_edit_reaches_only_the_queue_that_failed_and_can_die_and_be_replayed_again,
    a_message_with_another_users_id_is_replayed_without_it,
    copied_headers_on_another_message_release_no_claim,
    a_republished_failure_shows_its_trace_and_needs_a_target,
    a_replay_whose_messages_fail_again_pauses_itself,
);

fn header_names(delivery: &Delivery) -> Vec<&str> {
    delivery.properties.headers().iter().flatten().map(|(name, _)| name.as_str()).collect()
}

async fn an_edit_reaches_only_the_queue_that_failed_and_can_die_and_be_replayed_again(
    database: Database,
) {
    let (broker, server) = start(&database).await;
    broker.work_queue("healthy", &[]).await;
    broker
        .exchange("events", ExchangeKind::Topic, &[("work", "order.*"), ("healthy", "order.#")])
        .await;
    broker.publish_to("events", "order.created", &[letter("o-1", "wrong")]).await;
    assert_eq!(broker.take_bodies("healthy").await, ["wrong"]);
    broker.reject("work", 1).await;
    server.await_count("", 1).await;

    Api::ok(
        server.request(Method::PUT, "/messages/1/body").header("if-match", "\"0\"").body("right"),
    )
    .await;
    assert_eq!(server.replay(&[1]).await.outcome.done, 1);
    assert_eq!((broker.depth("work").await, broker.depth("healthy").await), (1, 0));
    let replayed = broker.reject("work", 1).await.remove(0);
    assert_eq!(
        (&replayed.data[..], replayed.routing_key.as_str()),
        (&b"right"[..], "order.created")
    );
    assert_eq!(header_names(&replayed), ["x-nixie-attempt", "x-nixie-key"]);

    server.await_count("", 2).await;
    assert_eq!(server.states().await, [FailedAgain, Open]);
    assert_eq!(server.message(2).await.summary.previous_id, Some(1));
    let history = server.message(1).await.history;
    let kinds: Vec<_> = history.iter().rev().map(|entry| entry.kind).collect();
    use HistoryKind::{Captured, Died, Edited, Sent};
    assert_eq!(kinds, [Died, Captured, Edited, Sent, Died]);
    assert_eq!(history[0].related_id, Some(2));

    assert_eq!(server.replay(&[2]).await.outcome.done, 1);
    let again = broker.take_all("work").await;
    assert_eq!((again.len(), again[0].routing_key.as_str()), (1, "order.created"));
    let key = |delivery: &Delivery| {
        delivery.properties.headers().as_ref().unwrap().inner()["x-nixie-key"].clone()
    };
    assert_eq!(key(&again[0]), key(&replayed));
    assert_eq!(broker.depth("healthy").await, 0);
}

async fn a_message_with_another_users_id_is_replayed_without_it(database: Database) {
    let broker = Broker::new().await;
    let server = Server::start(&broker.user(".*", ".*", ".*").await, &database, &[]).await;
    let mut letters = numbered(3);
    letters[1].properties = letters[1].properties.clone().with_user_id("guest".into());
    let ids = dead_letters(&broker, &server, &letters).await;

    let replay = server.replay(&ids).await;
    assert_eq!(replay.summary.changes["Removes user_id, which names another user"], 1);
    let arrived = broker.take_all("work").await;
    assert_eq!(
        arrived.iter().map(|delivery| delivery.properties.user_id()).collect::<Vec<_>>(),
        [&None; 3]
    );
    assert_eq!(server.message(ids[1]).await.properties.user_id.unwrap(), "guest");
}

async fn copied_headers_on_another_message_release_no_claim(database: Database) {
    let (broker, server) = start(&database).await;
    broker.work_queue("next", &[]).await;
    let ids = dead_letters(&broker, &server, &[letter("pay-1", "pay")]).await;
    server.replay(&ids).await;
    let properties = broker.take_all("work").await.remove(0).properties;

    let elsewhere = Letter { properties: properties.clone(), body: "notify".into() };
    dead_letters_from("next", &broker, &server, &[elsewhere]).await;
    let next_step = Letter { properties: properties.clone(), body: "ship".into() };
    let follow_up =
        Letter { properties: properties.with_message_id("pay-2".into()), body: "again".into() };
    dead_letters(&broker, &server, &[follow_up, next_step]).await;
    assert_eq!(server.states().await, [Replayed, Open, Open, Open]);
    assert!(server.messages("").await.iter().all(|message| message.previous_id.is_none()));

    let anonymous = dead_letters(&broker, &server, &[letter("", "pay")]).await;
    server.replay(&anonymous).await;
    let properties = broker.take_all("work").await.remove(0).properties;
    dead_letters(&broker, &server, &[Letter { properties, body: "follow-up".into() }]).await;
    assert_eq!(server.message(anonymous[0]).await.summary.state, Replayed);

    let twin = dead_letters(&broker, &server, &[letter("pay-1", "pay")]).await;
    let plan = server.plan_replay(&twin).await;
    assert_eq!(
        server.report(&plan).await,
        ["held skipped: It was captured after its twin was replayed."]
    );
}

async fn a_republished_failure_shows_its_trace_and_needs_a_target(database: Database) {
    let (broker, server) = start(&database).await;
    let trace = "org.x.Wrapper: failed\n\tat a.B(B.java:1)\nCaused by: java.net.ConnectException: refused\n";
    let republished = |letter: Letter, exchange: &str| {
        (letter.with_header("x-exception-message", text("refused")))
            .with_header("x-exception-stacktrace", text(trace))
            .with_header("x-original-exchange", text(exchange))
            .with_header("x-original-routingKey", text("order.paid"))
            .with_header("retry-count", AMQPValue::LongLongInt(3))
    };
    broker.publish("dlq", &[republished(letter("", "{}"), "events")]).await;
    server.await_count("", 1).await;
    let message = server.message(1).await.summary;
    assert_eq!((message.framework.as_str(), message.origin), ("spring-amqp", None));
    assert_eq!(
        json!({"type": message.failure.kind, "message": message.failure.message, "trace": message.failure.trace}),
        json!({"type": "java.net.ConnectException", "message": "refused", "trace": trace})
    );

    let blocked = server.report(&server.plan_replay(&[1]).await).await;
    assert!(
        blocked[0].starts_with("blocked") && blocked[0].ends_with("Choose a target."),
        "{blocked:?}"
    );
    server.perform(json!({"action": "replay", "ids": [1], "target": "work"})).await;
    let arrived = broker.take_all("work").await.remove(0);
    assert_eq!(arrived.routing_key.as_str(), "order.paid");
    assert_eq!(header_names(&arrived), ["x-nixie-attempt", "x-nixie-key"]);

    // This time the headers name our exchange, which tells the queue.
    let second = Letter { properties: arrived.properties, body: arrived.data };
    broker.publish("dlq", &[republished(second, arrived.exchange.as_str())]).await;
    server.await_count("origin:work", 1).await;
    assert_eq!(server.states().await, [FailedAgain, Open]);
}

async fn a_replay_whose_messages_fail_again_pauses_itself(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(300)).await;
    broker.reject_after("work", 0).await;

    let plan = server.plan(json!({"action": "replay", "ids": ids})).await;
    server.steer(plan.id, "start").await;
    let paused = server.reaches(plan.id, OperationState::Paused).await;
    assert!(paused.note.unwrap().contains("failed again"));
    assert!([1, 11, 111].contains(&paused.outcome.done), "{:?}", paused.outcome);
    server.await_count("state:failed_again", paused.outcome.done).await;
    assert_eq!(server.count("state:open").await, 300);
}
