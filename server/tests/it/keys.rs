//! Business keys, claim windows and ordering keys.

use lapin::types::AMQPValue;
use nixie_api::{MessageState::*, OperationState};
use serde_json::json;

use crate::support::*;

on_both_databases!(
    a_business_key_finds_the_same_work_under_other_ids,
    a_key_that_is_configured_later_covers_earlier_replays,
    a_claim_expires_only_after_its_window,
    an_edit_of_a_key_hides_nothing,
    a_second_death_still_claims_the_key_of_its_original,
    a_held_or_failed_message_holds_the_later_ones_of_its_ordering_key,
    a_refusal_in_a_run_holds_the_later_ones_of_its_ordering_key,
);

const KEY: &str = "business_key = ['body.contract.number', 'header.serial']";

fn claim(id: &str, contract: &str, serial: &str, amount: u32) -> Letter {
    letter(id, &format!(r#"{{"contract": {{"number": {contract}}}, "amount": {amount}}}"#))
        .with_header("serial", text(serial))
}

async fn a_business_key_finds_the_same_work_under_other_ids(database: Database) {
    let (broker, server) = start_with(&database, KEY).await;
    let letters = [
        claim("a", "7", "1", 5),
        claim("b", "7", "1", 5),
        claim("c", "\"7\"", "1", 9),
        claim("", "7", "2", 5),
        claim("", "7", "3", 5),
        claim("d", "null", "1", 1),
        claim("e", "null", "1", 2),
        claim("f", "10000000000000001", "1", 5),
        claim("g", "10000000000000000", "1", 5),
        claim("h", "8", "1", 5),
        claim("i", "8.0", "1", 5),
        claim("a", "7", "4", 5),
    ];
    let ids = dead_letters(&broker, &server, &letters).await;
    assert_eq!(server.message(1).await.business_key.unwrap(), ["7", "1"]);
    server.perform(json!({"action": "discard", "ids": [10]})).await;

    let report = server.report(&server.replay(&ids).await).await;
    assert_eq!(
        report[2],
        "held skipped: Another message has the same id or business key, but other content."
    );
    assert_eq!(report[11], report[2]);
    assert_eq!(report[10], "held skipped: Its twin was discarded.");
    assert_eq!(server.ids("state:replayed").await, [1, 4, 5, 6, 7, 8, 9]);
    assert_eq!(server.ids("state:duplicate").await, [2]);
}

async fn a_key_that_is_configured_later_covers_earlier_replays(database: Database) {
    let (broker, server) = start(&database).await;
    let letters = [claim("a", "7", "1", 5), claim("b", "7", "1", 5), claim("c", "7", "1", 5)];
    dead_letters(&broker, &server, &letters).await;
    server.replay(&[1, 2]).await;
    let made_before = server.plan_replay(&[3]).await;
    assert_eq!(broker.take_all("work").await.len(), 2);
    server.terminate().await;

    let server = Server::configured(&broker.url(), &database, &work_origin(KEY)).await;
    assert_eq!(server.finish(&made_before).await.outcome.done, 0);
    dead_letters(&broker, &server, &[claim("d", "7", "1", 5)]).await;
    assert_eq!(json!(server.replay(&[3, 4]).await.plan), json!({"duplicate": 1, "held": 1}));
    assert_eq!(broker.depth("work").await, 0);
}

async fn a_claim_expires_only_after_its_window(database: Database) {
    let (broker, server) = start_with(&database, "claim_window = '2h'").await;
    dead_letters(&broker, &server, &[letter("a", "rent")]).await;
    server.replay(&[1]).await;
    broker.take_all("work").await;
    dead_letters(&broker, &server, &[letter("a", "rent")]).await;
    for sent in [0, 1] {
        database.execute("UPDATE attempts SET written_at = written_at - 4000000000").await;
        assert_eq!(server.replay(&[2]).await.outcome.done, sent);
    }
}

fn step(account: &str, number: u32) -> Letter {
    letter(&format!("{account}{number}"), &format!("{account}{number}"))
        .with_header("account", text(account))
}

async fn a_held_or_failed_message_holds_the_later_ones_of_its_ordering_key(database: Database) {
    let (broker, server) = start_with(&database, "ordering_key = ['header.account']").await;
    let letters = [("a", 1), ("b", 1), ("b", 1), ("a", 2), ("b", 2), ("a", 3), ("b", 3)];
    dead_letters(&broker, &server, &letters.map(|(account, number)| step(account, number))).await;

    let without_the_first = server.replay(&[2, 3, 4, 5, 6]).await;
    let held = server
        .items(&without_the_first)
        .await
        .into_iter()
        .filter(|item| item.verdict == nixie_api::Verdict::Held);
    assert_eq!(
        Vec::from_iter(held.map(|item| (item.id, item.related_id))),
        [(4, Some(1)), (6, Some(4))]
    );
    assert_eq!(broker.take_bodies("work").await, ["b1", "b2"]);

    // A second death keeps its place, though it is now the newest message.
    server.replay(&[1]).await;
    broker.reject("work", 1).await;
    server.await_count("", 8).await;
    server.replay(&[4, 6, 7, 8]).await;
    assert_eq!(broker.take_bodies("work").await, ["b3", "a1"]);
    server.replay(&[4, 6]).await;
    assert_eq!(broker.take_bodies("work").await, ["a2", "a3"]);
}

async fn a_refusal_in_a_run_holds_the_later_ones_of_its_ordering_key(database: Database) {
    let (broker, server) = start_with(&database, "ordering_key = ['header.account']").await;
    let ids = dead_letters(&broker, &server, &[step("a", 1), step("a", 2), step("b", 1)]).await;
    broker.delete("work").await;
    let full = [("x-max-length", AMQPValue::LongInt(0)), ("x-overflow", text("reject-publish"))];
    broker.declare("work", &full).await;
    let plan = server.plan_replay(&ids).await;
    server.steer(plan.id, "start").await;
    server.reaches(plan.id, OperationState::Paused).await;

    broker.delete("work").await;
    broker.declare("work", &[]).await;
    server.steer(plan.id, "resume").await;
    let report = server.report(&server.reaches(plan.id, OperationState::Done).await).await;
    assert_eq!(report[1], "send skipped: An earlier message with its ordering key is not done.");
    assert_eq!(server.states().await, [Open; 3]);

    server
        .perform(
            json!({"action": "replay", "ids": [2], "force": true, "reason": "It can go first"}),
        )
        .await;
    assert_eq!(broker.take_bodies("work").await, ["a2"]);
}

async fn an_edit_of_a_key_hides_nothing(database: Database) {
    let keys = "business_key = ['body.order']\nordering_key = ['body.account']";
    let (broker, server) = start_with(&database, keys).await;
    let bodies =
        [r#"{"order":0}"#, r#"{"order":0}"#, "{}", "{}", r#"{"account":1}"#, r#"{"order":5}"#];
    dead_letters(&broker, &server, &bodies.map(|body| letter("", body))).await;
    server.edit(1, 0, json!({"body": r#"{"order":1}"#})).await;
    server.replay(&[1, 3]).await;
    server.edit(4, 0, json!({"body": r#"{"order":2}"#})).await;
    let fixes = json!([{"add": {"path": "account", "value": 1}}]);
    server.perform(json!({"action": "repair", "ids": [6], "fixes": fixes})).await;
    assert_eq!(json!(server.plan_replay(&[2, 4, 6]).await.plan), json!({"held": 3}));
}

#[tokio::test]
async fn a_target_with_another_key_than_the_origins_holds_the_message() {
    let database = Database::sqlite();
    let others = "[[origins]]\nqueue = 'v*'\nbusiness_key = ['message_id']";
    let (broker, server) = start_with(&database, &format!("{KEY}\n{others}")).await;
    broker.declare("v2", &[]).await;
    let ids = dead_letters(&broker, &server, &[claim("a", "7", "1", 5)]).await;
    let plan = server.plan(json!({"action": "replay", "ids": ids, "target": "v2"})).await;
    assert!(server.report(&plan).await[0].starts_with("held skipped: Its origin and its target"));
}

async fn a_second_death_still_claims_the_key_of_its_original(database: Database) {
    let (broker, server) = start_with(&database, KEY).await;
    dead_letters(&broker, &server, &[claim("a", "7", "1", 5), claim("b", "7", "1", 5)]).await;
    server.edit(1, 0, json!({"body": r#"{"contract": {"number": 8}}"#})).await;
    server.replay(&[1]).await;
    broker.reject("work", 1).await;
    server.await_count("", 3).await;
    server.edit(2, 0, json!({"body": r#"{"contract": {"number": 7}}"#})).await;
    assert_eq!(json!(server.plan_replay(&[2, 3]).await.plan), json!({"send": 1, "held": 1}));
}
