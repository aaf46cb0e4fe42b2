//! Finding entries of the audit, and exporting them.

use nixie_api::{AuditAction::*, AuditEntry};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(entries_are_found_by_key_and_time, an_export_is_whole_and_holds_no_formula);

async fn entries_are_found_by_key_and_time(database: Database) {
    let (broker, server) =
        start_with(&database, "business_key = ['body.kind', 'body.order', 'body.sum']").await;
    let order = |id, order, note, sum| {
        letter(
            id,
            &format!(r#"{{"kind": "pay", "order": "{order}", "note": "{note}", "sum": {sum}}}"#),
        )
    };
    dead_letters(
        &broker,
        &server,
        &[order("a", "ORD-1", "", "10.50"), order("b", "ORD-2", "as ORD-1", "10")],
    )
    .await;
    server
        .edit(1, 0, json!({"set_headers": [{"name": "a", "type": "string", "value": "b"}]}))
        .await;
    server.perform(json!({"action": "discard", "ids": [2]})).await;

    let found = async |filter: &str| {
        Vec::from_iter(server.audit(filter).await.iter().map(|entry| entry.action))
    };
    for key in ["ORD-1", "pay · ORD-1", "a", "10.5", "10.50"] {
        assert_eq!(found(&format!("key={key}")).await, [Edit]);
    }
    assert_eq!((found("key=pay").await, found("key=ORD-3").await), (vec![Edit, Discard], vec![]));
    let [edit, discard] = &server.audit("key=pay").await[..] else { panic!() };
    assert_eq!(edit.revision, Some(1));
    assert_eq!(found(&format!("since={}", discard.at)).await, [Discard]);
    assert_eq!(found(&format!("since={}&until={}", edit.at, discard.at)).await, [Edit]);
}

async fn an_export_is_whole_and_holds_no_formula(database: Database) {
    let (_broker, server) = start(&database).await;
    database
        .execute(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2500)
             INSERT INTO audit (at, actor, action, summary) SELECT n, 'ada', 'sign_in', 'Signed in' FROM numbers",
        )
        .await;
    let reason = json!({"reason": "=1+1; @x, \"订\""});
    Api::ok(server.request(Method::POST, "/publishing/stop").json(&reason)).await;
    let export =
        async |path| Api::ok(server.request(Method::GET, path)).await.bytes().await.unwrap();

    let lines = export("/audit/export/jsonl?actor=ada").await;
    let entries = serde_json::Deserializer::from_slice(&lines).into_iter::<AuditEntry>();
    assert!(entries.map(|entry| entry.unwrap().id).eq((1..=2500).rev()));

    let csv = export("/audit/export/csv").await;
    assert!(csv.starts_with("\u{feff}id,at,".as_bytes()));
    let rows: Vec<AuditEntry> =
        csv::Reader::from_reader(&csv[..]).deserialize().map(Result::unwrap).collect();
    assert_eq!((rows.len(), rows[0].action), (2502, Export));
    assert_eq!(rows[1].reason.as_deref(), Some("'=1+1;' @x, \"订\""));
}
