//! One value of a row, and the spelling that it is compared by.

use std::borrow::Cow;

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use nixie_api::Json;
use serde::{Deserialize, Serialize};

use crate::{payload::json, query::plain_number};

/// Marks bytes that are no text, as PostgreSQL does.
pub(super) const HEX_PREFIX: &str = "\\x";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell<'a> {
    Text(#[serde(borrow)] Cow<'a, str>),
    /// A number, a truth value, `null` or a whole document, spelled as in JSON.
    Literal(&'a str),
}

impl<'a> Cell<'a> {
    pub const NULL: Self = Self::Literal("null");

    pub fn of_json(text: &'a str) -> Self {
        if text.starts_with('"') { Self::Text(json::unquoted(text)) } else { Self::Literal(text) }
    }

    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::Text(
            str::from_utf8(bytes)
                .map_or_else(|_| format!("{HEX_PREFIX}{}", hex::encode(bytes)).into(), Cow::from),
        )
    }

    /// `None` for `null`.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Literal(text) => Some(*text).filter(|text| *text != "null"),
        }
    }

    pub fn comparable(&self) -> Cow<'_, str> {
        match self {
            // Unlike a text such as `12e3`, it is known to be a number.
            Self::Literal(text)
                if text.contains(['e', 'E'])
                    && let Some(plain) = plain_number(text) =>
            {
                plain.into()
            }
            Self::Literal(text) if text.starts_with(['{', '[']) => {
                in_one_layout(text).map_or((*text).into(), Cow::Owned)
            }
            _ => comparable(self.text().unwrap_or_default()),
        }
    }

    /// A database's `NaN` is no number in JSON, and becomes a text.
    pub fn to_json(&self) -> Json {
        let quoted =
            |text: &str| Json::parse(&serde_json::json!(text).to_string()).expect("it is a string");
        match self {
            Self::Text(text) => quoted(text),
            Self::Literal(text) => Json::parse(text).unwrap_or_else(|_| quoted(text)),
        }
    }
}

/// The same for values that a person would call equal. Nothing passes through a float.
pub fn comparable(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if let Some(number) = decimal(text) {
        number.into()
    } else if let Some(at) =
        ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word))
    {
        ["0", "1"][at].into()
    } else {
        instant(text).or_else(|| uuid(text)).map_or(text.into(), Cow::Owned)
    }
}

/// Without its needless zeros. With one in front, as in `007`, it is a name and no number.
pub(super) fn decimal(text: &str) -> Option<&str> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let are_digits =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !are_digits(whole) || !are_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let short = if whole.len() < unsigned.len() {
        text.trim_end_matches('0').trim_end_matches('.')
    } else {
        text
    };
    Some(if short == "-0" { "0" } else { short })
}

/// A time without an offset counts as UTC, and a date as its midnight.
fn instant(text: &str) -> Option<String> {
    let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..] = text.as_bytes() else { return None };
    let has_offset = text.get(10..)?.contains(['Z', 'z', '+', '-']);
    let civil = match has_offset {
        true => Offset::UTC.to_datetime(text.parse::<Timestamp>().ok()?),
        false => text.parse::<DateTime>().ok()?,
    };
    Some(civil.to_string())
}

fn uuid(text: &str) -> Option<String> {
    let text = text.strip_prefix(HEX_PREFIX).unwrap_or(text);
    matches!(text.len(), 32 | 36)
        .then(|| uuid::Uuid::try_parse(text).ok())?
        .map(|id| id.to_string())
}

/// Databases reorder the keys of a document, and change its spaces.
fn in_one_layout(document: &str) -> Option<String> {
    fn write(document: &str, depth: usize) -> Option<String> {
        let Some(members) = json::members(document.as_bytes(), 0..document.len()) else {
            return Some(format!("{:?}", Cell::of_json(document).comparable()));
        };
        let part = |member: json::Member<'_>| {
            Some(format!(
                "{:?}{}",
                member.key.map(|(key, _)| key),
                write(&document[member.value], depth.checked_sub(1)?)?
            ))
        };
        let mut parts: Vec<_> = members.into_iter().map(part).collect::<Option<_>>()?;
        if document.starts_with('{') {
            parts.sort_unstable();
        }
        Some(format!("[{}]", parts.join(",")))
    }
    write(document, 16)
}
