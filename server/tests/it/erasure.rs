//! Erasing a selection, and retention.

use nixie_api::{AuditAction::Erase, Group, MessageState::*, Page};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    an_erased_message_leaves_only_its_claims_and_its_audit,
    only_closed_messages_expire_and_only_once_asked
);

async fn an_erased_message_leaves_only_its_claims_and_its_audit(database: Database) {
    let (broker, server) = start(&database).await;
    let personal = |id| {
        letter(id, r#"{"name": "zzlovelace"}"#)
            .with_header("x-exception-message", text("Unknown zzlovelace"))
    };
    dead_letters(
        &broker,
        &server,
        &[personal("kept"), personal("sent"), personal("dropped"), personal("sent")],
    )
    .await;
    server.edit(3, 0, json!({"body": r#"{"name": "zzlovelace", "born": "zzbyron"}"#})).await;
    server.perform(json!({"action": "repair", "ids": [3], "fixes": [{"replace": {"text": "zzbyron", "with": "zzking"}}]})).await;
    server.replay(&[2]).await;
    server.perform(json!({"action": "discard", "ids": [3]})).await;
    until("all is indexed", async || database.integer("SELECT last_message_id - (SELECT count(*) FROM stale_words) FROM word_index_progress").await == 4).await;

    let request =
        json!({"action": "erase", "query": "zzlovelace", "reason": "Asked to be forgotten"});
    let ada = server.user("ada", "operator", &[]).await;
    assert_eq!(ada.status(Method::POST, "/operations", request.clone()).await, 403);
    let plan = server.plan(request.clone()).await;
    assert_eq!(
        ada.status(Method::POST, &format!("/operations/{}/start", plan.id), json!({})).await,
        403
    );
    assert_eq!(json!(server.finish(&plan).await.plan), json!({"apply": 2, "blocked": 2}));
    assert_eq!((server.ids("zzlovelace").await, server.count("zzking").await), (vec![1, 4], 0));
    assert_eq!(server.status(Method::GET, "/messages/2", json!({})).await, 404);
    assert_eq!(
        server.report(&server.replay(&[4]).await).await,
        ["duplicate skipped: Closed as a duplicate: its twin was replayed."]
    );
    assert!(server.text("/operations/2/report").await.contains("Erased"));
    assert!(server.audit("message=3").await.len() >= 4);

    let outdated = server.plan(json!({"action": "erase", "ids": [4], "reason": "The same"})).await;
    for action in ["restore", "discard"] {
        server.perform(json!({"action": action, "ids": [4]})).await;
    }
    assert_eq!(server.finish(&outdated).await.outcome.skipped, 1);
    server.perform(json!({"action": "erase", "ids": [4], "reason": "The same"})).await;
    let [group] = &server.get::<Page<Group>>("/groups").await.items[..] else { panic!() };
    assert_eq!((group.count, group.latest.id), (1, 1));
    server.perform(json!({"action": "discard", "ids": [1]})).await;
    server.perform(request).await;
    assert!(command(&["audit", "verify"], &database).await.0);

    let stored = match database.url.strip_prefix("sqlite://") {
        Some(file) => {
            [file, &format!("{file}-wal")].map(|file| std::fs::read(file).unwrap()).concat()
        }
        None => database.dump(),
    };
    // The word index keeps only the end of a word that starts like the one before it.
    for word in ["lovelace", "byron", "zzking"] {
        let found = [word.to_owned(), hex::encode(word)]
            .map(|word| memchr::memmem::find(&stored, word.as_bytes()));
        assert_eq!(found, [None, None], "{word}");
    }
    assert!(memchr::memmem::find(&stored, b"Asked to be forgotten").is_some());
}

async fn only_closed_messages_expire_and_only_once_asked(database: Database) {
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &numbered(6)).await;
    server.replay(&[1, 2]).await;
    broker.reject("work", 1).await;
    server.await_count("", 7).await;
    server.perform(json!({"action": "discard", "ids": [3, 4, 5]})).await;
    server.perform(json!({"action": "restore", "ids": [5]})).await;
    database.execute("UPDATE messages SET captured_at = 1, closed_at = closed_at - 3 * 86400000000 WHERE id <> 4").await;
    assert_eq!(
        (server.text("/retention").await, server.ids("closed:<-2d").await),
        (r#"{"days":null}"#.into(), vec![1, 2, 3])
    );

    for mistake in [json!({}), json!({"days": 0})] {
        assert_eq!(server.status(Method::PUT, "/retention", mistake).await, 422);
    }
    Api::ok(server.request(Method::PUT, "/retention").json(&json!({"days": 2}))).await;
    until("they are erased", async || server.count("").await == 5).await;
    assert_eq!(server.ids("").await, [1, 4, 5, 6, 7]);
    assert_eq!(server.states().await, [FailedAgain, Discarded, Open, Open, Open]);
    assert_eq!(server.audit("actor=system:retention").await[0].action, Erase);
    assert_eq!(server.audit("action=set_retention").await.len(), 1);

    broker.take_all("work").await;
    let twin = dead_letters(&broker, &server, &numbered(2)[1..]).await;
    assert_eq!(json!(server.plan_replay(&twin).await.plan), json!({"held": 1}));
}
