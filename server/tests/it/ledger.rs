//! How a difference becomes a discrepancy, and ends.

use nixie_api::{
    AuditAction, DiscrepancyDetail, MASK, Page, Reconciliation, Run, RunCause, RunState, Status,
};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    each_kind_is_filed_and_closes_itself,
    a_difference_must_outlast_its_grace_period,
    a_dismissal_holds_while_the_difference_stays_the_same,
    a_side_that_fails_or_shrinks_files_nothing,
    a_discrepancy_links_to_the_dead_letters_with_its_key,
);

async fn each_kind_is_filed_and_closes_itself(database: Database) {
    let config = format!(
        "{FILES}grace = '0s'\nignore = ['Seen']\nmapping.status = {{ new = ['open', 'claimed'] }}"
    );
    let (_broker, server) = reconciled(&database, &config).await;
    write_sides(
        &database,
        "key,status,sum,seen,password 1,new,1,a,x 2,new,2,a,x 3,new,3,a,hush-hush 4,done,4,a,x 5,done,5,a,x 7,new,7,a,x",
        "Sum,KEY,Status,seen 1.00,1.0,open,b 2,2,claimed,b 3.01,3,done,b 5,5,done,b 5,5,done,b 6,6,done,b 7,7,new,b",
    );
    let run = server.reconcile().await;
    assert_eq!(
        (run.state, run.left_rows, run.right_rows, run.opened),
        (RunState::Done, Some(6), Some(7), 5),
        "{run:?}"
    );
    assert_eq!(
        server.ledger().await,
        [
            "3 mismatch status,sum",
            "4 missing_right",
            "5 duplicated",
            "6 missing_left",
            "7 mismatch status"
        ]
    );
    let before = server.discrepancies("key=3").await.remove(0);
    assert_eq!(
        json!([before.left, before.right]),
        json!([{"key": "3", "status": "new", "sum": 3, "seen": "a", "password": MASK}, {"key": "3", "status": "done", "sum": 3.01, "seen": "b"}])
    );
    assert_eq!(
        json!(server.get::<Status>("/status").await.defences.discrepancies),
        json!({"r": 5})
    );
    assert!(server.metrics().await.contains("nixie_open_discrepancies{reconciliation=\"r\"} 5"));

    write_sides(&database, "key,status 3,new 4,done", "key,status 3,done 4,done");
    assert_eq!(server.reconcile().await.resolved, 4);
    let [after] = &server.discrepancies("").await[..] else { panic!("one is left") };
    assert!(
        (after.id, after.first_seen) == (before.id, before.first_seen)
            && after.last_seen > before.last_seen
    );
    assert_eq!(server.discrepancies("state=resolved").await.len(), 4);

    database.execute("UPDATE discrepancies SET closed_at = 1 WHERE closed_at IS NOT NULL").await;
    Api::ok(server.request(Method::PUT, "/retention").json(&json!({"days": 1}))).await;
    until("they expire", async || server.discrepancies("state=resolved").await.is_empty()).await;
    assert_eq!(server.ledger().await, ["3 mismatch status"]);
}

async fn a_difference_must_outlast_its_grace_period(database: Database) {
    write_sides(&database, "key slow late", "key");
    let (_broker, server) =
        reconciled(&database, &format!("{FILES}grace = '1h'\nevery = '1day'")).await;
    until("the schedule has run it", async || {
        server.discrepancies("state=pending").await.len() == 2
    })
    .await;
    write_sides(&database, "key slow late new", "key slow");
    assert_eq!((server.reconcile().await.pending, server.ledger().await.len()), (2, 0));
    assert!(server.discrepancies("state=resolved").await.is_empty());

    database
        .execute(
            "UPDATE discrepancies SET first_seen = first_seen - 3600000000 WHERE row_key = 'late'",
        )
        .await;
    database.execute("UPDATE runs SET finished_at = finished_at - 3600000000").await;
    until("it takes a second look", async || server.ledger().await == ["late missing_right"]).await;
    let runs = server.get::<Page<Run>>("/runs").await.items;
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run.cause)),
        [RunCause::SecondLook, RunCause::Request, RunCause::Schedule]
    );
}

#[tokio::test]
async fn cron_follows_its_time_zone() {
    let database = Database::sqlite();
    let (_broker, server) =
        reconciled(&database, &format!("{FILES}cron = '30 2 * * *'\ntime_zone = 'Asia/Shanghai'"))
            .await;
    let listed = server.get::<Page<Reconciliation>>("/reconciliations").await.items.remove(0);
    assert!(listed.next_run_at.unwrap().to_string().ends_with("T18:30:00Z"), "{listed:?}");
}

async fn a_dismissal_holds_while_the_difference_stays_the_same(database: Database) {
    let (_broker, server) = reconciled(&database, &format!("{FILES}grace = '0s'")).await;
    write_sides(&database, "key,sum,own 1,5,a", "key,sum 1,6");
    server.reconcile().await;
    let dismiss = async |reason: &str| {
        server
            .status(Method::POST, "/discrepancies/dismiss", json!({"ids": [1], "reason": reason}))
            .await
    };
    assert_eq!([dismiss(" ").await, dismiss("A fee").await], [422, 204]);
    assert_eq!(
        server.status(Method::PUT, "/discrepancies/1", json!({"note": "Asked the bank"})).await,
        204
    );
    write_sides(&database, "key,sum,own 1,5,b", "key,sum 1,6.0");
    server.reconcile().await;
    let dismissed = server.discrepancies("state=dismissed").await.remove(0);
    assert_eq!(
        json!([dismissed.dismissed_by, dismissed.reason, dismissed.note]),
        json!(["token:admin", "A fee", "Asked the bank"])
    );

    assert_eq!(server.status(Method::POST, "/discrepancies/1/reopen", json!({})).await, 204);
    assert_eq!(server.ledger().await, ["1 mismatch sum"]);
    assert_eq!((dismiss("A fee").await, server.ledger().await.len()), (204, 0));

    write_sides(&database, "key,sum 1,5", "key,sum 1,600");
    server.reconcile().await;
    assert_eq!(server.ledger().await, ["1 mismatch sum"]);
    let entry = server.audit("action=dismiss").await.remove(0);
    assert_eq!((entry.action, entry.reason.as_deref()), (AuditAction::Dismiss, Some("A fee")));
}

async fn a_side_that_fails_or_shrinks_files_nothing(database: Database) {
    let (broker, server) = reconciled(&database, &format!("{FILES}grace = '0s'\nrepairs = [{{ queue = 'work', message_id = '{{key}}', body = '{{key}}', automatic = true }}]")).await;
    let rows = |count: usize| {
        format!("key,sum {}", Vec::from_iter((0..count).map(|key| format!("{key},1"))).join(" "))
    };
    write_sides(&database, &rows(90), &rows(0));
    assert!(
        server
            .reconcile()
            .await
            .problem
            .unwrap()
            .contains("has 0 rows, where the other side has 90")
    );
    write_sides(&database, &rows(2500), &(rows(2500) + " odd,1"));
    server.reconcile().await;
    for (right, cause) in [
        (rows(2500) + " cut", "Line 2502 has 1 values"),
        (rows(2500) + " cut,\"1", "never closed"),
        (String::new(), "no header"),
        (rows(2300), "has 2300 rows"),
        (rows(1000), "has 1000 rows, where the last good run read 2501"),
    ] {
        write_sides(&database, &rows(2500), &right);
        let problem = server.reconcile().await.problem.unwrap();
        assert!(problem.starts_with("The right side") && problem.contains(cause), "{problem}");
        assert_eq!(
            (server.ledger().await, broker.depth("work").await),
            (vec!["odd missing_left".into()], 0)
        );
    }
    let run = server.run_to_its_end("r", json!({"accept_shrinking": true})).await;
    assert_eq!((run.opened, run.resolved), (1500, 1));
    assert_eq!(
        server
            .reaches(run.operation_id.unwrap(), nixie_api::OperationState::Done)
            .await
            .outcome
            .done,
        100
    );
}

async fn a_discrepancy_links_to_the_dead_letters_with_its_key(database: Database) {
    let config = format!("{FILES}grace = '0s'\n{}", work_origin("business_key = ['body.order']"));
    let (broker, server) = reconciled(&database, &config).await;
    broker.work_queue("other", &[]).await;
    dead_letters(
        &broker,
        &server,
        &[letter("a", r#"{"order": 7}"#), letter("b", r#"{"order": 70, "sum": 7}"#)],
    )
    .await;
    dead_letters_from("other", &broker, &server, &[letter("7", "by its id")]).await;
    write_sides(&database, "key 7", "key");
    server.reconcile().await;
    let linked = server.get::<DiscrepancyDetail>("/discrepancies/1").await.messages;
    assert_eq!(Vec::from_iter(linked.iter().map(|one| one.id)), [1, 3]);
    let refusal = Api::problem(
        server.request(Method::POST, "/discrepancies/repair").json(&json!({"ids": [1]})),
    )
    .await;
    assert!(refusal.detail.contains("no repair for missing_right"));
}
