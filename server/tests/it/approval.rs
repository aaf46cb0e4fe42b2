//! A second person for what an origin guards.

use nixie_api::{AuditAction::*, Operation, OperationState::*, Page, Sample, Status};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(only_a_second_person_starts_the_frozen_plan, each_rule_counts_its_own_messages);

async fn only_a_second_person_starts_the_frozen_plan(database: Database) {
    let (broker, server) = start_with(&database, "approval = { replay = 'always' }").await;
    let ids = dead_letters(&broker, &server, &numbered(3)).await;
    let [ada, bob, grace] = [
        server.user("ada", "admin", &[]).await,
        server.user("bob", "operator", &[]).await,
        server.user("grace", "operator", &["work"]).await,
    ];
    let otto = server.user("otto", "operator", &[]).await;
    otto.token("edits", "operator", &[]).await.edit(1, 0, json!({"body": "corrected"})).await;
    let plan = ada.plan_replay(&ids).await;
    assert_eq!(plan.summary.approvals, ["It takes a second person to replay any message of work."]);
    let path = |verb| format!("/operations/{}{verb}", plan.id);
    assert_eq!(grace.status(Method::POST, &path("/approve"), json!({})).await, 409);

    let bobs_token = bob.token("script", "operator", &[]).await;
    for caller in [&bobs_token, &grace] {
        assert_eq!(caller.steer(plan.id, "start").await.state, AwaitingApproval);
    }
    let nobodys = server.token("other", "admin", &[]).await;
    for caller in [
        &ada,
        &ada.token("script", "admin", &[]).await,
        &bob,
        &bobs_token,
        &otto,
        &server,
        &nobodys,
    ] {
        assert_eq!(caller.status(Method::POST, &path("/approve"), json!({})).await, 403);
    }
    assert_eq!(ada.status(Method::POST, &path("/resume"), json!({})).await, 409);
    assert_eq!(ada.status(Method::PATCH, &path(""), json!({"ramp": true})).await, 409);
    assert_eq!(grace.get::<Status>("/status").await.operations[0].state, AwaitingApproval);
    let [sample] = &grace.get::<Page<Sample>>(&path("/samples")).await.items[..] else { panic!() };
    assert_eq!(sample.diff.body[0][1].text, "corrected");
    assert_eq!(broker.depth("work").await, 0);

    ada.edit(2, 0, json!({"body": "slipped in after the request"})).await;
    dead_letters(&broker, &server, &[letter("later", "later")]).await;
    let approved: Operation =
        grace.post(&path("/approve"), json!({"reason": "Checked the ledger"})).await;
    assert_eq!(
        (approved.requested_by.unwrap(), approved.approved_by.unwrap()),
        ("token:script@bob".into(), "grace".into())
    );
    grace.steer(plan.id, "approve").await;
    server.reaches(plan.id, Done).await;
    assert_eq!(broker.take_bodies("work").await, ["corrected", "2"]);
    let entries = server.audit(&format!("operation={}", plan.id)).await;
    let told = Vec::from_iter(entries.iter().map(|entry| (entry.action, entry.actor.as_str())));
    assert_eq!(
        told,
        [
            (RequestApproval, "token:script@bob"),
            (Approve, "grace"),
            (Replay, "token:script@bob"),
            (Finish, "system:nixie")
        ]
    );

    let slow = ada
        .plan(
            json!({"action": "replay", "ids": [4], "rate": 5, "start_at": "2999-01-01T00:00:00Z"}),
        )
        .await;
    ada.steer(slow.id, "start").await;
    grace.steer(slow.id, "approve").await;
    for (caller, change, status) in [
        (&ada, json!({"rate": null}), 403),
        (&ada, json!({"start_at": null}), 403),
        (&ada, json!({"rate": 4}), 200),
        (&bob, json!({"rate": 9}), 200),
    ] {
        assert_eq!(
            caller.status(Method::PATCH, &format!("/operations/{}", slow.id), change).await,
            status
        );
    }
    ada.steer(slow.id, "cancel").await;
    until("its outcomes are sealed", async || {
        server
            .audit(&format!("operation={}&action=finish", slow.id))
            .await
            .pop()
            .is_some_and(|end| end.seal.is_some())
    })
    .await;

    let (rejected, forgotten) = (ada.plan_replay(&[2]).await, ada.plan_replay(&[4]).await);
    for plan in [&rejected, &forgotten] {
        ada.steer(plan.id, "start").await;
    }
    let cancelled: Operation = bob
        .post(&format!("/operations/{}/cancel", rejected.id), json!({"reason": "Wrong sum"}))
        .await;
    assert_eq!(cancelled.note.unwrap(), "Not approved: bob cancelled it. Wrong sum");
    database.execute("UPDATE operations SET active_at = 1").await;
    for plan in [&rejected, &forgotten] {
        assert_eq!(
            grace
                .status(Method::POST, &format!("/operations/{}/approve", plan.id), json!({}))
                .await,
            409
        );
    }
    assert_eq!(
        (broker.depth("work").await, command(&["audit", "verify"], &database).await.0),
        (0, true)
    );
}

async fn each_rule_counts_its_own_messages(database: Database) {
    let (broker, server) = start(&database).await;
    broker.work_queue("other", &[]).await;
    dead_letters(&broker, &server, &[letter("a", "1"), letter("a", "2"), letter("b", "3")]).await;
    dead_letters_from("other", &broker, &server, &numbered(3)).await;
    let before_the_rule = server.plan(json!({"action": "discard", "query": "origin:work"})).await;
    server.terminate().await;

    let config = work_origin(
        "approval = { force = true, discard = 2 }\n[[origins]]\nqueue = '*'\napproval.replay = 4",
    );
    let server = Server::configured(&broker.url(), &database, &config).await;
    assert_eq!(server.steer(before_the_rule.id, "start").await.state, AwaitingApproval);
    assert!(server.audit("action=configure").await[0].summary.contains(r#""discard":2"#));
    let rules = async |request: Value| {
        server
            .plan(request)
            .await
            .summary
            .approvals
            .join(" ")
            .replace("It takes a second person to ", "")
    };
    assert_eq!(rules(json!({"action": "discard", "ids": [1, 2, 4, 5, 6]})).await, "");
    assert_eq!(rules(json!({"action": "replay", "ids": [1, 2, 3, 4, 5]})).await, "");
    assert_eq!(
        rules(json!({"action": "replay", "query": ""})).await,
        "replay more than 4 messages."
    );
    assert_eq!(rules(json!({"action": "replay", "ids": [1, 3], "force": true})).await, "");
    let diverted = json!({"action": "replay", "ids": [1, 2, 3], "force": true, "target": "other"});
    assert!(rules(diverted).await.contains("divert more than 2 messages of work"));
    for target in [json!(null), json!("other")] {
        assert_eq!(
            rules(json!({"action": "replay", "ids": [1, 2], "force": true, "target": target}))
                .await,
            "force or settle any message of work."
        );
    }
}
