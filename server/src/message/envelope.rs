//! A message as the broker delivered it.

use anyhow::bail;
use nixie_api::Properties;
use serde::{Deserialize, Serialize};

use super::Table;

/// Everything about a delivery but its body.
///
/// This is a stored format, written by position. A change to it, or to a type inside it, needs a
/// new `FORMAT` and a reader for the old one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    /// The exchange and the key of the delivery, which are usually those of the dead-letter hop.
    pub exchange: String,
    pub routing_key: String,
    pub properties: Properties,
    pub headers: Table,
}

const FORMAT: u8 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Content {
    #[sqlx(try_from = "Vec<u8>")]
    pub envelope: Envelope,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl Content {
    /// By the headers' encoding, since a NaN is not equal to itself.
    pub fn has_headers_of(&self, other: &Self) -> bool {
        self.envelope.encode() == other.envelope.encode()
    }

    /// Roughly the bytes that it takes. A stack trace can outweigh the body.
    pub fn size(&self) -> usize {
        self.body.len() + postcard::serialized_size(&self.envelope.headers).unwrap_or(0)
    }
}

impl Envelope {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(&(FORMAT, self)).expect("every length in an envelope is known")
    }
}

impl TryFrom<Vec<u8>> for Envelope {
    type Error = anyhow::Error;

    fn try_from(stored: Vec<u8>) -> Result<Self, Self::Error> {
        match stored.split_first() {
            Some((&FORMAT, fields)) => Ok(postcard::from_bytes_exact(fields)?),
            _ => bail!("the envelope is in an unknown format"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Value;

    #[test]
    fn the_stored_format_does_not_drift() {
        let text = |text: &str| Some(text.to_owned());
        let values = vec![
            Value::Void,
            Value::Bool(true),
            Value::I8(-1),
            Value::U8(2),
            Value::I16(3),
            Value::U16(4),
            Value::I32(5),
            Value::U32(6),
            Value::I64(7),
            Value::F32(1.0),
            Value::F64(2.0),
            Value::Decimal { scale: 1, unscaled: 8 },
            Value::Timestamp(9),
            Value::String(vec![0xff]),
            Value::Bytes(vec![0]),
            Value::Table(Table::default()),
        ];
        let envelope = Envelope {
            exchange: "x".into(),
            routing_key: "k".into(),
            properties: Properties {
                content_type: text("a"),
                content_encoding: text("b"),
                delivery_mode: Some(2),
                priority: Some(3),
                correlation_id: text("c"),
                reply_to: text("d"),
                expiration: text("e"),
                message_id: text("f"),
                timestamp: Some(4),
                kind: text("g"),
                user_id: text("h"),
                app_id: text("i"),
                cluster_id: text("j"),
            },
            headers: Table(vec![("h".into(), Value::Array(values))]),
        };
        let stored = hex::decode(concat!(
            "010178016b",
            "010161010162010201030101630101640101650101660104010167010168010169",
            "01016a0101680f10",
            "00010102ff030204060504060a0706080e090000803f0a0000000000000040",
            "0b01100c090d01ff0e01001000",
        ))
        .unwrap();
        assert_eq!(envelope.encode(), stored);
        assert_eq!(Envelope::try_from(stored).unwrap(), envelope);
    }
}
