//! What an earlier version stored opens whole. `kept/` holds a database of each kind, with every state and table used.
//!
//! `NIXIE_TEST_RENEW=1` makes them anew. Never do that to a format that has been released.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    path::PathBuf,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use nixie_api::{MessageState, OperationState, RepairOffer, Verdict};
use reqwest::Method;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::support::*;

on_both_databases!(a_kept_database_opens_whole, a_database_of_a_newer_version_is_refused);

const PASSWORD: &str = "a password that was kept";
const CONFIG: &str = r#"
    [[reconciliations]]
    name = "r"
    grace = "0s"
    left.file = "left.csv"
    right.file = "right.csv"
    repairs = [{ queue = "work", message_id = "{key}", body = { order = "{key}" } }]"#;
/// What these answer does not change with time, or by starting a server.
const PATHS: [&str; 9] = [
    "/export?q=id:<=12&unmasked=true",
    "/messages/1",
    "/operations/1",
    "/operations/1/items",
    "/audit?cursor=25",
    "/discrepancies",
    "/runs",
    "/search/saved",
    "/publishing",
];

fn kept(database: &Database, extension: &str) -> PathBuf {
    let kind = database.url.split(':').next().unwrap();
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/kept/{kind}.{extension}"))
}

async fn serve(url: &str, database: &Database, more: &str) -> Server {
    fs::write(database.folder.path().join("left.csv"), "key\nA\nB\n").unwrap();
    fs::write(database.folder.path().join("right.csv"), "key\nA\n").unwrap();
    Server::configured(url, database, &format!("{CONFIG}\n{more}")).await
}

async fn answers(server: &Server) -> Value {
    let mut all = json!({});
    for path in PATHS {
        let text = server.text(path).await;
        all[path] = serde_json::Deserializer::from_str(&text)
            .into_iter::<Value>()
            .map(Result::unwrap)
            .collect();
    }
    all
}

/// Replies may gain fields.
fn check_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, field)| {
                check_holds(&now[name], field, &format!("{path}.{name}"))
            });
        }
        (Value::Array(items), Value::Array(old)) if items.len() == old.len() => {
            items.iter().zip(old).for_each(|(item, old)| check_holds(item, old, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

async fn a_kept_database_opens_whole(database: Database) {
    if std::env::var_os("NIXIE_TEST_RENEW").is_some() {
        let is_sqlite = database.url.starts_with("sqlite");
        renew(if is_sqlite { Database::sqlite() } else { Database::postgres().await }).await;
    }
    let mut stored = Vec::new();
    GzDecoder::new(fs::File::open(kept(&database, "gz")).unwrap())
        .read_to_end(&mut stored)
        .unwrap();
    database.load(&stored).await;
    let states = "SELECT count(DISTINCT state) FROM messages";
    assert_eq!(database.integer(states).await, 9);

    let broker = broker_for(&database).await;
    let server = serve(&broker.url(), &database, "").await;
    check_holds(
        &answers(&server).await,
        &serde_json::from_slice(&fs::read(kept(&database, "json")).unwrap()).unwrap(),
        "",
    );
    assert!(command(&["audit", "verify"], &database).await.0);
    server
        .signed_in(
            server
                .anonymous(Method::POST, "/api/v1/sign-in")
                .json(&json!({"name": "ada", "password": PASSWORD})),
        )
        .await;
    assert_eq!((server.ids("needle").await, server.ids("订单").await), (vec![9], vec![1, 10, 15]));

    // What was on its way is in doubt, and a claim still holds its twin back.
    server.await_count("state:in_doubt", 2).await;
    let twin = dead_letters(&broker, &server, &[letter("0", "edited 订单")]).await;
    assert_eq!(server.plan_replay(&twin).await.plan, [(Verdict::Held, 1)].into());
}

async fn a_database_of_a_newer_version_is_refused(database: Database) {
    let (broker, server) = start(&database).await;
    server.terminate().await;
    database.execute("UPDATE _sqlx_migrations SET version = 9999 WHERE version = (SELECT max(version) FROM _sqlx_migrations)").await;
    let (has_started, said) =
        command(&["serve", "--broker", &broker.url(), "--queue", "dlq"], &database).await;
    assert!(!has_started && said.contains("upgraded by a newer version of Nixie"), "{said}");
}

/// Its messages name their virtual host, so that cannot be a new one each time.
async fn broker_for(database: &Database) -> Broker {
    let vhost = format!("kept-{}", database.url.split(':').next().unwrap());
    let broker = Broker::named(vhost).await;
    broker.declare("dlq", &[]).await;
    broker.work_queue("work", &[]).await;
    for queue in ["dlq", "work"] {
        broker.take_all(queue).await;
    }
    broker
}

async fn renew(database: Database) {
    let (broker, proxy) = (broker_for(&database).await, Proxy::to(&setting("AMQP_PORT")).await);
    let hook = listen(axum::Router::new().fallback(async || "ok")).await;
    let alerts = format!(
        "[alerts]\nconsole_url = 'https://nixie.example'\ndestinations = [{{ name = 'hook', kind = 'webhook', url = '{hook}', secret = '{PASSWORD}' }}]"
    );
    let server = serve(&broker.url_at("guest:guest", &proxy.port), &database, &alerts).await;
    use_every_state(&broker, &proxy, &server).await;
    use_every_table(&broker, &server, &database).await;

    let paid = server
        .plan_replay(&dead_letters(&broker, &server, &[letter("on its way", "")]).await)
        .await;
    proxy.lose_requests_from(b"x-nixie-attempt");
    server.steer(paid.id, "start").await;
    server.await_count("state:replaying", 1).await;
    server.post::<Value>("/publishing/stop", json!({"reason": "To be kept"})).await;
    // Without its lease the indexer rests, and leaves what is new and edited to its stand-ins.
    database.execute("UPDATE leases SET epoch = epoch + 1, expires_at = expires_at + 60000000 WHERE name NOT LIKE 'queue/%'").await;
    let last = dead_letters(&broker, &server, &[letter("not indexed", "")]).await;
    server.edit(last[0], 0, json!({"body": "edited"})).await;
    let answers = answers(&server).await;
    server.kill();

    database.execute("UPDATE leases SET expires_at = 0").await;
    // A dump would count as a restored backup.
    database.execute("UPDATE installation SET identity = NULL").await;
    assert_eq!(database.empty_tables().await, [""; 0]);
    let mut file =
        GzEncoder::new(fs::File::create(kept(&database, "gz")).unwrap(), Compression::best());
    file.write_all(&database.whole().await).and_then(|()| file.try_finish()).unwrap();
    fs::write(kept(&database, "json"), format!("{answers}\n")).unwrap();
}

async fn use_every_state(broker: &Broker, proxy: &Proxy, server: &Server) {
    let mut letters = numbered(7);
    letters.push(letters[1].clone());
    let mut large = GzEncoder::new(Vec::new(), Compression::best());
    large.write_all(format!("{} needle", "hay ".repeat(300_000)).as_bytes()).unwrap();
    letters.push(Letter { body: large.finish().unwrap(), ..letter("large", "") });
    dead_letters(broker, server, &letters).await;
    server.edit(1, 0, json!({"body": "edited 订单", "note": "A note"})).await;
    server.replay(&[1, 2, 3, 4, 8]).await;
    broker.reject("work", 4).await;
    server.await_count("", 13).await;
    let sent = server.replay(&[10, 12]).await;
    assert_eq!(sent.outcome.done, 2);
    let attempt = header(&broker.take_all("work").await[1], "x-nixie-attempt");
    server.post::<Value>("/receipts", json!({"attempts": [attempt]})).await;
    server.perform(json!({"action": "discard", "ids": [5], "reason": "Noise"})).await;

    let doubted = server.plan_replay(&[6]).await;
    proxy.lose_requests_from(b"x-nixie-attempt");
    server.steer(doubted.id, "start").await;
    until("it is on its way", async || proxy.has_sprung()).await;
    proxy.cut();
    server.reaches(doubted.id, OperationState::Done).await;
    proxy.restore();

    server.stop_mirroring().await;
    server.perform(json!({"action": "return", "ids": [7]})).await;
    Api::ok(server.request(Method::POST, "/queues").json(&server.queue().await.target())).await;
    server.await_count("", 14).await;
    let used = BTreeSet::from_iter(server.states().await);
    assert_eq!(used.len(), MessageState::VARIANTS.len() - 1, "{used:?}");
}

async fn use_every_table(broker: &Broker, server: &Server, database: &Database) {
    let ada = server.user("ada", "operator", &["w*"]).await;
    let ada =
        ada.signed_in(ada.request(Method::PUT, "/password").json(&json!({"new": PASSWORD}))).await;
    ada.token("script", "viewer", &[]).await;
    server.status(Method::POST, "/sign-in", json!({"name": "nobody", "password": "wrong"})).await;
    server
        .status(Method::PUT, "/search/saved", json!({"name": "Open", "query": "state:open"}))
        .await;
    server.status(Method::PUT, "/groups/1", json!({"note": "Known", "owner": "ada"})).await;

    let line =
        server.text("/export?q=id:1&unmasked=true").await.replace(r#""uid":"0"#, r#""uid":"1"#);
    let line = line
        .replace(r#""may_have_been_sent":false"#, r#""may_have_been_sent":true"#)
        .replace(r#""message_id":"0""#, r#""message_id":"imported""#);
    Api::ok(server.request(Method::POST, "/import").body(line)).await;

    server.reconcile().await;
    server.post::<RepairOffer>("/discrepancies/repair", json!({"ids": [1]})).await;
    for (name, delay) in [("now", "0s"), ("later", "20d")] {
        let rule = json!({"name": name, "query": format!("message_id:{name}"), "action": "discard", "delays": [delay]});
        server.post::<Value>("/rules", rule).await;
        dead_letters(broker, server, &[letter(name, "")]).await;
    }
    let unfinished = ["publishing_stop", "sieves", "stale_words"];
    until("the rest is used", async || database.empty_tables().await == unfinished).await;
}
