//! What every consumer here does around its own work, by the conventions of docs/consumers.md: it retries,
//! dead-letters with a stack trace, sends a receipt, and acknowledges last.

use std::{backtrace::Backtrace, time::Duration};

use anyhow::Result;
use futures_util::TryStreamExt;
use lapin::{message::Delivery, types::AMQPValue};
use serde::de::DeserializeOwned;

use crate::{DEAD_LETTERS, World, outbox::publish};

const TRIES: u32 = 3;

pub struct Failure {
    kind: &'static str,
    message: String,
    is_worth_a_retry: bool,
    trace: Backtrace,
}

impl Failure {
    pub fn lasting(kind: &'static str, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
            is_worth_a_retry: false,
            trace: Backtrace::force_capture(),
        }
    }

    pub fn passing(kind: &'static str, message: impl ToString) -> Self {
        Self { is_worth_a_retry: true, ..Self::lasting(kind, message) }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::passing("InternalError", error.into())
    }
}

/// `handle` gets the message's id and its body, and commits before it returns.
pub async fn consume<T: DeserializeOwned>(
    world: &World,
    queue: &str,
    handle: impl AsyncFn(&str, T) -> Result<(), Failure>,
) -> Result<()> {
    let (options, arguments) = Default::default();
    let mut deliveries =
        world.channel.basic_consume(queue.into(), queue.into(), options, arguments).await?;
    while let Some(delivery) = deliveries.try_next().await? {
        let id = delivery.properties.message_id().as_ref().map_or("", |id| id.as_str());
        let attempt = async || {
            let body = serde_json::from_slice(&delivery.data)
                .map_err(|error| Failure::lasting("MalformedMessage", error))?;
            handle(id, body).await
        };
        let (mut handled, mut tries) = (attempt().await, 1);
        while tries < TRIES && handled.as_ref().is_err_and(|failure| failure.is_worth_a_retry) {
            tokio::time::sleep(Duration::from_millis(5) * tries).await;
            (handled, tries) = (attempt().await, tries + 1);
        }

        let replay = delivery
            .properties
            .headers()
            .as_ref()
            .and_then(|all| all.inner().get("x-nixie-attempt")?.as_long_string());
        if replay.is_some() {
            println!(
                "{queue} got {id} from Nixie: {}",
                handled.as_ref().map_or_else(|failure| failure.kind, |()| "done")
            );
        }
        match (handled, replay) {
            (Err(failure), _) => dead_letter(world, &delivery, queue, &failure).await?,
            (Ok(()), Some(attempt)) => {
                publish(world, "nixie.receipts", attempt.as_bytes(), Default::default()).await?
            }
            (Ok(()), None) => {}
        }
        delivery.ack(Default::default()).await?;
    }
    Ok(())
}

async fn dead_letter(
    world: &World,
    delivery: &Delivery,
    queue: &str,
    Failure { kind, message, trace, .. }: &Failure,
) -> Result<()> {
    let trace = trace.to_string();
    let lines = Vec::from_iter(trace.lines());
    let is_of_the_work = |[function, place]: &&[&str; 2]| {
        place.contains("demo/src/") && !function.contains("Failure")
    };
    let frames = Vec::from_iter(lines.array_windows().filter(is_of_the_work).flatten().copied());
    let mut headers = delivery.properties.headers().clone().unwrap_or_default();
    for (name, value) in [
        ("x-exception-type", *kind),
        ("x-exception-message", message),
        ("x-exception-stacktrace", &format!("{kind}: {message}\n{}", frames.join("\n"))),
        ("x-original-queue", queue),
        ("x-original-routingKey", delivery.routing_key.as_str()),
    ] {
        headers.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    publish(world, DEAD_LETTERS, &delivery.data, delivery.properties.clone().with_headers(headers))
        .await
}
