//! Finding entries of the audit, exporting them, and telling that they are as they were written.

use nixie_api::{AuditAction::*, AuditEntry, Publishing};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

on_both_databases!(
    entries_are_found_by_key_and_time,
    an_export_is_whole_and_holds_no_formula,
    verifying_finds_each_kind_of_tampering,
    a_report_tells_all_of_an_operation
);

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

#[tokio::test]
async fn an_action_whose_entry_cannot_be_written_is_not_done() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &numbered(1)).await;
    // Then the message's revision, and whether publishing is stopped.
    let after_an_edit_and_a_stop = async || {
        let edit = server.editing(1, 0).json(&json!({"body": "edited"}));
        let stop = server.request(Method::POST, "/publishing/stop");
        for request in [edit, stop] {
            request.send().await.unwrap();
        }
        let publishing: Publishing = server.get("/publishing").await;
        (server.message(1).await.summary.revision, publishing.stopped.is_some())
    };

    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'no'); END";
    database.execute(refuse).await;
    assert_eq!(after_an_edit_and_a_stop().await, (0, false));
    database.execute("DROP TRIGGER refuse").await;
    assert_eq!(after_an_edit_and_a_stop().await, (1, true));
    assert_eq!(server.audit("").await.len(), 2);
}

async fn an_export_is_whole_and_holds_no_formula(database: Database) {
    let (_broker, server) = start(&database).await;
    database
        .execute(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2500)
             INSERT INTO audit (id, at, actor, action, summary, hash) SELECT n, n, 'ada', 'sign_in', 'Signed in', '' FROM numbers",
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

/// As docs/audit.md tells an auditor to.
fn hash(previous: &str, entry: &Value) -> String {
    let fields =
        "id at actor action summary reason message_id revision operation_id seal".split(' ');
    let fields = Vec::from_iter(
        [json!(previous)].into_iter().chain(fields.map(|field| entry[field].clone())),
    );
    hex::encode(Sha256::digest(json!(fields).to_string()))
}

async fn verifying_finds_each_kind_of_tampering(database: Database) {
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &numbered(3)).await;
    server.replay(&ids).await;
    let stop = async |reason| {
        Api::ok(server.request(Method::POST, "/publishing/stop").json(&json!({"reason": reason})))
            .await
    };
    for reason in ["订\u{0}\n\"", "second"] {
        stop(reason).await;
        Api::ok(server.request(Method::POST, "/publishing/resume")).await;
    }
    let heads = database.folder.path().join("heads");
    std::fs::write(
        &heads,
        server.text("/audit/head").await + &command(&["audit", "head"], &database).await.1,
    )
    .unwrap();
    let export = server.text("/audit/export/jsonl").await;
    let entries = Vec::from_iter(
        export.lines().rev().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let head = entries.iter().fold(String::new(), |previous, entry| hash(&previous, entry));
    assert!(entries.len() == 6 && std::fs::read_to_string(&heads).unwrap().contains(&head));

    let verify =
        async || command(&["audit", "verify", "--head", heads.to_str().unwrap()], &database).await;
    assert!(matches!(verify().await, (true, said) if said.contains("All 7 entries are intact")));
    for change in ["UPDATE audit SET actor = 'x'", "DELETE FROM audit"] {
        assert!(database.rows(change).await.unwrap_err().to_string().contains("append-only"));
    }
    database.unlock_audit().await;
    database.execute("CREATE TABLE kept AS SELECT * FROM audit").await;
    for (changes, fault) in [
        (&["UPDATE audit SET reason = 'other' WHERE id = 3"][..], "Entry 3 was altered"),
        (
            &["UPDATE audit SET action = 'nonsense', at = at + 1 WHERE id = 7"],
            "Entry 7 was altered",
        ),
        (&["DELETE FROM audit WHERE id = 1"], "Entry 1 was removed"),
        (
            &[
                "UPDATE audit SET id = id + 10 WHERE id IN (3, 4)",
                "UPDATE audit SET id = 17 - id WHERE id > 10",
            ],
            "Entry 3 was altered or moved",
        ),
        (&["DELETE FROM audit WHERE id > 4"], "ends at entry 4, but had reached entry 6"),
    ] {
        for change in changes {
            database.execute(change).await;
        }
        let (is_intact, said) = verify().await;
        assert!(!is_intact && said.contains(fault), "{said}");
        database.execute("DELETE FROM audit").await;
        database.execute("INSERT INTO audit SELECT * FROM kept").await;
    }

    // Nixie itself hashes the other history, so only the head can tell.
    database.execute("DELETE FROM audit WHERE id > 4").await;
    stop("another history").await;
    Api::ok(server.request(Method::POST, "/publishing/resume")).await;
    assert!(command(&["audit", "verify"], &database).await.0);
    assert!(verify().await.1.contains("The chain up to it was made anew"));

    server.perform(json!({"action": "restore", "ids": [1]})).await;
    for (change, fault) in [
        (
            "UPDATE attempts SET body_sha256 = (SELECT body_sha256 FROM attempts WHERE message_id = 1)",
            "The outcomes of operation 1 changed",
        ),
        (
            "DELETE FROM operation_items WHERE message_id = 2",
            "The selection or the plan of operation 1 changed",
        ),
    ] {
        assert!(!verify().await.1.contains(fault));
        database.execute(change).await;
        assert!(verify().await.1.contains(fault));
    }
    assert!(!verify().await.1.contains("operation 2"));
    database.execute("UPDATE operations SET actor = 'another' WHERE id = 2").await;
    assert!(verify().await.1.contains("operation 2"));
}

async fn a_report_tells_all_of_an_operation(database: Database) {
    let (broker, server) = start_with(&database, "approval.force = 0").await;
    dead_letters(&broker, &server, &[letter("<b>", "held"), letter("<b>", "other")]).await;
    dead_letters(&broker, &server, &numbered(450)).await;
    server.edit(3, 0, json!({"body": "<i>corrected"})).await;
    let request = json!({"action": "replay", "query": "origin:work", "force": true, "ramp": false, "reason": "<script>"});
    let plan = server.plan(request).await;
    server.steer(plan.id, "start").await;
    server.user("grace", "operator", &[]).await.steer(plan.id, "approve").await;
    server.reaches(plan.id, nixie_api::OperationState::Done).await;

    let report = server
        .user("auditor", "viewer", &[])
        .await
        .text(&format!("/operations/{}/report", plan.id))
        .await;
    for words in [
        "<dd>token:admin",
        "<dd>grace",
        "&lt;script&gt;",
        "origin:work",
        "Forced: held",
        "without the ramp",
        "+ &lt;i&gt;corrected",
        "End of the report",
    ] {
        assert!(report.contains(words), "{words}");
    }
    assert!(!report.contains("<script>") && !report.contains("<b>") && !report.contains("<i>"));
    let sent = broker.take_all("work").await;
    assert_eq!((sent.len(), report.matches("<strong>done").count()), (452, 452));
    assert!(sent.iter().all(|one| report.contains(&hex::encode(Sha256::digest(&one.data)))
        && report.contains(&header(one, "x-nixie-attempt"))));
    assert_eq!(server.audit("action=export").await[0].actor, "auditor");
}
