//! Targets that are missing, forbidden or full.

use futures_util::future::join_all;
use lapin::{ExchangeKind, types::AMQPValue};
use nixie_api::{MessageState::*, OperationState};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    a_deleted_queue_fails_its_messages_alone,
    a_return_in_the_middle_of_a_window_fails_that_message_alone,
);

/// Five messages from `work`, with one from `other` in the middle.
async fn mixed(broker: &Broker, server: &Server) -> Vec<i64> {
    broker.work_queue("other", &[]).await;
    let letters = numbered(5);
    for (queue, letters) in
        [("work", &letters[..2]), ("other", &letters[2..3]), ("work", &letters[3..])]
    {
        dead_letters_from(queue, broker, server, letters).await;
    }
    server.ids("").await
}

async fn a_deleted_queue_fails_its_messages_alone(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = mixed(&broker, &server).await;
    let plan = server.plan_replay(&ids).await;
    broker.delete("other").await;

    let gone = "The queue \"other\" does not exist. Declare it again, or choose another target.";
    let report = server.report(&server.finish(&plan).await).await;
    assert_eq!(
        report,
        ["send done", "send done", &format!("send failed: {gone}"), "send done", "send done"]
    );
    assert_eq!(server.states().await, [Replayed, Replayed, Open, Replayed, Replayed]);
    assert_eq!(broker.take_bodies("work").await, ["0", "1", "3", "4"]);
    assert_eq!(
        server.report(&server.plan_replay(&ids[2..3]).await).await,
        [format!("blocked skipped: {gone}")]
    );

    broker.work_queue("other", &[]).await;
    server.replay(&ids[2..3]).await;
    assert_eq!(broker.take_bodies("other").await, ["2"]);
}

/// With exchanges that an administrator built, and one of them bound to nothing, only the broker's
/// return tells that a message went nowhere.
async fn a_return_in_the_middle_of_a_window_fails_that_message_alone(database: Database) {
    let broker = Broker::new().await;
    let least = broker.user("^$", r"^nixie\.replay\.", "^dlq$").await;
    let server = Server::start(&least, &database, &[]).await;
    let ids = mixed(&broker, &server).await;
    broker.exchange("nixie.replay.work", ExchangeKind::Fanout, &[("work", "")]).await;
    broker.exchange("nixie.replay.other", ExchangeKind::Fanout, &[]).await;

    let report = server.report(&server.replay(&ids).await).await;
    assert!(report[2].starts_with("send failed: The broker returned it"), "{report:?}");
    assert_eq!(server.states().await, [Replayed, Replayed, Open, Replayed, Replayed]);
    assert_eq!(broker.take_bodies("work").await, ["0", "1", "3", "4"]);

    broker.exchange("nixie.replay.other", ExchangeKind::Fanout, &[("other", "")]).await;
    assert_eq!(server.replay(&ids[2..3]).await.outcome.done, 1, "its claim was released");
}

#[tokio::test]
async fn the_plan_names_the_permissions_to_grant_and_offers_the_default_exchange() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let server =
        Server::start(&broker.user("^$", r"^amq\.default$", "^dlq$").await, &database, &[]).await;
    broker.exchange("events", ExchangeKind::Direct, &[("work", "paid")]).await;
    broker.publish_to("events", "paid", &[letter("a", "routed")]).await;
    broker.publish("work", &[letter("b", "direct")]).await;
    broker.reject("work", 2).await;
    server.await_count("", 2).await;

    let report = server.report(&server.replay(&[1, 2]).await).await;
    assert!(
        report[0].contains("configure, write and read on the exchange \"nixie.replay.work\""),
        "{report:?}"
    );
    assert_eq!(broker.take_bodies("work").await, ["direct"]);

    let chosen = server
        .perform(json!({"action": "replay", "ids": [1], "allow_default_exchange": true}))
        .await;
    assert_eq!(chosen.summary.changes["Changes the routing key to the queue's name"], 1);
    assert_eq!(broker.take_bodies("work").await, ["routed"]);
}

#[tokio::test]
async fn what_would_close_the_channel_blocks_that_message_alone() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(5)).await;
    let header = |size| json!({"set_headers": [{"name": "big", "type": "string", "value": "x".repeat(size)}]});
    server.edit(ids[1], 0, header(131_000)).await;
    server.edit(ids[2], 0, header(130_900)).await;
    let too_large = vec![b'x'; 12_000_001];
    Api::ok(
        server
            .request(Method::PUT, &format!("/messages/{}/body", ids[3]))
            .header("if-match", "0")
            .body(too_large),
    )
    .await;

    let report = server.report(&server.replay(&ids).await).await;
    assert!(
        report[1].contains("frame_max") && report[3].contains("max_message_size"),
        "{report:?}"
    );
    assert_eq!(broker.take_bodies("work").await, ["0", "2", "4"]);
}

#[tokio::test]
async fn a_replay_into_a_mirrored_queue_is_blocked() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(1)).await;
    let plan = server.plan(json!({"action": "replay", "ids": ids, "target": "dlq"})).await;
    assert_eq!(json!(plan.plan), json!({"blocked": 1}));
}

#[tokio::test]
async fn with_the_management_api_a_replay_waits_for_room() {
    let database = Database::sqlite();
    let (broker, server) = start_with_management(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(25)).await;
    broker.policy("small", json!({"max-length": 10})).await;
    broker.work_queue("small", &[("x-max-length", AMQPValue::LongInt(20))]).await;
    broker.publish("small", &[letter("", "live")]).await;

    let replay = |ids| {
        server.plan(json!({"action": "replay", "ids": ids, "target": "small", "ramp": false}))
    };
    let plans = [replay(&ids[..12]).await, replay(&ids[12..]).await];
    join_all(plans.iter().map(|plan| server.steer(plan.id, "start"))).await;
    server.await_count("state:replayed", 9).await;
    let mut arrived = Vec::new();
    until("all have arrived", async || {
        arrived.extend(broker.take_bodies("small").await);
        arrived.len() == 26
    })
    .await;
    assert_eq!(arrived[0], "live");
    assert_eq!(server.count("").await, 25, "nothing was pushed out");
}

/// A stand-in for the management API gives the answer that it does while a new policy is on its way.
#[tokio::test]
async fn a_limit_that_the_management_api_has_not_heard_of_still_pauses_the_replay() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let unlimited =
        axum::Router::new().fallback(r#"{"arguments": {}, "effective_policy_definition": {}}"#);
    let management = listen(unlimited).await;
    let server = Server::start(&broker.url(), &database, &["--management", &management]).await;
    let ids = dead_letters(&broker, &server, &numbered(20)).await;
    broker.declare("full", &[("x-max-length", AMQPValue::LongInt(3))]).await;
    broker.publish("full", &numbered(3)).await;

    let plan =
        server.plan(json!({"action": "replay", "ids": ids, "target": "full", "ramp": false})).await;
    server.steer(plan.id, "start").await;
    assert_eq!(server.reaches(plan.id, OperationState::Paused).await.outcome.done, 1);
}

#[tokio::test]
async fn a_limit_in_bytes_is_kept_and_fails_only_what_could_never_fit() {
    let database = Database::sqlite();
    let (broker, server) = start_with_management(&database).await;
    let letters = [("a", 101), ("b", 60), ("c", 60)].map(|(id, size)| letter(id, &id.repeat(size)));
    let ids = dead_letters(&broker, &server, &letters).await;
    broker.work_queue("small", &[("x-max-length-bytes", AMQPValue::LongInt(100))]).await;

    let plan = server
        .plan(json!({"action": "replay", "ids": ids, "target": "small", "ramp": false}))
        .await;
    server.steer(plan.id, "start").await;
    server
        .operation_once(plan.id, |waiting| waiting.outcome.done == 1 && waiting.note.is_some())
        .await;
    assert_eq!(broker.take_bodies("small").await, ["b".repeat(60)]);
    let report = server.report(&server.reaches(plan.id, OperationState::Done).await).await;
    assert!(report[0].starts_with("send failed: The target's length limit"), "{report:?}");
    assert_eq!(broker.take_bodies("small").await, ["c".repeat(60)]);
}

#[tokio::test]
async fn messages_from_another_host_are_not_replayed_until_the_broker_is_named() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(1)).await;
    database.execute("UPDATE messages SET broker_host = 'staging.example'").await;
    let report = server.report(&server.plan_replay(&ids).await).await;
    assert!(
        report[0].starts_with("blocked") && report[0].contains("--broker-name default"),
        "{report:?}"
    );
    server.terminate().await;

    let server = Server::start(&broker.url(), &database, &["--broker-name", "default"]).await;
    assert_eq!(server.replay(&ids).await.outcome.done, 1);
}

#[tokio::test]
async fn without_the_management_api_a_replay_pauses_at_the_first_sign_of_a_full_queue() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(20)).await;
    for (overflow, done) in [("reject-publish", 0), ("drop-head", 1)] {
        broker
            .declare(
                overflow,
                &[("x-max-length", AMQPValue::LongInt(3)), ("x-overflow", text(overflow))],
            )
            .await;
        broker.publish(overflow, &numbered(3)).await;
        let plan = server
            .plan(json!({"action": "replay", "ids": ids, "target": overflow, "ramp": false}))
            .await;
        server.steer(plan.id, "start").await;

        let paused = server.reaches(plan.id, OperationState::Paused).await;
        assert!(paused.note.unwrap().contains("looks full"));
        assert_eq!((paused.outcome.done, paused.outcome.pending), (done, 19));
        assert_eq!(server.count("state:open").await, 20 - done);
    }
}

#[tokio::test]
async fn the_permissions_that_the_docs_give_are_enough() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let docs = include_str!("../../../docs/production.md").lines();
    let line =
        docs.into_iter().find(|line| line.starts_with("rabbitmqctl set_permissions")).unwrap();
    let line = line.replace("orders|payments", "work").replace(r".*\.dlq", "dlq");
    let [_, configure, _, write, _, read, _] = line.split('\'').collect::<Vec<_>>()[..] else {
        panic!("{line}")
    };
    let server = Server::start(&broker.user(configure, write, read).await, &database, &[]).await;
    broker.exchange("events", ExchangeKind::Direct, &[("work", "paid")]).await;
    broker.publish_to("events", "paid", &numbered(2)).await;
    broker.reject("work", 2).await;
    server.await_count("", 2).await;

    assert_eq!(server.perform(json!({"action": "replay", "query": ""})).await.outcome.done, 2);
    assert_eq!(
        Vec::from_iter(broker.take_all("work").await.iter().map(|one| one.routing_key.to_string())),
        ["paid"; 2]
    );
    assert!(server.metrics().await.contains("nixie_capture_lag_messages{"));
}
