//! A message's values, each with the field that would search for it.

use std::ops::Range;

use nixie_api::{HeaderType, HeaderValue, MASK};
use serde_json::json;
use strum::VariantArray;

use super::{Document, Field, NameField};
use crate::{
    message::Value,
    payload::{json, path},
};

const MOST_VALUES: usize = 500;
const MOST_VALUE_BYTES: usize = 100;
const MOST_SHOWN_BYTES: usize = 200;
const MOST_DEPTH: usize = 8;

impl Document<'_> {
    /// Such as `("origin", "payments")`.
    pub fn names(&self) -> impl Iterator<Item = (String, String)> {
        let names =
            NameField::VARIANTS.iter().map(|field| (field.to_string(), field.of(self.message)));
        let names = names.chain([("error".into(), self.message.failure.kind.as_deref())]);
        names.filter_map(|(field, name)| Some((field, name?.to_owned())))
    }

    /// The start of whatever it has there, for a cell of a list.
    pub fn shown(&self, field: &Field) -> Option<String> {
        let whole = match field {
            Field::Body(steps) => {
                let body = self.text.body();
                let places = path::find(body.as_bytes(), steps).into_iter().take(MOST_SHOWN_BYTES);
                places
                    .map(|place| json::unquoted(&body[place]))
                    .reduce(|all, next| all + ", " + next)?
                    .into_owned()
            }
            Field::Header(name) => {
                let value = self.text.envelope.headers.at(name)?;
                value.text().map_or_else(|| value.to_api().value, String::from)
            }
            Field::MessageId => self.message.message_id.clone()?,
            Field::Type => self.message.message_type.clone()?,
        };
        let kept = &whole[..whole.floor_char_boundary(MOST_SHOWN_BYTES)];
        Some(if kept.len() < whole.len() { format!("{kept}…") } else { whole })
    }

    /// Such as `("body.customer.id", "4242")`, with the value in JSON.
    /// Long values and masked ones are left out.
    pub fn values(&self, skips_header: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        let headers = self.text.envelope.headers.0.iter().filter(|(name, _)| !skips_header(name));
        let spelled = |(name, value): &(String, Value)| {
            let HeaderValue { kind, value, .. } = value.to_api();
            let json = if kind == HeaderType::String { json!(value).to_string() } else { value };
            (!json.is_empty()).then(|| (field("header", name), json))
        };
        let mut values: Vec<_> = headers.filter_map(spelled).collect();
        let body = self.text.body();
        collect(body, 0..body.len(), "body", MOST_DEPTH, &mut values);
        values.retain(|(field, value)| {
            field != "body" && value.len() <= MOST_VALUE_BYTES && !value.contains(MASK)
        });
        values
    }
}

fn collect(
    body: &str,
    place: Range<usize>,
    name: &str,
    depth: usize,
    values: &mut Vec<(String, String)>,
) {
    if depth == 0 || values.len() >= MOST_VALUES {
        return;
    }
    let Some(members) = json::members(body.as_bytes(), place.clone()) else {
        if place.len() <= MOST_VALUE_BYTES {
            values.push((name.to_owned(), body[place].to_owned()));
        }
        return;
    };
    for member in members {
        let name = member.key.map_or(name.to_owned(), |(key, _)| field(name, &key));
        collect(body, member.value, &name, depth - 1, values);
    }
}

fn field(parent: &str, key: &str) -> String {
    format!("{parent}.{}", path::spell(&[key.to_owned()]))
}
