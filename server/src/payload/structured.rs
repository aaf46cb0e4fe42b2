//! Binary formats, shown as JSON. Only data is read: pickle, Java and PHP objects never are.

use std::{fmt::Write, io};

use ciborium::Value;
use nixie_api::{BodyFormat, Properties};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde::Deserialize;

use super::charset::parameter;

/// Each byte can become a value of dozens of bytes.
const MOST_BYTES: usize = 4 << 20;
const MOST_DEPTH: usize = 64;

pub enum Structured {
    MessagePack,
    Cbor,
    Protobuf(Option<MessageDescriptor>),
}

impl Structured {
    /// By its content type alone, since many bytes parse as any of these by accident.
    pub fn of(properties: &Properties, schemas: &DescriptorPool) -> Option<Self> {
        let content_type =
            properties.content_type.as_deref().unwrap_or_default().to_ascii_lowercase();
        let names = ["messageType", "proto", "type"].map(|name| parameter(properties, name));
        let mut names = names.into_iter().chain([properties.kind.as_deref()]).flatten();
        let schema = names.find_map(|name| schemas.get_message_by_name(name.rsplit('/').next()?));
        let is_unlabelled = matches!(content_type.as_str(), "" | "application/octet-stream");
        match () {
            () if content_type.contains("msgpack") => Some(Self::MessagePack),
            () if content_type.contains("cbor") => Some(Self::Cbor),
            () if content_type.contains("protobuf") || (is_unlabelled && schema.is_some()) => {
                Some(Self::Protobuf(schema))
            }
            () => None,
        }
    }

    /// The error is a sentence on why it is shown as hex.
    pub fn to_json(&self, mut bytes: &[u8]) -> Result<(BodyFormat, String), String> {
        let format = match self {
            Self::MessagePack => BodyFormat::MessagePack,
            Self::Cbor => BodyFormat::Cbor,
            Self::Protobuf(_) => BodyFormat::Protobuf,
        };
        let name = format.name();
        if bytes.len() > MOST_BYTES {
            return Err(format!(
                "It is {name}, which is decoded only up to {} MiB.",
                MOST_BYTES >> 20
            ));
        }
        let json = match self {
            Self::MessagePack => {
                let mut reader = rmp_serde::Deserializer::new(&mut bytes);
                reader.set_max_depth(MOST_DEPTH);
                Value::deserialize(&mut reader)
                    .ok()
                    .filter(|_| bytes.is_empty())
                    .map(|value| json(&value))
            }
            Self::Cbor => {
                let value = ciborium::de::from_reader_with_recursion_limit(&mut bytes, MOST_DEPTH);
                value.ok().filter(|_| bytes.is_empty()).map(|value| json(&value))
            }
            Self::Protobuf(Some(schema)) => protobuf_json(schema, bytes),
            Self::Protobuf(None) => {
                return Err(
                    "It is Protobuf. To read it, list its schema under `protobuf` in the config \
                            file; the message's type must be the schema's full name."
                        .into(),
                );
            }
        };
        let invalid =
            || format!("It is labelled {name}, but is not valid, or nests over {MOST_DEPTH} deep.");
        Ok((format, json.ok_or_else(invalid)?))
    }
}

fn protobuf_json(schema: &MessageDescriptor, bytes: &[u8]) -> Option<String> {
    let mut json = serde_json::Serializer::with_formatter(Vec::new(), Shallow { depth: 0 });
    let options =
        SerializeOptions::new().use_proto_field_name(true).stringify_64_bit_integers(false);
    DynamicMessage::decode(schema.clone(), bytes)
        .ok()?
        .serialize_with_options(&mut json, &options)
        .ok()?;
    String::from_utf8(json.into_inner()).ok()
}

/// Each `Any` is decoded only as it is written, which escapes the decoder's own limit of depth.
struct Shallow {
    depth: usize,
}

impl serde_json::ser::Formatter for Shallow {
    fn begin_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(io::ErrorKind::InvalidData.into());
        }
        writer.write_all(b"{")
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth -= 1;
        writer.write_all(b"}")
    }
}

fn json(value: &Value) -> String {
    let mut json = String::new();
    write_json(&mut json, value);
    json
}

fn printable(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
}

/// Keeps the order of keys and the size of integers. Bytes that are not text become hex, and tags are left out.
fn write_json(json: &mut String, value: &Value) {
    let quoted = |text: &str| serde_json::Value::from(text);
    let _ = match value {
        Value::Bool(value) => write!(json, "{value}"),
        Value::Integer(number) => write!(json, "{}", i128::from(*number)),
        Value::Float(number) if number.is_finite() => write!(json, "{number:?}"),
        Value::Float(number) => write!(json, "\"{number}\""),
        Value::Text(text) => write!(json, "{}", quoted(text)),
        // Many libraries write all their strings so, and hex would get a secret past the mask.
        Value::Bytes(bytes) if let Some(text) = printable(bytes) => {
            write!(json, "{}", quoted(text))
        }
        Value::Bytes(bytes) => write!(json, "\"0x{}\"", hex::encode(bytes)),
        Value::Tag(_, inner) => return write_json(json, inner),
        Value::Array(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                json.extend((index > 0).then_some(','));
                write_json(json, item);
            }
            write!(json, "]")
        }
        Value::Map(entries) => {
            json.push('{');
            for (index, (key, item)) in entries.iter().enumerate() {
                json.extend((index > 0).then_some(','));
                match key {
                    Value::Text(_) | Value::Bytes(_) => write_json(json, key),
                    Value::Integer(number) => {
                        json.push_str(&format!("\"{}\"", i128::from(*number)))
                    }
                    _ => json.push_str("\"(not a plain key)\""),
                }
                json.push(':');
                write_json(json, item);
            }
            write!(json, "}}")
        }
        _ => write!(json, "null"),
    };
}
