//! A small shop on RabbitMQ whose consumers really fail. `scripts/demo` runs it beside Nixie.

mod consumers;
mod orders;

use std::{sync::atomic::Ordering, time::Duration};

use anyhow::{Context, Result};
use lapin::{
    Channel, Connection, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};

use consumers::{GATEWAY_IS_UP, HANDLED};

const EXCHANGE: &str = "shop";
const FIRST_ORDERS: u64 = 400;

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: demo AMQP_URL")?;
    let connection = Connection::connect(&url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    declare(&channel).await?;
    let consumers = consumers::run(connection.create_channel().await?);

    let trade = async {
        // The payment gateway is down for the first rush of orders.
        let mut published = 0;
        for number in 0..FIRST_ORDERS {
            published += orders::publish(&channel, number).await?;
        }
        while HANDLED.load(Ordering::SeqCst) < published * consumers::COUNT {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        GATEWAY_IS_UP.store(true, Ordering::SeqCst);
        println!("The shop is open, and its payment gateway is back up.");

        for number in FIRST_ORDERS.. {
            tokio::time::sleep(Duration::from_secs(5)).await;
            orders::publish(&channel, number).await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(consumers, trade).map(drop)
}

/// Each order goes to every queue, so a replay that used the exchange would repeat the others' work.
async fn declare(channel: &Channel) -> Result<()> {
    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel
        .exchange_declare(EXCHANGE.into(), ExchangeKind::Topic, durable, FieldTable::default())
        .await?;
    for (queue, dead_letters) in
        [("payments", "billing.dlq"), ("invoices", "billing.dlq"), ("shipping", "shop.dlq")]
    {
        let mut arguments = FieldTable::default();
        arguments.insert("x-dead-letter-exchange".into(), AMQPValue::LongString("".into()));
        arguments
            .insert("x-dead-letter-routing-key".into(), AMQPValue::LongString(dead_letters.into()));
        for (name, arguments) in [(dead_letters, FieldTable::default()), (queue, arguments)] {
            channel.queue_declare(name.into(), QueueDeclareOptions::durable(), arguments).await?;
        }
        let (options, arguments) = Default::default();
        channel
            .queue_bind(queue.into(), EXCHANGE.into(), "order.#".into(), options, arguments)
            .await?;
    }
    Ok(())
}
