//! Nixie's speed beside the broker's own, in one run. `scripts/bench` starts the services.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

mod reconciling;

use std::{
    ops::Range,
    pin::Pin,
    process::Command,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, future::try_join_all};
use lapin::options::BasicAckOptions;
use nixie_api::Operation;
use serde_json::{Value, json};
use support::*;

const PATIENCE: Duration = Duration::from_mins(30);
const WINDOW: usize = 500;
/// As capture's.
const PREFETCH: u16 = 8000;
const TURNS: usize = 5;
const SMALL: usize = 10_000;
/// How many more arrive while the requests are timed again.
const BURST: usize = 100_000;
const REQUESTS: [&str; 8] = [
    "/messages?q=state:open&limit=50",
    "/groups?q=state:open",
    "/messages?q=ORD-4242",
    "/messages?q=body.customer.id:4242",
    "/messages/4242",
    "/messages/4242/twins",
    "/search/facets?q=state:open",
    "/overview",
];

#[tokio::main]
async fn main() {
    let count = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(100_000);
    reconciling::run().await;
    if std::env::args().any(|argument| argument == "--reconciling") {
        return;
    }
    let broker = Broker::new().await;
    let publishing = count as f64 / publish(&broker, "work", 0..count).await.as_secs_f64();
    let draining = rate(count, drain(&broker, "work", count)).await;
    println!(
        "{count} messages of 1 KB\nbare publish {publishing:.0}/s, bare drain {draining:.0}/s"
    );

    for (name, small, large) in [
        ("SQLite", Database::sqlite(), Database::sqlite()),
        ("PostgreSQL", Database::postgres().await, Database::postgres().await),
    ] {
        if std::env::args().any(|argument| argument == "--sqlite") && name != "SQLite" {
            continue;
        }
        println!("\n{name}");
        capture_beside_the_bare_drain(&broker, small.url.starts_with("sqlite")).await;
        let (server, _) = capture(&broker, &small, SMALL).await;
        let when_small = requests(&broker, &server, &small, SMALL).await;
        server.terminate().await;

        let (server, capturing) = capture(&broker, &large, count).await;
        println!("  capture {capturing:.0}/s, {:.2} of the bare drain", capturing / draining);
        println!("  then indexing {:.0}/s", rate(count, index(&large, count)).await);
        let [at_rest, in_burst] = requests(&broker, &server, &large, count).await;
        report("at rest", &at_rest, &when_small[0]);
        report(&format!("halfway through a burst of {BURST} more"), &in_burst, &when_small[1]);

        plan(&server, json!({"action": "replay", "query": format!("id:<={BURST}")})).await;
        let all = json!({"action": "replay", "query": "state:open", "ramp": false});
        let (replaying, ()) = tokio::join!(perform(&server, all), async {
            until("half are replayed", async || {
                server.count("state:replayed").await as usize > count / 2
            })
            .await;
            report("halfway through that replay", &latencies(&server).await, &when_small[0]);
            let storing = rate(1, async {
                publish(&broker, "dlq", 0..1).await;
                captured(&server, count + BURST + 1).await;
            });
            println!("    a new dead letter is stored in {:.0} ms", 1000.0 / storing.await);
        });
        assert_eq!(broker.depth("work").await, count + BURST);
        println!("  that is {:.2} of the bare publish", replaying / publishing);
        println!("  peak memory {} MiB", server.peak_memory_mib());
        console(&broker, &server).await;
        index(&large, server.count("").await as usize).await;
        report("with that large message stored", &latencies(&server).await, &when_small[0]);
        let limited = server.user("limited", "viewer", &["w*"]).await;
        report("for a user who is limited to origins", &latencies(&limited).await, &when_small[0]);
        oversight(&server, &large).await;
        server.terminate().await;
        broker.channel.queue_purge("work".into(), Default::default()).await.unwrap();

        with_a_key_and_a_check(&broker, &small, SMALL + BURST).await;
        broker.channel.queue_purge("work".into(), Default::default()).await.unwrap();
    }
    memory_with_a_key(&broker, count).await;
}

/// What an administrator and an auditor do, after the replay of all.
async fn oversight(server: &Server, database: &Database) {
    let time = async |what: &str, work: Pin<Box<dyn Future<Output = bool> + '_>>| {
        let started = Instant::now();
        assert!(work.await, "{what} failed");
        println!("  {what} in {:.3} s", started.elapsed().as_secs_f64());
    };
    time("metrics", Box::pin(async { server.metrics().await.contains("nixie_outcomes") })).await;
    time(
        "that replay's report",
        Box::pin(async { server.text("/operations/2/report").await.contains("</table>") }),
    )
    .await;
    time("verify the audit", Box::pin(async { command(&["audit", "verify"], database).await.0 }))
        .await;
    if database.url.starts_with("sqlite") {
        let copy = database.folder.path().join("copy.db");
        time(
            "back up",
            Box::pin(async { command(&["backup", copy.to_str().unwrap()], database).await.0 }),
        )
        .await;
    }
    perform(
        server,
        json!({"action": "erase", "query": format!("id:<={BURST}"), "reason": "To time it"}),
    )
    .await;
}

async fn console(broker: &Broker, server: &Server) {
    println!("  the console");
    let mut script = Command::new("node");
    script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../end2end/bench.mjs"));
    script.args([&server.url, TOKEN, &broker.url()]);
    assert!(tokio::task::spawn_blocking(move || script.status()).await.unwrap().unwrap().success());
}

/// Each message then has two keys for its plan to hold.
async fn memory_with_a_key(broker: &Broker, count: usize) {
    println!("\nSQLite, with a business key");
    publish(broker, "dlq", 0..count).await;
    let (database, origin) = (Database::sqlite(), work_origin("business_key = ['body.order']"));
    let server = Server::configured(&broker.url(), &database, &origin).await;
    captured(&server, count).await;
    index(&database, count).await;

    let paced = server
        .plan(json!({"action": "replay", "query": format!("id:<={SMALL}"), "rate": 500}))
        .await;
    server.steer(paced.id, "start").await;
    server.operation_once(paced.id, |running| running.outcome.done as usize > SMALL / 2).await;
    server.steer(paced.id, "cancel").await;
    server.await_count("state:replaying", 0).await;
    let Operation { outcome, .. } = server.get(&format!("/operations/{}", paced.id)).await;
    assert_eq!(
        (outcome.total() as usize, outcome.done as usize),
        (SMALL, broker.depth("work").await)
    );
    println!(
        "  cancelled a paced replay of {SMALL} with {} sent and {} not",
        outcome.done, outcome.pending
    );

    perform(&server, json!({"action": "replay", "query": "state:open"})).await;
    assert_eq!(broker.depth("work").await, count);
    println!("  peak memory {} MiB", server.peak_memory_mib());
}

/// In turns, since the machine's speed drifts.
async fn capture_beside_the_bare_drain(broker: &Broker, on_sqlite: bool) {
    let mut ratios = Vec::new();
    for _ in 0..TURNS {
        publish(broker, "work", 0..BURST).await;
        let draining = rate(BURST, drain(broker, "work", BURST)).await;
        let database = if on_sqlite { Database::sqlite() } else { Database::postgres().await };
        let (server, capturing) = capture(broker, &database, BURST).await;
        server.terminate().await;
        ratios.push(capturing / draining);
    }
    ratios.sort_by(f64::total_cmp);
    println!(
        "  capture of {BURST}: {:.2} of the bare drain, the median of {ratios:.2?}",
        ratios[TURNS / 2]
    );
}

/// The latencies at rest, and halfway through a burst.
async fn requests(
    broker: &Broker,
    server: &Server,
    database: &Database,
    count: usize,
) -> [Vec<f64>; 2] {
    index(database, count).await;
    let at_rest = latencies(server).await;
    let (_, in_burst) = tokio::join!(publish(broker, "dlq", count..count + BURST), async {
        captured(server, count + BURST / 2).await;
        latencies(server).await
    });
    index(database, count + BURST).await;
    [at_rest, in_burst]
}

fn report(when: &str, large: &[f64], small: &[f64]) {
    println!("  {when}");
    for ((path, small), large) in REQUESTS.iter().zip(small).zip(large) {
        println!(
            "    {path}: {large:.1} ms, {:.1} times its {small:.1} ms at {SMALL}",
            large / small
        );
    }
}

async fn with_a_key_and_a_check(broker: &Broker, database: &Database, count: usize) {
    let records = Database::postgres().await;
    records.execute("CREATE TABLE payments (customer BIGINT PRIMARY KEY)").await;
    records.execute("INSERT INTO payments SELECT generate_series(100, 1000000, 100)").await;
    let origin = format!(
        "business_key = ['body.order']
         check.url = '{}'
         check.query = \"SELECT 'done' FROM payments WHERE customer = {{body.customer.id}}\"",
        records.url
    );
    println!("  with a business key, and a check on PostgreSQL");
    let server = Server::configured(&broker.url(), database, &work_origin(&origin)).await;
    let unfinished = "SELECT count(rebuilt_through) FROM derivation";
    let rebuilt = until("all are read again", async || database.integer(unfinished).await == 0);
    println!("  rebuild {:.0}/s", rate(count, rebuilt).await);
    index(database, count).await;
    let fixes = json!([{"set": {"path": "note", "value": "repaired"}}]);
    perform(&server, json!({"action": "repair", "query": format!("id:>{SMALL}"), "fixes": fixes}))
        .await;
    perform(
        &server,
        json!({"action": "replay", "query": format!("id:<={SMALL}"), "rate": 500, "ramp": false}),
    )
    .await;
    perform(&server, json!({"action": "replay", "query": "state:open", "ramp": false})).await;
    server.terminate().await;
}

async fn plan(server: &Server, request: Value) -> Operation {
    let asked = Instant::now();
    let plan = server.plan(request).await;
    println!(
        "  plan a {} of {} in {:.1} s",
        plan.action,
        plan.outcome.total(),
        asked.elapsed().as_secs_f64()
    );
    plan
}

/// Returns how many it did a second.
async fn perform(server: &Server, request: Value) -> f64 {
    let done = server.finish(&plan(server, request).await).await;
    let seconds =
        (done.finished_at.unwrap().micros() - done.started_at.unwrap().micros()) as f64 / 1e6;
    let rate = done.outcome.done as f64 / seconds;
    println!("  {} {} in {seconds:.1} s, {rate:.0}/s", done.action, done.outcome.done);
    rate
}

async fn rate(count: usize, work: impl Future<Output = ()>) -> f64 {
    let started = Instant::now();
    work.await;
    count as f64 / started.elapsed().as_secs_f64()
}

fn order(number: usize) -> Letter {
    let body = json!({"order": format!("ORD-{number}"), "customer": {"id": number}, "note": "lorem ipsum ".repeat(79)});
    letter(&format!("{:x}", (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)), &body.to_string())
        .with_header("x-exception-message", text(&format!("No answer for order {number}")))
        .with_header("x-original-queue", text("work"))
}

/// With confirms, a window at a time, as a replay does. The time leaves out making the messages.
async fn publish(broker: &Broker, queue: &str, numbers: Range<usize>) -> Duration {
    let mut took = Duration::ZERO;
    for first in numbers.clone().step_by(WINDOW) {
        let letters: Vec<_> = (first..numbers.end.min(first + WINDOW)).map(order).collect();
        let started = Instant::now();
        let sends = letters.iter().map(|Letter { properties, body }| {
            broker.channel.basic_publish(
                "".into(),
                queue.into(),
                Default::default(),
                body,
                properties.clone(),
            )
        });
        try_join_all(try_join_all(sends).await.unwrap()).await.unwrap();
        took += started.elapsed();
    }
    took
}

/// Acknowledges and stores nothing.
async fn drain(broker: &Broker, queue: &str, count: usize) {
    broker.channel.basic_qos(PREFETCH, Default::default()).await.unwrap();
    let (options, arguments) = Default::default();
    let consumer = broker.channel.basic_consume(queue.into(), "bare".into(), options, arguments);
    let mut batches = consumer.await.unwrap().take(count).chunks(WINDOW);
    while let Some(mut batch) = batches.next().await {
        batch.pop().unwrap().unwrap().ack(BasicAckOptions { multiple: true }).await.unwrap();
    }
    broker.channel.basic_cancel("bare".into(), Default::default()).await.unwrap();
}

async fn capture(broker: &Broker, database: &Database, count: usize) -> (Server, f64) {
    publish(broker, "dlq", 0..count).await;
    let server = Server::start(&broker.url(), database, &[]).await;
    let capturing = rate(count, captured(&server, count)).await;
    (server, capturing)
}

async fn captured(server: &Server, count: usize) {
    until("they are captured", async || server.queue().await.captured as usize >= count).await;
}

async fn index(database: &Database, count: usize) {
    let progress = "SELECT last_message_id FROM word_index_progress";
    until("all are indexed", async || database.integer(progress).await as usize == count).await;
}

/// The median of 15, in milliseconds.
async fn latencies(server: &Api) -> Vec<f64> {
    let mut medians = Vec::new();
    for path in REQUESTS {
        let mut times = Vec::new();
        for _ in 0..15 {
            let asked = Instant::now();
            server.get::<Value>(path).await;
            times.push(asked.elapsed());
        }
        times.sort();
        medians.push(times[7].as_secs_f64() * 1000.0);
    }
    medians
}
