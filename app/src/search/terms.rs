//! Adds terms to a search and takes them out, leaving the rest as it was typed.

use leptos::prelude::untrack;
use nixie_api::GroupId;

use crate::links::{self, DEFAULT_SEARCH};

/// A value that matches exactly, whatever it contains.
pub fn value(value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/@".contains(c);
    if !value.is_empty() && value.chars().all(is_plain) { value.to_owned() } else { quoted(value) }
}

pub fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

pub fn term(field: &str, text: &str) -> String {
    format!("{field}:{}", value(text))
}

pub fn open_in_group(id: GroupId) -> String {
    format!("{DEFAULT_SEARCH} group:{id}")
}

/// Narrows the list, if that is the page, and else searches every message.
pub fn filter_link(term: &str) -> String {
    untrack(|| match links::path() == links::to("/messages") {
        true => links::searching(&narrowed(&links::present_search(), term)),
        false => links::search(term),
    })
}

/// Each character that is outside quotes, with its place.
pub fn unquoted(query: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut closing, mut escaped) = (None, false);
    query.char_indices().filter(move |(_, c)| {
        let is_outside = closing.is_none();
        closing = match (closing, c) {
            (None, '"') => Some('"'),
            (None, '“') => Some('”'),
            (Some(end), _) if end == *c && !escaped => None,
            (same, _) => same,
        };
        escaped = *c == '\\' && !escaped;
        is_outside
    })
}

/// The parts that every match must satisfy.
fn required(query: &str) -> Vec<String> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in unquoted(query) {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if c.is_whitespace() && depth == 0 {
            parts.push(&query[start..at]);
            start = at + c.len_utf8();
        }
    }
    parts.push(&query[start..]);
    parts.retain(|part| !part.is_empty() && *part != "AND");
    // These bind the part after them.
    if parts.iter().any(|part| matches!(*part, "OR" | "NOT" | "-")) {
        return vec![format!("({})", query.trim())];
    }
    parts.into_iter().map(String::from).collect()
}

pub fn has(query: &str, term: &str) -> bool {
    required(query).iter().any(|part| part == term)
}

pub fn names(query: &str, field: &str) -> bool {
    required(query).iter().any(|part| is_on(part, field))
}

fn is_on(part: &str, field: &str) -> bool {
    part.strip_prefix(field).is_some_and(|rest| rest.starts_with(':'))
}

/// Both the query and the term.
pub fn narrowed(query: &str, term: &str) -> String {
    let mut parts = required(query);
    parts.extend((!has(query, term)).then(|| term.to_owned()));
    parts.join(" ")
}

/// The query with this term, or with none, in place of those on the field.
pub fn replaced(query: &str, field: &str, term: Option<&str>) -> String {
    let mut parts = required(query);
    let place = parts.iter().position(|part| is_on(part, field));
    parts.retain(|part| !is_on(part, field));
    if let Some(term) = term {
        parts.insert(
            place.unwrap_or(if field == "state" { 0 } else { parts.len() }),
            term.to_owned(),
        );
    }
    parts.join(" ")
}
