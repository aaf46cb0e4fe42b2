//! Capture and replay beside a bare consumer, a bare publisher and the Shovel. In turns, since a machine's speed drifts.

use reqwest::Method;
use serde_json::json;

use crate::{Engine, load::*, support::*};

struct Turn {
    publish: f64,
    drain: f64,
    shovel: f64,
    capture: f64,
    replay: f64,
}

pub async fn run(engine: Engine) {
    for (kind, count, turns) in [("classic", BURST, 5), ("quorum", BURST / 4, 3)] {
        println!(
            "  {kind} queues: the medians of {turns} turns with {count} messages, a quarter replayed"
        );
        let mut all = Vec::new();
        for _ in 0..turns {
            all.push(turn(engine, kind, count).await);
        }
        let sorted = |of: fn(&Turn) -> f64| {
            let mut values = Vec::from_iter(all.iter().map(of));
            values.sort_by(f64::total_cmp);
            values
        };
        let rate = |name, of| println!("    {name}: {:.0}/s", sorted(of)[turns / 2]);
        rate("bare publish", |turn| turn.publish);
        rate("bare drain", |turn| turn.drain);
        rate("Shovel", |turn| turn.shovel);
        rate("capture", |turn| turn.capture);
        rate("replay", |turn| turn.replay);
        let ratio =
            |name, of| println!("    {name}: {:.2}, of {:.2?}", sorted(of)[turns / 2], sorted(of));
        ratio("capture to the bare drain", |turn| turn.capture / turn.drain);
        ratio("capture to the Shovel", |turn| turn.capture / turn.shovel);
        ratio("replay to the bare publish", |turn| turn.replay / turn.publish);
        ratio("replay to the Shovel", |turn| turn.replay / turn.shovel);
    }
}

async fn turn(engine: Engine, kind: &str, count: usize) -> Turn {
    let (broker, database) = (Broker::empty().await, engine.database().await);
    for queue in ["work", "dlq"] {
        broker.declare(queue, &[("x-queue-type", text(kind))]).await;
    }
    let publishing = count as f64 / publish(&broker, "dlq", 0..count).await.as_secs_f64();
    let shovelling = shovel(&broker, count).await;
    let draining = rate(count, drain(&broker, "work", count)).await;
    let (capturing, replaying) = capture_and_replay(&broker, &database, 0, count).await;
    remove(broker).await;
    Turn {
        publish: publishing,
        drain: draining,
        shovel: shovelling,
        capture: capturing,
        replay: replaying,
    }
}

/// From `dlq` to `work`, with its default settings, which wait for confirms.
async fn shovel(broker: &Broker, count: usize) -> f64 {
    let (path, uri) =
        (format!("parameters/shovel/{}/bench", broker.vhost), format!("amqp:///{}", broker.vhost));
    let shovel = json!({"src-uri": uri, "src-queue": "dlq", "dest-uri": uri, "dest-queue": "work"});
    manage(Method::PUT, &path, json!({"value": shovel})).await;
    until("it runs", async || broker.consumers("dlq").await > 0).await;
    let left = count - broker.depth("work").await;
    let moving =
        rate(left, until("it has moved all", async || broker.depth("work").await == count)).await;
    manage(Method::DELETE, &path, json!({})).await;
    until("it has ended", async || broker.consumers("dlq").await == 0).await;
    broker.channel.queue_purge("dlq".into(), Default::default()).await.unwrap();
    moving
}
