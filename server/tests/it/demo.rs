//! The tour in docs/tour.md: every fault of the demo is put right through Nixie.

use std::{fs, path::Path, process::Command};

use nixie_api::{Operation, Page, Reconciliation, RunState};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_bad_morning_ends_with_one_todo_for_each_document_and_no_payment_twice() {
    let (broker, database) = (Broker::empty().await, Database::sqlite());
    let folder = database.folder.path();
    let mut demo =
        Command::new(Path::new(env!("CARGO_BIN_EXE_nixie")).with_file_name("examples/demo"));
    demo.arg(broker.url()).arg(folder);
    let mut demo = Process::spawn(demo);
    demo.line_after("The outages are over").await;
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../demo/nixie.toml"), folder.join("nixie.toml"))
        .unwrap();
    let mut serve = nixie(&[
        "serve",
        "--broker",
        &broker.url(),
        "--queue",
        "approvals.dlq",
        "--receipts",
        "nixie.receipts",
        "--database",
        &database.url,
    ]);
    serve.env("NIXIE_CONFIG", folder.join("nixie.toml"));
    let server = Server::run(serve).await;
    server.await_count("", 45).await;
    until("the ledger has all that is missing", async || {
        server.ledger().await.len() == 30 + 4 + 9 + 3
    })
    .await;

    let replay = async |query: &str| -> Operation {
        server.perform(json!({"action": "replay", "query": format!("state:open {query}")})).await
    };
    let repair = async |query: &str, fix| {
        server.perform(json!({"action": "repair", "query": query, "fixes": [fix]})).await
    };
    assert_eq!(
        json!(replay("error:BankUnavailable").await.plan),
        json!({"send": 9, "duplicate": 1})
    );
    replay("error:DirectoryUnavailable").await;
    repair("error:MalformedMessage", json!({"convert": {"path": "cents", "to": "number"}})).await;
    repair("error:ApproverGone", json!({"set": {"path": "approver", "value": "purchasing"}})).await;
    server.perform(json!({"action": "discard", "query": "error:DocumentNotFound", "reason": "Its author deleted it"})).await;
    assert_eq!(replay("").await.outcome.done, 4);

    // These two never reached a dead-letter queue.
    for key in ["request-OFF-1042", "MAN-1040"] {
        assert_eq!(
            server
                .repair_by_hand(&[server.discrepancies(&format!("key={key}")).await[0].id])
                .await
                .outcome
                .done,
            1
        );
    }
    until("the ledger is empty", async || {
        let is_clean = |one: &Reconciliation| {
            one.states.is_empty()
                && one.last_run.as_ref().is_some_and(|run| run.state == RunState::Done)
        };
        server.get::<Page<Reconciliation>>("/reconciliations").await.items.iter().all(is_clean)
    })
    .await;

    // From the applications' own tables.
    let mut all =
        <sqlx::SqliteConnection as sqlx::Connection>::connect("sqlite::memory:").await.unwrap();
    for name in ["office", "manufacturing", "finance", "hub", "bank"] {
        let attach = format!("ATTACH 'file:{}/{name}.db?mode=ro' AS {name}", folder.display());
        sqlx::raw_sql(sqlx::AssertSqlSafe(attach)).execute(&mut all).await.unwrap();
    }
    let counts: (i64, i64, i64, i64, i64, i64, i64) = sqlx::query_as(
        "WITH d AS (SELECT * FROM office.documents UNION ALL SELECT * FROM manufacturing.documents UNION ALL SELECT * FROM finance.documents)
         SELECT (SELECT count(*) FROM d), (SELECT count(*) FROM todos),
            (SELECT count(DISTINCT id) FROM d JOIN todos t ON t.document = d.id AND t.status = d.status AND t.cents = d.cents),
            (SELECT count(*) FROM finance.documents WHERE status = 'approved'), (SELECT count(*) FROM payments),
            (SELECT count(DISTINCT document) FROM payments), (SELECT count(*) FROM finance.reservations WHERE status = 'tried')",
    )
    .fetch_one(&mut all)
    .await
    .unwrap();
    assert_eq!((counts, server.count("state:open").await), ((59, 59, 59, 17, 17, 17, 0), 0));
}
