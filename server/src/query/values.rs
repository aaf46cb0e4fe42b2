//! A message's values, each with the field that would search for it.

use std::collections::BTreeMap;

use nixie_api::{HeaderType, HeaderValue};
use serde_json::{json, value::RawValue};

use super::Document;
use crate::message::Value;

const MOST_VALUES: usize = 500;
const MOST_VALUE_BYTES: usize = 100;
const MOST_DEPTH: usize = 8;

impl Document<'_> {
    /// Such as `("body.customer.id", "4242")`, with the value in JSON.
    /// Long values, and keys that a search cannot spell, are left out.
    pub fn values(&self, skips_header: impl Fn(&str) -> bool) -> Vec<(String, String)> {
        let headers = self
            .content
            .envelope
            .headers
            .0
            .iter()
            .filter(|(name, _)| is_spellable(name) && !skips_header(name));
        let spelled = |(name, value): &(String, Value)| {
            let HeaderValue { kind, value, .. } = value.to_api();
            let json = if kind == HeaderType::String { json!(value).to_string() } else { value };
            (!json.is_empty()).then(|| (format!("header.{name}"), json))
        };
        let mut values: Vec<_> = headers.filter_map(spelled).collect();
        if let Ok(root) = serde_json::from_str(self.text.body()) {
            collect(root, "body", MOST_DEPTH, &mut values);
        }
        values.retain(|(field, value)| field != "body" && value.len() <= MOST_VALUE_BYTES);
        values
    }
}

fn collect(value: &RawValue, field: &str, depth: usize, values: &mut Vec<(String, String)>) {
    let text = value.get();
    if depth == 0 || values.len() >= MOST_VALUES {
        return;
    }
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        items.iter().for_each(|item| collect(item, field, depth - 1, values));
    } else if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        for (key, inner) in fields.iter().filter(|(key, _)| is_spellable(key) && !key.contains('.'))
        {
            collect(inner, &format!("{field}.{key}"), depth - 1, values);
        }
    } else {
        values.push((field.to_owned(), text.to_owned()));
    }
}

fn is_spellable(key: &str) -> bool {
    !key.is_empty() && !key.contains(|c: char| c.is_whitespace() || ":()\"".contains(c))
}
