//! Typed header values, and their spelling in the API.

use std::{borrow::Cow, collections::HashSet, str::FromStr};

use bigdecimal::BigDecimal;
use nixie_api::{Header, HeaderType, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Table, short};

/// Stored by position: add variants only at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Void,
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    Decimal {
        scale: u8,
        unscaled: i32,
    },
    Timestamp(u64),
    /// Usually UTF-8, but the .NET client also sends bytes this way.
    String(#[serde(with = "serde_bytes")] Vec<u8>),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Array(Vec<Value>),
    Table(Table),
}

/// Who wrote a header. What a broker delivered is taken as it is, even if it could not be sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Person,
    Broker,
}

impl Author {
    /// RabbitMQ 3 cannot read NaN or infinity.
    fn may_write(self, number: f64) -> bool {
        self == Self::Broker || number.is_finite()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

/// For a framework that kept headers as JSON, which has fewer types.
impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Void,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => {
                number.as_i64().map_or(Self::F64(number.as_f64().unwrap_or_default()), Self::I64)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::Array(items.iter().map(Self::from).collect()),
            Json::Object(fields) => Self::Table(Table(
                fields.iter().map(|(name, field)| (name.clone(), field.into())).collect(),
            )),
        }
    }
}

impl Value {
    /// The value as text, if it is a string or a byte array.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::String(bytes) | Self::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
            _ => None,
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match *self {
            Self::I8(number) => Some(number.into()),
            Self::U8(number) => Some(number.into()),
            Self::I16(number) => Some(number.into()),
            Self::U16(number) => Some(number.into()),
            Self::I32(number) => Some(number.into()),
            Self::U32(number) => Some(number.into()),
            Self::I64(number) => Some(number),
            Self::Timestamp(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// Keeps the type of a counter, which may be text. Says whether it changed.
    pub fn set_to_zero(&mut self) -> bool {
        let zero = Self::from_api(&HeaderValue::scalar(self.to_api().kind, "0"));
        zero.is_ok_and(|zero| std::mem::replace(self, zero) != *self)
    }

    pub fn to_header(&self, name: &str) -> Header {
        Header { name: name.to_owned(), value: self.to_api() }
    }

    pub fn to_api(&self) -> HeaderValue {
        use HeaderType as Type;
        let (kind, text) = match self {
            Self::Void => (Type::Void, String::new()),
            Self::Bool(value) => (Type::Bool, value.to_string()),
            Self::I8(number) => (Type::I8, number.to_string()),
            Self::U8(number) => (Type::U8, number.to_string()),
            Self::I16(number) => (Type::I16, number.to_string()),
            Self::U16(number) => (Type::U16, number.to_string()),
            Self::I32(number) => (Type::I32, number.to_string()),
            Self::U32(number) => (Type::U32, number.to_string()),
            Self::I64(number) => (Type::I64, number.to_string()),
            Self::F32(number) => (Type::F32, format!("{number:?}")),
            Self::F64(number) => (Type::F64, format!("{number:?}")),
            Self::Decimal { scale, unscaled } => {
                let decimal = BigDecimal::new((*unscaled).into(), (*scale).into());
                (Type::Decimal, decimal.to_plain_string())
            }
            Self::Timestamp(seconds) => (Type::Timestamp, seconds.to_string()),
            Self::String(bytes) => match str::from_utf8(bytes) {
                Ok(text) => (Type::String, text.to_owned()),
                Err(_) => (Type::BinaryString, hex::encode(bytes)),
            },
            Self::Bytes(bytes) => (Type::Bytes, hex::encode(bytes)),
            Self::Array(items) => {
                let items = items.iter().map(Self::to_api).collect();
                return HeaderValue { items, ..HeaderValue::scalar(Type::Array, "") };
            }
            Self::Table(table) => {
                let fields = table.to_api();
                return HeaderValue { fields, ..HeaderValue::scalar(Type::Table, "") };
            }
        };
        HeaderValue::scalar(kind, text)
    }

    /// Reads a value from the API. The error says what the type expects.
    pub fn from_api(spelled: &HeaderValue) -> Result<Self, String> {
        Self::read(spelled, Author::Person)
    }

    fn read(spelled: &HeaderValue, author: Author) -> Result<Self, String> {
        use HeaderType as Type;
        let HeaderValue { kind, value, items, fields } = spelled;
        let misplaced = (!value.is_empty()
            && matches!(kind, Type::Void | Type::Array | Type::Table))
            || (!items.is_empty() && *kind != Type::Array)
            || (!fields.is_empty() && *kind != Type::Table);
        let text = value.trim();
        let parsed = match kind {
            _ if misplaced => None,
            Type::Void => Some(Self::Void),
            Type::Bool => text.to_ascii_lowercase().parse().ok().map(Self::Bool),
            Type::I8 => text.parse().ok().map(Self::I8),
            Type::U8 => text.parse().ok().map(Self::U8),
            Type::I16 => text.parse().ok().map(Self::I16),
            Type::U16 => text.parse().ok().map(Self::U16),
            Type::I32 => text.parse().ok().map(Self::I32),
            Type::U32 => text.parse().ok().map(Self::U32),
            Type::I64 => text.parse().ok().map(Self::I64),
            Type::F32 => {
                text.parse().ok().filter(|n: &f32| author.may_write(f64::from(*n))).map(Self::F32)
            }
            Type::F64 => text.parse().ok().filter(|n| author.may_write(*n)).map(Self::F64),
            Type::Decimal => parse_decimal(text),
            Type::Timestamp => text.parse().ok().map(Self::Timestamp),
            Type::String => Some(value.as_str().into()),
            Type::BinaryString => hex::decode(text).ok().map(Self::String),
            Type::Bytes => hex::decode(text).ok().map(Self::Bytes),
            Type::Array => Some(Self::Array(
                items.iter().map(|item| Self::read(item, author)).collect::<Result<_, _>>()?,
            )),
            Type::Table => Some(Self::Table(read_table(fields, author)?)),
        };
        parsed.ok_or_else(|| format!("the type {kind} takes {}", expectation(*kind)))
    }
}

/// Whether a person may give the text as the name of a queue or a header.
pub fn is_short_string(text: &str) -> bool {
    text.len() <= short::MOST_BYTES
        && !text.contains(|letter| letter == '\0' || short::is_reserved(letter))
}

pub fn is_queue_name(text: &str) -> bool {
    !text.is_empty() && is_short_string(text)
}

/// Reads headers from the API. The error names the header at fault.
pub fn parse_table(headers: &[Header]) -> Result<Table, String> {
    read_table(headers, Author::Person)
}

pub fn read_table(headers: &[Header], author: Author) -> Result<Table, String> {
    let mut names = HashSet::new();
    let mut table = Table::default();
    for Header { name, value } in headers {
        let value = if author == Author::Person && !is_short_string(name) {
            Err("a name takes at most 255 bytes, and no NUL".to_owned())
        } else if !names.insert(name) {
            Err("it is given twice".to_owned())
        } else {
            Value::read(value, author)
        };
        table.0.push((name.clone(), value.map_err(|problem| format!("in {name:?}, {problem}"))?));
    }
    Ok(table)
}

fn parse_decimal(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let unscaled = i32::from_str(&format!("{whole}{fraction}")).ok()?;
    let plain = fraction.bytes().all(|byte| byte.is_ascii_digit());
    plain.then_some(Value::Decimal { scale: fraction.len().try_into().ok()?, unscaled })
}

fn expectation(kind: HeaderType) -> &'static str {
    use HeaderType as Type;
    match kind {
        Type::String => "text in `value`",
        Type::Bool => "true or false",
        Type::I8 => "a whole number from -128 to 127",
        Type::U8 => "a whole number from 0 to 255",
        Type::I16 => "a whole number from -32768 to 32767",
        Type::U16 => "a whole number from 0 to 65535",
        Type::I32 => "a whole number from -2147483648 to 2147483647",
        Type::U32 => "a whole number from 0 to 4294967295",
        Type::I64 => "a whole number that fits in 64 bits",
        Type::F32 | Type::F64 => "a finite number, such as 1.5",
        Type::Decimal => "a number of up to nine digits, such as 19.99",
        Type::Timestamp => "whole seconds since 1970",
        Type::Bytes | Type::BinaryString => "hex digits, two for each byte",
        Type::Void => "no value",
        Type::Array => "its elements in `items`",
        Type::Table => "its entries in `fields`",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: HeaderType, text: &str) -> Result<Value, String> {
        Value::from_api(&HeaderValue::scalar(kind, text))
    }

    #[test]
    fn a_decimal_keeps_its_scale_and_sign() {
        for (text, scale, unscaled) in [("1.10", 2, 110), ("-0.05", 2, -5), ("0.000", 3, 0)] {
            let value = Value::Decimal { scale, unscaled };
            assert_eq!(value.to_api().value, text);
            assert_eq!(read(HeaderType::Decimal, text), Ok(value));
        }
    }

    #[test]
    fn a_value_outside_its_type_is_refused_with_the_range() {
        assert_eq!(
            read(HeaderType::U8, "256").unwrap_err(),
            "the type u8 takes a whole number from 0 to 255"
        );
        for (kind, text) in [
            (HeaderType::F64, "NaN"),
            (HeaderType::F32, "1e99"),
            (HeaderType::Decimal, ".-5"),
            (HeaderType::Decimal, "1,5"),
            (HeaderType::Bytes, "abc"),
            (HeaderType::Void, "x"),
            (HeaderType::Table, "{}"),
        ] {
            assert!(read(kind, text).is_err(), "{kind} took {text}");
        }
    }
}
