//! Between lapin's types and ours, keeping each value's type.

use lapin::{
    BasicProperties,
    message::Delivery,
    protocol::basic::gen_properties,
    types::{AMQPValue, DecimalValue, FieldTable, ShortString},
};
use nixie_api::Properties;

use super::aliases::Aliases;
use crate::message::{Content, Envelope, Table, Value};

/// The frame's own 8 bytes, and the class, weight and body size that precede the properties.
const HEADER_FRAME_OVERHEAD: usize = 20;

pub fn content(delivery: Delivery, aliases: &Aliases) -> Content {
    let received = &delivery.properties;
    let text = |text: &Option<ShortString>| text.as_ref().map(|text| aliases.text(text));
    let envelope = Envelope {
        exchange: aliases.text(&delivery.exchange),
        routing_key: aliases.text(&delivery.routing_key),
        headers: received
            .headers()
            .as_ref()
            .map(|headers| table(headers, aliases))
            .unwrap_or_default(),
        properties: Properties {
            content_type: text(received.content_type()),
            content_encoding: text(received.content_encoding()),
            delivery_mode: *received.delivery_mode(),
            priority: *received.priority(),
            correlation_id: text(received.correlation_id()),
            reply_to: text(received.reply_to()),
            expiration: text(received.expiration()),
            message_id: text(received.message_id()),
            timestamp: *received.timestamp(),
            kind: text(received.kind()),
            user_id: text(received.user_id()),
            app_id: text(received.app_id()),
            cluster_id: text(received.cluster_id()),
        },
    };
    Content { envelope, body: delivery.data }
}

fn table(fields: &FieldTable, aliases: &Aliases) -> Table {
    Table(
        fields
            .into_iter()
            .map(|(name, field)| (aliases.text(name), value(field, aliases)))
            .collect(),
    )
}

fn value(field: &AMQPValue, aliases: &Aliases) -> Value {
    match field {
        AMQPValue::Void => Value::Void,
        AMQPValue::Boolean(value) => Value::Bool(*value),
        AMQPValue::ShortShortInt(number) => Value::I8(*number),
        AMQPValue::ShortShortUInt(number) => Value::U8(*number),
        AMQPValue::ShortInt(number) => Value::I16(*number),
        AMQPValue::ShortUInt(number) => Value::U16(*number),
        AMQPValue::LongInt(number) => Value::I32(*number),
        AMQPValue::LongUInt(number) => Value::U32(*number),
        AMQPValue::LongLongInt(number) => Value::I64(*number),
        AMQPValue::Float(number) => Value::F32(*number),
        AMQPValue::Double(number) => Value::F64(*number),
        AMQPValue::DecimalValue(DecimalValue { scale, value }) => {
            Value::Decimal { scale: *scale, unscaled: value.cast_signed() }
        }
        AMQPValue::Timestamp(seconds) => Value::Timestamp(*seconds),
        AMQPValue::ShortString(text) => text.as_str().into(),
        AMQPValue::LongString(text) => Value::String(text.as_bytes().to_vec()),
        AMQPValue::ByteArray(bytes) => Value::Bytes(bytes.as_slice().to_vec()),
        AMQPValue::FieldArray(items) => {
            Value::Array(items.into_iter().map(|item| value(item, aliases)).collect())
        }
        AMQPValue::FieldTable(fields) => Value::Table(table(fields, aliases)),
    }
}

/// Why a message cannot be published, as a sentence.
pub type Unsendable = &'static str;

pub fn short(text: &str, aliases: &Aliases) -> Result<ShortString, Unsendable> {
    aliases.short(text).ok_or("A property, header name or routing key takes over 255 bytes.")
}

/// Finds what would make the broker close the channel or, if it overflows a frame, the connection.
pub fn check(envelope: &Envelope, frame_max: u32) -> Result<(), Unsendable> {
    // No publisher gets these past the broker, but an imported file may hold them.
    let is_duration = |text: &str| text.parse::<i64>().is_ok_and(|millis| millis >= 0);
    if !envelope.properties.expiration.as_deref().is_none_or(is_duration) {
        return Err(
            "Its expiration is not a number of milliseconds, so the broker would refuse it.",
        );
    }
    let routing_headers = ["CC", "BCC"].map(|name| envelope.headers.get(name));
    if routing_headers.into_iter().flatten().any(|keys| !matches!(keys, Value::Array(_))) {
        return Err("Its header CC or BCC is not an array, so the broker would refuse it.");
    }

    let aliases = Aliases::default();
    let encoded = gen_properties(&properties(envelope, &aliases)?)(Vec::new().into());
    let size = encoded.map_err(|_| "Its headers nest too deeply to be published.")?.write.len();
    if frame_max != 0 && size + aliases.excess_bytes() + HEADER_FRAME_OVERHEAD > frame_max as usize
    {
        return Err("Its headers do not fit in one frame (frame_max). Edit it to shorten them.");
    }
    short(&envelope.routing_key, &aliases).map(drop)
}

pub fn properties(envelope: &Envelope, aliases: &Aliases) -> Result<BasicProperties, Unsendable> {
    let ours = &envelope.properties;
    if ours.reply_to.as_deref() == Some("amq.rabbitmq.reply-to") {
        return Err(
            "Its reply_to asks for a direct reply, which only the first publisher could get.",
        );
    }
    let mut properties =
        BasicProperties::default().with_headers(field_table(&envelope.headers, aliases)?);
    type Setter = fn(BasicProperties, ShortString) -> BasicProperties;
    let texts: [(&Option<String>, Setter); 10] = [
        (&ours.content_type, BasicProperties::with_content_type),
        (&ours.content_encoding, BasicProperties::with_content_encoding),
        (&ours.correlation_id, BasicProperties::with_correlation_id),
        (&ours.reply_to, BasicProperties::with_reply_to),
        (&ours.expiration, BasicProperties::with_expiration),
        (&ours.message_id, BasicProperties::with_message_id),
        (&ours.kind, BasicProperties::with_type),
        (&ours.user_id, BasicProperties::with_user_id),
        (&ours.app_id, BasicProperties::with_app_id),
        (&ours.cluster_id, BasicProperties::with_cluster_id),
    ];
    for (text, set) in texts {
        if let Some(text) = text {
            properties = set(properties, short(text, aliases)?);
        }
    }
    let properties =
        ours.delivery_mode.into_iter().fold(properties, BasicProperties::with_delivery_mode);
    let properties = ours.priority.into_iter().fold(properties, BasicProperties::with_priority);
    Ok(ours.timestamp.into_iter().fold(properties, BasicProperties::with_timestamp))
}

fn field_table(table: &Table, aliases: &Aliases) -> Result<FieldTable, Unsendable> {
    let mut fields = FieldTable::default();
    for (name, value) in &table.0 {
        fields.insert(short(name, aliases)?, field(value, aliases)?);
    }
    Ok(fields)
}

fn field(value: &Value, aliases: &Aliases) -> Result<AMQPValue, Unsendable> {
    Ok(match value {
        Value::Void => AMQPValue::Void,
        Value::Bool(value) => AMQPValue::Boolean(*value),
        Value::I8(number) => AMQPValue::ShortShortInt(*number),
        Value::U8(number) => AMQPValue::ShortShortUInt(*number),
        Value::I16(number) => AMQPValue::ShortInt(*number),
        Value::U16(number) => AMQPValue::ShortUInt(*number),
        Value::I32(number) => AMQPValue::LongInt(*number),
        Value::U32(number) => AMQPValue::LongUInt(*number),
        Value::I64(number) => AMQPValue::LongLongInt(*number),
        Value::F32(number) => AMQPValue::Float(*number),
        Value::F64(number) => AMQPValue::Double(*number),
        Value::Decimal { scale, unscaled } => {
            AMQPValue::DecimalValue(DecimalValue { scale: *scale, value: unscaled.cast_unsigned() })
        }
        Value::Timestamp(seconds) => AMQPValue::Timestamp(*seconds),
        Value::String(bytes) => AMQPValue::LongString(bytes.clone().into()),
        Value::Bytes(bytes) => AMQPValue::ByteArray(bytes.clone().into()),
        Value::Array(items) => AMQPValue::FieldArray(
            items.iter().map(|item| field(item, aliases)).collect::<Result<Vec<_>, _>>()?.into(),
        ),
        Value::Table(table) => AMQPValue::FieldTable(field_table(table, aliases)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiration_or_a_cc_that_would_close_the_channel_is_unsendable() {
        for (expiration, cc, is_sendable) in [
            ("60000", Value::Array(Vec::new()), true),
            ("soon", Value::Array(Vec::new()), false),
            ("-1", Value::Array(Vec::new()), false),
            ("60000", Value::from("audit"), false),
        ] {
            let mut envelope = Envelope::default();
            envelope.properties.expiration = Some(expiration.into());
            envelope.headers.set("CC", cc);
            assert_eq!(check(&envelope, 0).is_ok(), is_sendable, "{envelope:?}");
        }
    }
}
