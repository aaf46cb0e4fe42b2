//! Three consumers. Shipping rejects what it cannot handle, so the broker dead-letters it. The other
//! two republish it with their error and stack trace, by the convention in docs/consumers.md.

use std::{
    backtrace::Backtrace,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use anyhow::Result;
use futures_util::TryStreamExt;
use lapin::{Channel, message::Delivery, types::AMQPValue};
use serde_json::Value;

pub const COUNT: u64 = 3;
pub static HANDLED: AtomicU64 = AtomicU64::new(0);
pub static GATEWAY_IS_UP: AtomicBool = AtomicBool::new(false);

struct Failure {
    kind: &'static str,
    message: String,
    trace: Backtrace,
}

fn fail(kind: &'static str, message: String) -> Result<(), Failure> {
    Err(Failure { kind, message, trace: Backtrace::force_capture() })
}

fn charge(order: &Value) -> Result<(), Failure> {
    let customer = order["customer"]["id"].as_u64().unwrap_or(0);
    if !GATEWAY_IS_UP.load(Ordering::SeqCst) && !customer.is_multiple_of(3) {
        return fail(
            "GatewayTimeout",
            format!("No answer in 30000 ms while charging customer {customer}"),
        );
    }
    Ok(())
}

fn invoice(order: &Value) -> Result<(), Failure> {
    match order["currency"].as_str() {
        Some("EUR") => Ok(()),
        _ => fail(
            "UnknownCurrency",
            format!("No exchange rate for {} in order {}", order["currency"], order["order"]),
        ),
    }
}

fn ship(order: &Value) -> Result<(), Failure> {
    match order["ship_to"]["postcode"].as_str() {
        None | Some("") => fail("NoPostcode", "The carrier needs a postcode".into()),
        Some(_) => Ok(()),
    }
}

pub async fn run(channel: Channel) -> Result<()> {
    channel.confirm_select(Default::default()).await?;
    tokio::try_join!(
        consume(&channel, "payments", charge, Some("billing.dlq")),
        consume(&channel, "invoices", invoice, Some("billing.dlq")),
        consume(&channel, "shipping", ship, None),
    )
    .map(drop)
}

async fn consume(
    channel: &Channel,
    queue: &str,
    handle: fn(&Value) -> Result<(), Failure>,
    republish_to: Option<&str>,
) -> Result<()> {
    let (options, arguments) = Default::default();
    let mut deliveries =
        channel.basic_consume(queue.into(), queue.into(), options, arguments).await?;
    while let Some(delivery) = deliveries.try_next().await? {
        let order = serde_json::from_slice(&delivery.data).unwrap_or_default();
        let handled = handle(&order);
        if delivery.exchange.as_str() != crate::EXCHANGE {
            let result = handled.as_ref().map_or_else(|failure| failure.kind, |()| "done");
            println!("{queue} got a replay of {}: {result}", order["order"]);
        }
        match (handled, republish_to) {
            (Ok(()), _) => {
                send_receipt(channel, &delivery).await?;
                delivery.ack(Default::default()).await?
            }
            (Err(_), None) => delivery.reject(Default::default()).await?,
            (Err(failure), Some(dead_letters)) => {
                republish(channel, &delivery, queue, dead_letters, &failure).await?;
                delivery.ack(Default::default()).await?
            }
        };
        HANDLED.fetch_add(1, Ordering::SeqCst);
    }
    Ok(())
}

async fn send_receipt(channel: &Channel, delivery: &Delivery) -> Result<()> {
    let headers = delivery.properties.headers().as_ref();
    if let Some(AMQPValue::LongString(attempt)) =
        headers.and_then(|all| all.inner().get("x-nixie-attempt"))
    {
        let (options, properties) = Default::default();
        channel
            .basic_publish(
                "".into(),
                "nixie.receipts".into(),
                options,
                attempt.as_bytes(),
                properties,
            )
            .await?;
    }
    Ok(())
}

async fn republish(
    channel: &Channel,
    delivery: &Delivery,
    queue: &str,
    to: &str,
    failure: &Failure,
) -> Result<()> {
    let trace = failure.trace.to_string();
    let lines: Vec<_> = trace.lines().collect();
    let frames = lines.windows(2).filter(|frame| frame[1].contains("demo/src/"));
    let ours: Vec<_> = frames.flatten().copied().collect();
    let mut headers = delivery.properties.headers().clone().unwrap_or_default();
    for (name, value) in [
        ("x-exception-type", failure.kind),
        ("x-exception-message", &failure.message),
        (
            "x-exception-stacktrace",
            &format!("{}: {}\n{}", failure.kind, failure.message, ours.join("\n")),
        ),
        ("x-original-queue", queue),
        ("x-original-exchange", delivery.exchange.as_str()),
        ("x-original-routingKey", delivery.routing_key.as_str()),
    ] {
        headers.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    let properties = delivery.properties.clone().with_headers(headers);
    let confirm = channel
        .basic_publish("".into(), to.into(), Default::default(), &delivery.data, properties)
        .await?;
    anyhow::ensure!(confirm.await?.is_ack(), "the broker refused a dead letter");
    Ok(())
}
