use serde::{Deserialize, Serialize};

/// A header with its AMQP type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub name: String,
    #[serde(flatten)]
    pub value: HeaderValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct HeaderValue {
    #[serde(rename = "type")]
    pub kind: HeaderType,
    /// Scalars are always text, so that no JSON parser rounds a 64-bit number.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// The elements of an `array`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<HeaderValue>,
    /// The entries of a `table`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Header>,
}

impl HeaderValue {
    pub fn scalar(kind: HeaderType, value: impl Into<String>) -> Self {
        Self { kind, value: value.into(), items: Vec::new(), fields: Vec::new() }
    }
}

words! {
    pub enum HeaderType {
        String,
        Bool,
        I8,
        U8,
        I16,
        U16,
        I32,
        U32,
        I64,
        F32,
        F64,
        Decimal,
        /// Seconds since 1970.
        Timestamp,
        /// An AMQP byte array, in hex.
        Bytes,
        /// An AMQP string that is not UTF-8, in hex.
        BinaryString,
        Void,
        Array,
        Table,
    }
}
