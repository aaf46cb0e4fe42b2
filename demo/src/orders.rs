//! The producer. A few of its orders are wrong, and a few are published twice.

use anyhow::Result;
use lapin::{
    BasicProperties, Channel,
    types::{AMQPValue, FieldTable},
};
use serde_json::json;

const GOODS: [(&str, u64); 4] =
    [("Desk lamp", 3490), ("Kettle", 2799), ("绿茶礼盒", 1850), ("Notebook", 650)];
const PLACES: [(&str, &str, &str); 3] =
    [("eu", "Lyon", "69002"), ("eu", "Utrecht", "3511 AB"), ("apac", "杭州", "310000")];

/// Returns how many copies it published.
pub async fn publish(channel: &Channel, number: u64) -> Result<u64> {
    let id = format!("ORD-{}", 10_000 + number);
    let (item, cents) = GOODS[number as usize % GOODS.len()];
    let (region, city, postcode) = PLACES[number as usize % PLACES.len()];
    let quantity = 1 + number % 3;
    let order = json!({
        "order": id,
        "customer": {"id": 4200 + number % 61},
        "lines": [{"item": item, "quantity": quantity, "cents": cents}],
        "total_cents": cents * quantity,
        "currency": if number % 13 == 5 { "XXX" } else { "EUR" },
        "ship_to": {"city": city, "postcode": if number % 23 == 7 { "" } else { postcode }},
    });
    let mut headers = FieldTable::default();
    headers.insert("region".into(), AMQPValue::LongString(region.into()));
    headers.insert("schema-version".into(), AMQPValue::LongInt(3));
    let properties = (BasicProperties::default().with_headers(headers))
        .with_message_id(id.into())
        .with_type("OrderPlaced".into())
        .with_content_type("application/json".into())
        .with_app_id("storefront".into())
        .with_timestamp(jiff::Timestamp::now().as_second().cast_unsigned())
        .with_delivery_mode(2);

    // As an outbox does when it misses a confirm.
    let copies = if number % 20 == 9 { 2 } else { 1 };
    let (key, body) = (format!("order.placed.{region}"), order.to_string());
    for _ in 0..copies {
        let exchange = crate::EXCHANGE.into();
        channel
            .basic_publish(
                exchange,
                key.as_str().into(),
                Default::default(),
                body.as_bytes(),
                properties.clone(),
            )
            .await?;
    }
    Ok(copies)
}
