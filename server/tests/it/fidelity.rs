//! What was captured is what is sent.

use std::collections::BTreeMap;

use lapin::{
    BasicProperties,
    types::{AMQPValue, DecimalValue, FieldTable, ShortString},
};
use proptest::{
    collection::{btree_map, vec},
    num, option,
    prelude::*,
    strategy::ValueTree,
    test_runner::TestRunner,
};
use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_both_databases!(
    every_header_type_and_property_survives_capture_edit_and_replay,
    what_lapin_cannot_carry_is_captured_and_replayed_exactly
);

const CASES: usize = 60;
const SHORT_TEXT: &str = "[^\0]{1,12}";

fn value() -> impl Strategy<Value = AMQPValue> {
    let finite32 = num::f32::NORMAL
        | num::f32::SUBNORMAL
        | num::f32::ZERO
        | num::f32::NEGATIVE
        | num::f32::POSITIVE;
    let finite64 = num::f64::NORMAL
        | num::f64::SUBNORMAL
        | num::f64::ZERO
        | num::f64::NEGATIVE
        | num::f64::POSITIVE;
    let scalar = prop_oneof![
        Just(AMQPValue::Void),
        any::<bool>().prop_map(AMQPValue::Boolean),
        any::<i8>().prop_map(AMQPValue::ShortShortInt),
        any::<u8>().prop_map(AMQPValue::ShortShortUInt),
        any::<i16>().prop_map(AMQPValue::ShortInt),
        any::<u16>().prop_map(AMQPValue::ShortUInt),
        any::<i32>().prop_map(AMQPValue::LongInt),
        any::<u32>().prop_map(AMQPValue::LongUInt),
        any::<i64>().prop_map(AMQPValue::LongLongInt),
        finite32.prop_map(AMQPValue::Float),
        finite64.prop_map(AMQPValue::Double),
        any::<(u8, u32)>()
            .prop_map(|(scale, value)| AMQPValue::DecimalValue(DecimalValue { scale, value })),
        any::<u64>().prop_map(AMQPValue::Timestamp),
        "(?s).{0,20}".prop_map(|words| text(&words)),
        vec(any::<u8>(), 0..20).prop_map(|bytes| AMQPValue::LongString(bytes.into())),
        vec(any::<u8>(), 0..20).prop_map(|bytes| AMQPValue::ByteArray(bytes.into())),
    ];
    scalar.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(|items| AMQPValue::FieldArray(items.into())),
            table(inner, 4).prop_map(AMQPValue::FieldTable),
        ]
    })
}

fn table(
    value: impl Strategy<Value = AMQPValue>,
    most: usize,
) -> impl Strategy<Value = FieldTable> {
    btree_map(SHORT_TEXT.prop_map(ShortString::from), value, 0..most).prop_map(FieldTable::from)
}

pub fn any_letter() -> impl Strategy<Value = Letter> {
    let texts = vec(option::of(SHORT_TEXT.prop_map(ShortString::from)), 7);
    (table(value(), 16), texts, any::<(u8, u64)>(), vec(any::<u8>(), 0..300)).prop_map(
        |(headers, texts, (priority, timestamp), body)| {
            let setters = [
                BasicProperties::with_content_type,
                BasicProperties::with_content_encoding,
                BasicProperties::with_correlation_id,
                BasicProperties::with_reply_to,
                BasicProperties::with_type,
                BasicProperties::with_app_id,
                BasicProperties::with_message_id,
            ];
            let mut properties = (BasicProperties::default().with_headers(headers))
                .with_delivery_mode(2)
                .with_user_id("guest".into())
                .with_priority(priority)
                .with_timestamp(timestamp);
            for (set, text) in setters.into_iter().zip(texts) {
                properties = text.into_iter().fold(properties, set);
            }
            Letter { properties, body }
        },
    )
}

/// With their bytes on the wire, which tell -0.0 from 0.0.
fn comparable(properties: &BasicProperties) -> String {
    let mut headers: BTreeMap<_, _> =
        properties.headers().clone().unwrap_or_default().inner().clone();
    headers.retain(|name, _| !name.as_str().starts_with("x-nixie-") && name.as_str() != "edited");
    let bytes = lapin::protocol::basic::gen_properties(
        &properties.clone().with_headers(headers.clone().into()),
    )(Vec::new().into());
    format!("{headers:?} {:?}", bytes.unwrap().write)
}

async fn every_header_type_and_property_survives_capture_edit_and_replay(database: Database) {
    let mut runner = TestRunner::deterministic();
    let letters: Vec<_> =
        (0..CASES).map(|_| any_letter().new_tree(&mut runner).unwrap().current()).collect();
    let (broker, server) = start(&database).await;
    let ids = dead_letters(&broker, &server, &letters).await;

    // A third stay unedited. A third gain a header. A third lose every header, and get each back
    // from its spelling in the API.
    let marker = json!({"set_headers": [{"name": "edited", "type": "bool", "value": "true"}]});
    for ((case, &id), letter) in ids.iter().enumerate().zip(&letters) {
        let body = Api::ok(server.request(Method::GET, &format!("/messages/{id}/body"))).await;
        assert_eq!(body.bytes().await.unwrap(), letter.body);
        if case % 3 > 0 {
            server.edit(id, 0, marker.clone()).await;
        }
        if case % 3 == 2 {
            let mut message = server.message(id).await;
            message.headers.retain(|header| !message.fixed_headers.contains(&header.name));
            let names: Vec<_> = message.headers.iter().map(|header| &header.name).collect();
            server.edit(id, 1, json!({"remove_headers": names})).await;
            server.edit(id, 2, json!({"set_headers": message.headers})).await;
        }
    }

    server.perform(json!({"action": "replay", "ids": ids, "ramp": false, "force": true, "reason": "Random ids may repeat"})).await;
    let arrived = broker.take_all("work").await;
    assert_eq!(arrived.len(), CASES);
    for (case, (arrived, sent)) in arrived.iter().zip(&letters).enumerate() {
        assert_eq!(arrived.data, sent.body, "case {case}");
        assert_eq!(comparable(&arrived.properties), comparable(&sent.properties), "case {case}");
        assert_eq!(
            arrived.properties.headers().as_ref().unwrap().contains_key("edited"),
            case % 3 > 0
        );
    }
}

/// The test's own lapin cannot either, so a proxy swaps the bytes on their way in and out.
async fn what_lapin_cannot_carry_is_captured_and_replayed_exactly(database: Database) {
    let (broker, server) = start(&database).await;
    let proxy = Proxy::to(&setting("AMQP_PORT")).await;
    proxy.swap(&[(b"<binary>", b"\xff\0\xc3(\xf4\x8f\xbc\x81"), (b"\x04deepS", b"\x04deepA")]);
    let swapped =
        Broker::connect(&broker.url_at("guest:guest", &proxy.port), broker.vhost.clone()).await;
    broker.exchange("events", lapin::ExchangeKind::Fanout, &[("work", "")]).await;

    let arrays = (0..100).fold(b"V".to_vec(), |inner, _| {
        [b"A", &(inner.len() as u32).to_be_bytes()[..], &inner].concat()
    });
    let mut odd = letter("id <binary>", "odd")
        .with_header("<binary>", text("value"))
        .with_header("deep", AMQPValue::LongString(arrays.into()));
    odd.properties = odd.properties.with_correlation_id("<binary>".repeat(31).as_str().into());
    swapped
        .publish_to(
            "events",
            "key <binary>",
            &[odd.clone(), odd.clone(), letter("plain", "behind them")],
        )
        .await;
    swapped.reject("work", 3).await;
    server.await_count("", 3).await;
    assert!(
        server
            .message(1)
            .await
            .properties
            .correlation_id
            .unwrap()
            .starts_with("\u{10ffff}\0\u{10ffc3}(")
    );

    let (elsewhere, file) =
        (Database::sqlite(), server.cli(&["export", "--unmasked"]).await.exits(0));
    let other =
        Server::run(nixie(&["serve", "--broker", &broker.url(), "--database", &elsewhere.url]))
            .await;
    run(other.client(&["import"]), &file).await.exits(0);
    for installation in [&server, &other] {
        installation.replay(&[1, 2]).await;
        let [sent] = &swapped.take_all("work").await[..] else { panic!("twins are sent once") };
        assert_eq!(
            (sent.routing_key.as_str(), comparable(&sent.properties)),
            ("key <binary>", comparable(&odd.properties))
        );
    }
}
