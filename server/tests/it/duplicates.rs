//! Nothing is sent twice unless a person chose that.

use futures_util::future::join_all;
use nixie_api::{MessageState::*, OperationState};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    twins_are_sent_once_and_another_body_is_held_until_forced,
    a_twin_left_out_of_the_first_replay_is_closed_by_the_next,
    equal_bodies_without_an_id_are_held,
    one_event_that_fails_at_two_subscribers_reaches_both,
    a_double_click_sends_each_once,
    racing_operations_send_each_once,
    a_force_covers_only_what_its_plan_saw,
    a_discarded_or_edited_twin_holds_a_message,
    a_new_id_does_not_hide_the_work_from_its_twin,
    a_correction_that_dies_again_still_holds_its_uncorrected_twin,
);

async fn twins_are_sent_once_and_another_body_is_held_until_forced(database: Database) {
    let (broker, server) = start(&database).await;
    let letters =
        [letter("a", "pay 5"), letter("a", "pay 5"), letter("a", "pay 7"), letter("a", "pay 7")];
    let ids = dead_letters(&broker, &server, &letters).await;

    let replay = server.replay(&ids[..3]).await;
    assert_eq!(json!(replay.plan), json!({"send": 1, "duplicate": 1, "held": 1}));
    assert_eq!(
        json!(replay.outcome),
        json!({"done": 1, "skipped": 2, "failed": 0, "in_doubt": 0, "pending": 0})
    );
    assert_eq!(broker.take_bodies("work").await, ["pay 5"]);
    assert_eq!(server.states().await, [Replayed, Duplicate, Open, Open]);

    let forced = server.plan(json!({"action": "replay", "ids": ids, "force": true})).await;
    let start = || server.request(Method::POST, &format!("/operations/{}/start", forced.id));
    assert!(Api::problem(start()).await.detail.contains("needs a `reason`"));
    Api::ok(start().json(&json!({"reason": "The bank asked for both"}))).await;
    server.reaches(forced.id, OperationState::Done).await;
    assert_eq!(broker.take_bodies("work").await, ["pay 7"]);
    assert_eq!(server.states().await, [Replayed, Duplicate, Replayed, Duplicate]);
    let audit = server.audit(&format!("operation={}", forced.id)).await;
    assert_eq!(audit[0].summary, "Forced the replay of 1 of 4 messages (1 duplicate, 2 blocked)");
    assert_eq!(audit[0].reason.as_deref(), Some("The bank asked for both"));
}

async fn a_twin_left_out_of_the_first_replay_is_closed_by_the_next(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &[letter("a", "pay"), letter("a", "pay")]).await;
    server.replay(&ids[1..]).await;
    server.kill();

    let server = Server::start(&broker.url(), &database, &[]).await;
    let second = server.replay(&ids[..1]).await;
    assert_eq!(
        server.report(&second).await,
        ["duplicate skipped: Closed as a duplicate: its twin was replayed."]
    );
    assert_eq!(broker.take_bodies("work").await, ["pay"]);
}

async fn equal_bodies_without_an_id_are_held(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(
        &broker,
        &server,
        &["tick", "tick", "tick", "tock"].map(|body| letter("", body)),
    )
    .await;
    assert_eq!(json!(server.replay(&ids).await.plan), json!({"send": 2, "held": 2}));
    assert_eq!(broker.take_bodies("work").await, ["tick", "tock"]);

    // One a window, so that each meets the claims of those before it.
    server.perform(json!({"action": "replay", "query": "state:open", "force": true, "reason": "Real ticks", "rate": 10, "ramp": false})).await;
    assert_eq!(broker.take_bodies("work").await, ["tick", "tick"]);
}

async fn one_event_that_fails_at_two_subscribers_reaches_both(database: Database) {
    let (broker, server) = start(&database).await;
    broker.work_queue("other", &[]).await;
    for queue in ["work", "other"] {
        dead_letters_from(queue, &broker, &server, &[letter("a", "event")]).await;
    }
    let to_one = server.plan(json!({"action": "replay", "ids": [1, 2], "target": "work"})).await;
    assert_eq!(json!(to_one.plan), json!({"send": 1, "held": 1}));
    assert_eq!(server.replay(&[1, 2]).await.outcome.done, 2);
    assert_eq!((broker.depth("work").await, broker.depth("other").await), (1, 1));
}

async fn a_double_click_sends_each_once(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(50)).await;
    let plan = server.plan_replay(&ids).await;
    join_all((0..4).map(|_| server.steer(plan.id, "start"))).await;
    server.reaches(plan.id, OperationState::Done).await;

    assert_eq!(server.steer(plan.id, "start").await.state, OperationState::Done);
    assert_eq!(broker.depth("work").await, 50);
    assert_eq!(server.audit("action=replay").await.len(), 1);
}

async fn racing_operations_send_each_once(database: Database) {
    // More than one window.
    const COUNT: usize = 600;
    let (broker, server) = start(&database).await;
    let originals = dead_letters(&broker, &server, &numbered(COUNT)).await;
    let twins = dead_letters(&broker, &server, &numbered(COUNT)).await;
    let plans = join_all([&originals, &originals, &twins].map(|ids| server.plan_replay(ids))).await;
    assert!(plans.iter().all(|plan| json!(plan.plan) == json!({"send": COUNT})));

    let finished = join_all(plans.iter().map(|plan| server.finish(plan))).await;
    assert_eq!(finished.iter().map(|operation| operation.outcome.done).sum::<i64>(), COUNT as i64);
    let mut arrived: Vec<usize> =
        broker.take_bodies("work").await.iter().map(|body| body.parse().unwrap()).collect();
    arrived.sort_unstable();
    assert_eq!(arrived, Vec::from_iter(0..COUNT));
}

async fn a_force_covers_only_what_its_plan_saw(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &["1", "2", "3"].map(|body| letter("a", body))).await;
    server.replay(&ids[..1]).await;
    let force = |id| {
        server.plan(json!({"action": "replay", "ids": [id], "force": true, "reason": "Checked"}))
    };
    let (second, third) = (force(ids[1]).await, force(ids[2]).await);

    assert_eq!(server.finish(&second).await.outcome.done, 1);
    assert_eq!(server.finish(&third).await.outcome.skipped, 1);
    assert_eq!(broker.take_bodies("work").await, ["1", "2"]);

    let ids = dead_letters(&broker, &server, &["4", "5", "6"].map(|body| letter("b", body))).await;
    let plan = server
        .plan(json!({"action": "replay", "ids": ids[..2], "force": true, "reason": "Checked"}))
        .await;
    server.perform(json!({"action": "discard", "ids": ids[2..]})).await;
    assert_eq!(server.finish(&plan).await.outcome.done, 0);
}

async fn a_discarded_or_edited_twin_holds_a_message(database: Database) {
    let (broker, server) = start(&database).await;
    let ids =
        dead_letters(&broker, &server, &["a", "a", "b", "b"].map(|id| letter(id, "wrong"))).await;
    let made_before = server.plan_replay(&ids[..1]).await;
    server.perform(json!({"action": "discard", "ids": [ids[1]]})).await;
    server.edit(ids[3], 0, json!({"body": "right"})).await;

    assert_eq!(
        server.report(&server.finish(&made_before).await).await,
        ["send skipped: Its twin was discarded."]
    );
    let expected = [
        "held skipped: Its twin was discarded.",
        "blocked skipped: It is discarded.",
        "held skipped: Its twin was edited, and it was not.",
        "send done",
    ];
    assert_eq!(server.report(&server.replay(&ids).await).await, expected);
    assert_eq!(broker.take_bodies("work").await, ["right"]);
}

async fn a_new_id_does_not_hide_the_work_from_its_twin(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &[letter("a", "wrong"), letter("a", "wrong")]).await;
    server.edit(ids[0], 0, json!({"body": "right"})).await;
    server.perform(json!({"action": "replay", "ids": [ids[0]], "new_ids": true})).await;
    assert_eq!(json!(server.plan_replay(&ids[1..]).await.plan), json!({"held": 1}));

    // Its second death carries only the new id.
    let sent = broker.reject("work", 1).await.remove(0);
    assert_ne!(sent.properties.message_id().as_ref().unwrap().as_str(), "a");
    server.await_count("", 3).await;
    assert_eq!(server.replay(&[3]).await.outcome.done, 1);
    assert_eq!(json!(server.plan_replay(&ids[1..]).await.plan), json!({"held": 1}));
}

async fn a_correction_that_dies_again_still_holds_its_uncorrected_twin(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &[letter("a", "1000"), letter("a", "1000")]).await;
    server.edit(ids[0], 0, json!({"body": "10"})).await;
    server.replay(&ids).await;
    broker.reject("work", 1).await;
    server.await_count("", 3).await;

    server.perform(json!({"action": "replay", "query": "state:open"})).await;
    assert_eq!(broker.take_bodies("work").await, ["10"]);
}
