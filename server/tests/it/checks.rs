//! Asking the consumer's own records, before sending and afterwards.

use std::sync::{Arc, Mutex};

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use nixie_api::{HistoryKind, MessageState::*, OperationState};
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(the_records_settle_doubt_and_an_idempotent_origin_resends);

fn order(number: Value) -> Letter {
    letter(&format!("id-{number}"), &json!({"order": number}).to_string())
        .with_header("shop", text("it's"))
}

const PAYMENTS: &str = "CREATE TABLE payments (shop VARCHAR(9), id BIGINT, status VARCHAR(20))";
const PAID: &str = "INSERT INTO payments VALUES
    ('it''s', 1, 'paid'), ('it''s', 2, 'pending'), ('it''s', 3, 'odd'), ('other', 4, 'paid'),
    ('it''s', 10000000000000001, 'paid'), ('it''s', 119, 'failed'), ('it''s', 119, 'paid')";
const QUERY: &str = "
    SELECT CASE status WHEN 'paid' THEN 'done' WHEN 'pending' THEN 'in_progress' WHEN 'failed' THEN 'not_done' END
    FROM payments -- it's one row for each try
    WHERE shop = {header.shop} AND id = {body.order};";

async fn check_by_sql(records: &Database) {
    let url = &records.url;
    records.execute(PAID).await;
    let database = Database::sqlite();
    let check = format!("[origins.check]\nurl = '{url}'\nquery = \"\"\"{QUERY}\"\"\"");
    let (broker, server) = start_with(&database, &check).await;
    let unusual = [
        json!("1' OR 'x'='x"),
        json!(10000000000000001_u64),
        json!(10000000000000000_u64),
        json!(null),
    ];
    let letters: Vec<_> = (1..=120).map(Value::from).chain(unusual).map(order).collect();
    let ids = dead_letters(&broker, &server, &letters).await;

    // Only SQLite compares a text with a number as it is.
    let unfit = usize::from(!url.starts_with("sqlite"));
    let plan = server.plan_replay(&ids).await;
    assert_eq!(
        json!(plan.plan),
        json!({"send": 118 - unfit, "processed": 3, "held": 3 + unfit}),
        "{:?}",
        plan.summary
    );
    records.execute("INSERT INTO payments VALUES ('it''s', 5, 'paid')").await;
    let report = server.report(&server.finish(&plan).await).await;
    let no_answer = "held skipped: The consumer's records gave no answer.";
    assert_eq!(
        [&report[..5], &report[123..]].concat(),
        [
            "processed skipped: The consumer's records say that it is done.",
            "held skipped: The consumer's records say that it is in progress.",
            &format!("{no_answer} They gave a status other than done, in_progress and not_done."),
            "send done",
            "send skipped: The consumer's records say that it is done.",
            &format!("{no_answer} It has no value for body.order."),
        ]
    );
    assert_eq!(server.ids("state:processed").await, [1, 5, 119, 122]);
    assert_eq!(broker.depth("work").await, 117 - unfit);

    records.execute("INSERT INTO payments VALUES ('it''s', 6, 'paid')").await;
    server.await_count("state:processed", 5).await;
    assert_eq!(server.message(6).await.history[0].kind, HistoryKind::Processed);
    assert_eq!(server.audit("action=processed").await[0].message_id, Some(6));
}

#[tokio::test]
async fn a_check_reads_sqlite() {
    let records = Database::sqlite();
    std::fs::write(records.folder.path().join("nixie.db"), "").unwrap();
    records.execute("CREATE TABLE payments (shop, id, status)").await;
    check_by_sql(&records).await;
}

#[tokio::test]
async fn a_check_reads_postgres() {
    let records = Database::postgres().await;
    records.execute(PAYMENTS).await;
    check_by_sql(&records).await;
}

#[tokio::test]
async fn a_check_reads_mariadb() {
    let records = Database::mariadb().await;
    records.execute(PAYMENTS).await;
    check_by_sql(&records).await;
}

#[tokio::test]
async fn postgres_compares_by_each_columns_own_type_and_an_edit_hides_nothing() {
    let (records, database) = (Database::postgres().await, Database::sqlite());
    for sql in [
        "CREATE EXTENSION citext",
        "CREATE TYPE kind AS ENUM ('pay', 'refund')",
        "CREATE TABLE done (code CHAR(9), mail citext, kind kind, id UUID)",
        "INSERT INTO done VALUES ('AB1', 'ada@x.test', 'pay', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11')",
    ] {
        records.execute(sql).await;
    }
    let query = "SELECT 'done' FROM done WHERE (code, mail, kind, id) = ({body.0}, {body.1}, {body.2}, {body.3})";
    let (broker, server) = start_with(
        &database,
        &format!("check = {{ url = '{}', query = \"{query}\" }}", records.url),
    )
    .await;
    let body = |kind| {
        json!(["AB1   ", "Ada@X.test", kind, "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]).to_string()
    };
    let letters = [("a", "pay"), ("b", "odd"), ("c", "refund"), ("d", "pay")];
    let ids =
        dead_letters(&broker, &server, &letters.map(|(id, kind)| letter(id, &body(kind)))).await;
    server.edit(4, 0, json!({"body": body("refund")})).await;
    assert_eq!(
        server.report(&server.plan_replay(&ids).await).await,
        [
            "processed pending: The consumer's records say that it is done.",
            "held skipped: The consumer's records gave no answer. A value of it does not fit its place in the query.",
            "send pending",
            "held skipped: The consumer's records have the work that it named before it was edited.",
        ]
    );
}

#[tokio::test]
async fn a_check_cannot_write() {
    let (records, database) = (Database::postgres().await, Database::sqlite());
    records.execute("CREATE SEQUENCE counter").await;
    let query = "SELECT 'not_done' WHERE nextval('counter') > 0 AND {message_id} <> ''";
    let (broker, server) = start_with(
        &database,
        &format!("check = {{ url = '{}', query = \"{query}\" }}", records.url),
    )
    .await;
    let ids = dead_letters(&broker, &server, &numbered(1)).await;
    let report = server.report(&server.replay(&ids).await).await;
    assert!(report[0].starts_with("held") && report[0].contains("read-only"), "{report:?}");
}

/// An endpoint that says "done" of the listed orders, until its mode says otherwise.
#[derive(Clone, Default)]
struct Endpoint(Arc<Mutex<(&'static str, Vec<&'static str>)>>);

impl Endpoint {
    /// Returns the lines of config that ask it.
    async fn serve(&self) -> String {
        let state = self.0.clone();
        let answer = async move |headers: HeaderMap, Json(asked): Json<Value>| {
            assert_eq!(headers["authorization"], "Bearer s3cret");
            let (mode, done) = state.lock().unwrap().clone();
            let status = |item: &Value| {
                if done.iter().any(|one| item["body.order"] == *one) { "done" } else { "not_done" }
            };
            let statuses: Vec<_> = asked["items"].as_array().unwrap().iter().map(status).collect();
            match mode {
                "silent" => std::future::pending().await,
                "broken" => Err(StatusCode::BAD_GATEWAY),
                "huge" => Ok(Json(json!({"statuses": statuses, "more": "x".repeat(16 << 20)}))),
                "short" => Ok(Json(json!({"statuses": statuses[1..]}))),
                _ => Ok(Json(json!({"statuses": statuses}))),
            }
        };
        let url = listen(axum::Router::new().route("/done", post(answer))).await;
        format!(
            "business_key = ['body.order']
             [origins.check]
             url = '{url}/done'
             headers = {{ Authorization = 'Bearer s3cret' }}
             timeout = '3s'\n"
        )
    }

    fn set(&self, mode: &'static str, done: &[&'static str]) {
        *self.0.lock().unwrap() = (mode, done.into());
    }
}

#[tokio::test]
async fn without_an_answer_a_message_is_held_and_a_strict_origin_cannot_force_it() {
    let (endpoint, database) = (Endpoint::default(), Database::sqlite());
    let check = endpoint.serve().await;
    let (broker, server) =
        start_with(&database, &format!("strict = true\n{check}[[origins]]\nqueue = 'elsewhere'"))
            .await;
    let ids = dead_letters(&broker, &server, &[json!(1), json!("")].map(order)).await;
    let force = json!({"action": "replay", "ids": ids, "force": true, "reason": "Hurry"});
    for (mode, words) in [
        ("silent", "within 3s"),
        ("broken", "502"),
        ("short", "one for each"),
        ("huge", "at most 16 MiB"),
    ] {
        endpoint.set(mode, &[]);
        let report = server.report(&server.perform(force.clone()).await).await;
        assert!(report[0].starts_with("held") && report[0].contains(words), "{report:?}");
        assert!(
            report[1].starts_with("blocked") && report[1].contains("business key"),
            "{report:?}"
        );
    }
    broker.declare("elsewhere", &[]).await;
    let moved = json!({"action": "replay", "ids": ids, "target": "elsewhere", "force": true});
    assert_eq!(json!(server.plan(moved).await.plan), json!({"held": 1, "blocked": 1}));
    assert_eq!(broker.depth("work").await, 0);
    assert!(!server.output().contains("s3cret"));
    server.terminate().await;

    let server = Server::configured(&broker.url(), &database, &work_origin(&check)).await;
    assert_eq!(server.perform(force).await.outcome.done, 2);
}

#[tokio::test]
async fn a_check_that_fails_during_a_run_pauses_it() {
    let (endpoint, database) = (Endpoint::default(), Database::sqlite());
    let (broker, server) = start_with(&database, &endpoint.serve().await).await;
    let ids = dead_letters(&broker, &server, &[1, 2, 3].map(Value::from).map(order)).await;
    let plan = server
        .plan(json!({"action": "replay", "ids": ids, "force": true, "reason": "Of no use here"}))
        .await;
    endpoint.set("broken", &[]);
    server.steer(plan.id, "start").await;
    assert!(server.reaches(plan.id, OperationState::Paused).await.note.unwrap().contains("502"));

    endpoint.set("", &["2"]);
    server.steer(plan.id, "resume").await;
    server.reaches(plan.id, OperationState::Done).await;
    assert_eq!(server.states().await, [Replayed, Processed, Replayed]);
}

async fn the_records_settle_doubt_and_an_idempotent_origin_resends(database: Database) {
    let (broker, proxy, endpoint) =
        (Broker::new().await, Proxy::to(&setting("AMQP_PORT")).await, Endpoint::default());
    broker.work_queue("harmless", &[]).await;
    let others = "[[origins]]\nqueue = '*'\nidempotent = true\n";
    let config = format!("{others}{}settle_after = '5m'", work_origin(&endpoint.serve().await));
    let server =
        Server::configured(&broker.url_at("guest:guest", &proxy.port), &database, &config).await;
    dead_letters(&broker, &server, &[1, 2].map(Value::from).map(order)).await;
    dead_letters_from("harmless", &broker, &server, &[letter("a", "again")]).await;
    let plan = server.plan_replay(&[1, 2, 3]).await;
    proxy.lose_replies_after("x-nixie-attempt");
    server.steer(plan.id, "start").await;
    until("all are published", async || broker.depth("harmless").await == 1).await;
    server.kill();

    let server = Server::configured(&broker.url(), &database, &config).await;
    let outcome = server.reaches(plan.id, OperationState::Done).await.outcome;
    assert_eq!((outcome.in_doubt, outcome.done), (2, 1));
    assert_eq!(broker.take_bodies("harmless").await, ["again", "again"]);
    assert_eq!(server.audit("action=resend").await[0].message_id, Some(3));

    // However late it is, the other may still be among those that wait in the queue.
    database.execute("UPDATE attempts SET written_at = written_at - 400000000").await;
    endpoint.set("", &["1"]);
    server.await_count("state:processed", 1).await;
    assert_eq!(server.states().await, [Processed, InDoubt, Replayed]);
    broker.take_all("work").await;
    database.execute("UPDATE attempts SET check_at = 0").await;
    server.await_count("state:open", 1).await;
    assert_eq!(
        (server.audit("action=settle_not_sent").await.len(), broker.depth("work").await),
        (1, 0)
    );
}

#[tokio::test]
async fn an_endpoint_is_asked_by_the_key_of_another_entry_and_serves_its_strictness() {
    let (records, database) = (Endpoint::default(), Database::sqlite());
    let config = records.serve().await;
    let (key, check) = config.split_once('\n').unwrap();
    records.set("working", &["1"]);
    let origins = format!("strict = true\n{key}\n[[origins]]\nqueue = '*'\n{check}");
    let (broker, server) = start_with(&database, &origins).await;
    let ids = dead_letters(&broker, &server, &[order(json!(1)), order(json!(2))]).await;
    assert_eq!(json!(server.plan_replay(&ids).await.plan), json!({"processed": 1, "send": 1}));
}
