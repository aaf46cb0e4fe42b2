//! One change over a selection, its undoing, and schemas.

use nixie_api::{Page, Sample};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(an_edit_becomes_a_repair_that_is_replayed_or_undone);

fn payment(number: usize, currency: &str) -> String {
    format!(
        "{{ \"id\": 1000000000000000{number:04},\r\n  \"currency\":\"{currency}\", \"amount\": 1.10 }}"
    )
}

async fn an_edit_becomes_a_repair_that_is_replayed_or_undone(database: Database) {
    let (broker, server) = start(&database).await;
    let mut bodies: Vec<_> = (0..1100).map(|number| payment(number, "XXX")).collect();
    bodies.extend([payment(0, "USD"), "not JSON".into()]);
    dead_letters(&broker, &server, &Vec::from_iter(bodies.iter().map(|body| letter("", body))))
        .await;
    server.edit(1, 0, json!({"body": payment(0, "EUR")})).await;
    server.edit(1101, 0, json!({"body": payment(1, "USD")})).await;
    let fixes = server.get::<Value>("/messages/1/fixes").await["items"].take();
    assert_eq!(fixes, json!([{"set": {"path": "currency", "value": "EUR", "only_if": "XXX"}}]));

    let plan = server.plan(json!({"action": "repair", "query": "group:1", "fixes": fixes})).await;
    assert_eq!(json!(plan.plan), json!({"apply": 1099, "unchanged": 2, "blocked": 1}));
    let samples = async || {
        server.get::<Page<Sample>>(&format!("/operations/{}/samples", plan.id)).await.items
    };
    let planned = samples().await;
    assert!(
        planned[2].id == 4 && planned[2].diff.body[0].iter().any(|line| line.text.contains("EUR"))
    );
    server.edit(1100, 0, json!({"body": "edited meanwhile"})).await;
    assert_eq!(server.finish(&plan).await.outcome.done, 1098);
    assert_eq!((samples().await, server.count("body.currency:EUR").await), (planned, 1099));
    assert_eq!(server.message(2).await.history[0].text, "Repaired, as revision 1");

    let replay = server.plan(json!({"action": "replay", "operation": plan.id})).await;
    assert_eq!((server.items(&replay).await[0].id, replay.outcome.total()), (1, 1099));
    server.replay(&[2]).await;
    assert_eq!(broker.take_bodies("work").await, [payment(1, "EUR")]);
    server.edit(3, 1, json!({"body": "edited since"})).await;
    let undo = server.perform(json!({"action": "undo_repair", "operation": plan.id})).await;
    assert_eq!(
        server.report(&undo).await[..3],
        [
            "blocked skipped: It is already replayed.",
            "blocked skipped: It was edited after the repair.",
            "apply done"
        ]
    );
    server.perform(json!({"action": "replay", "operation": undo.id, "ramp": false})).await;
    assert!(broker.take_bodies("work").await == bodies[3..1099]);
}

#[tokio::test]
async fn a_schema_refuses_an_edit_and_blocks_a_repair() {
    let database = Database::sqlite();
    let schema = json!({"properties": {"amount": {"type": "number"}}, "required": ["currency"]});
    std::fs::write(database.folder.path().join("payment.json"), schema.to_string()).unwrap();
    let (broker, server) = start_with(&database, "schema = 'payment.json'").await;
    let bodies = [r#"{"amount":"5","currency":"EUR"}"#, r#"{"amount":"6"}"#];
    let ids = dead_letters(&broker, &server, &bodies.map(|body| letter("", body))).await;

    let refused = Api::problem(
        server.editing(1, 0).json(&json!({"body": r#"{"amount":"secret","currency":1}"#})),
    )
    .await;
    assert!(
        refused.detail.contains("schema at /amount") && !refused.detail.contains("secret"),
        "{refused:?}"
    );
    let fixes = json!([{"convert": {"path": "amount", "to": "number"}}, {"set_header": {"name": "fixed", "type": "i32", "value": "1"}}]);
    let report = server
        .report(&server.perform(json!({"action": "repair", "ids": ids, "fixes": fixes})).await)
        .await;
    assert!(report[1].starts_with("blocked") && report[1].contains("currency"), "{report:?}");
    assert_eq!(server.ids("header.fixed:1").await, [1]);
    // The original may always come back.
    server.edit(1, 1, json!({"revert_to": 0})).await;

    let wrong = json!({"action": "repair", "ids": ids, "fixes": [{"remove": {"path": "a..b"}}]});
    assert!(
        Api::problem(server.request(Method::POST, "/operations").json(&wrong))
            .await
            .detail
            .contains("not a path")
    );
}

#[tokio::test]
async fn a_plan_warns_of_an_edit_that_broke_the_json() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &[letter("a", "{}"), letter("b", "{}")]).await;
    server.edit(1, 0, json!({"body": "{\"mine\":"})).await;
    server.edit(2, 0, json!({"body": "{\"mine\":1}"})).await;
    let warnings = server.plan_replay(&ids).await.summary.warnings;
    assert_eq!(json!(warnings), json!({"It was edited, and its body is not valid JSON.": 1}));
}
