//! `cargo run --example consumer AMQP_URL`, with lapin 4.

use std::{backtrace::Backtrace, collections::HashSet};

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use lapin::{
    BasicProperties, Channel, Confirmation, Connection,
    message::Delivery,
    options::BasicPublishOptions,
    types::{AMQPValue, ShortString},
};

const PERSISTENT: u8 = 2;

struct PaymentError {
    message: &'static str,
    trace: Backtrace,
}

fn pay(body: &str) -> Result<(), PaymentError> {
    if body.contains("ORD-0") {
        return Err(PaymentError { message: "No such account", trace: Backtrace::force_capture() });
    }
    println!("paid {body}");
    Ok(())
}

async fn dead_letter(channel: &Channel, delivery: &Delivery, error: &PaymentError) -> Result<()> {
    let mut headers = delivery.properties.headers().clone().unwrap_or_default();
    for (name, value) in [
        ("x-exception-type", "PaymentError"),
        ("x-exception-message", error.message),
        ("x-exception-stacktrace", error.trace.to_string().as_str()),
        ("x-original-queue", "work"),
        ("x-original-exchange", delivery.exchange.as_str()),
        ("x-original-routingKey", delivery.routing_key.as_str()),
    ] {
        headers.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
    headers.insert("x-exception-time".into(), AMQPValue::Timestamp(now));
    let properties = delivery.properties.clone().with_headers(headers);
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let sent = channel.basic_publish("".into(), "dlq".into(), options, &delivery.data, properties);
    // The broker also confirms a message that it returns, which `Ack` then holds.
    ensure!(matches!(sent.await?.await?, Confirmation::Ack(None)), "dlq is missing or full");
    Ok(())
}

async fn send_receipt(channel: &Channel, delivery: &Delivery) -> Result<()> {
    let headers = delivery.properties.headers().as_ref();
    let attempt = headers.and_then(|headers| headers.inner().get("x-nixie-attempt"));
    if let Some(AMQPValue::LongString(attempt)) = attempt {
        let (queue, body) = ("nixie.receipts".into(), attempt.as_bytes());
        let persistent = BasicProperties::default().with_delivery_mode(PERSISTENT);
        let sent = channel.basic_publish("".into(), queue, Default::default(), body, persistent);
        ensure!(sent.await?.await?.is_ack(), "the broker refused a receipt");
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("the argument is the broker's URL")?;
    let connection = Connection::connect(&url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    channel.basic_qos(1, Default::default()).await?;
    let (options, arguments) = Default::default();
    let mut work = channel.basic_consume("work".into(), "".into(), options, arguments).await?;
    println!("ready");

    // A real one is a unique row, written in the work's own transaction.
    let mut done = HashSet::<String>::new();
    while let Some(delivery) = work.try_next().await? {
        let id = delivery.properties.message_id().as_ref().map_or("", ShortString::as_str);
        let body = String::from_utf8_lossy(&delivery.data);
        let outcome = if done.contains(id) { Ok(()) } else { pay(&body) };
        match outcome {
            Ok(()) => {
                if !id.is_empty() {
                    done.insert(id.to_owned());
                }
                send_receipt(&channel, &delivery).await?;
            }
            Err(error) => dead_letter(&channel, &delivery, &error).await?,
        }
        delivery.ack(Default::default()).await?;
    }
    bail!("the broker cancelled the subscription")
}
