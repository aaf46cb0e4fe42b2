//! Adds terms to a search and takes them out, leaving the rest as it was typed.

use leptos::prelude::untrack;
use nixie_api::GroupId;

use crate::{
    client,
    links::{self, DEFAULT_SEARCH},
};

/// A text as a search spells it. In quotes, "007" does not match 7.
fn value(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "._-/@".contains(c);
    let may_be_number = text.chars().all(|c| c.is_ascii_digit() || "-.eE".contains(c));
    // After a field's colon, two slashes would make the term an address to search for.
    match text.chars().all(is_plain) && !may_be_number && !text.starts_with("//") {
        true => text.to_owned(),
        false => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

pub fn term(field: &str, text: &str) -> String {
    format!("{field}:{}", value(text))
}

/// The same for a plain value that is spelled as in JSON.
pub fn json_value(json: &str) -> String {
    match client::from_json::<String>(json) {
        Ok(text) => value(&text),
        Err(_) if json.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) => {
            json.to_owned()
        }
        Err(_) => value(json),
    }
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

/// Whether it may hold an `OR`, however the server reads its quotes.
fn may_branch(query: &str) -> bool {
    query.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "OR")
}

/// The parts that every match must satisfy.
fn required(query: &str) -> Vec<String> {
    let (mut parts, mut outside, mut start, mut depth) = (Vec::new(), String::new(), 0, 0);
    for (at, c) in unquoted(query) {
        depth += i32::from(c == '(') - i32::from(c == ')');
        outside.push(if depth == 0 { c } else { ' ' });
        // A negation belongs to the part after it.
        let negates = || matches!(query[start..at].split_whitespace().last(), Some("NOT" | "-"));
        if c.is_whitespace() && depth == 0 && !negates() {
            parts.push(&query[start..at]);
            start = at + c.len_utf8();
        }
    }
    parts.push(&query[start..]);
    if may_branch(&outside) {
        return vec![format!("({})", query.trim())];
    }
    parts.into_iter().filter(|part| !part.is_empty() && *part != "AND").map(String::from).collect()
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

/// Both the query and the term. Selections are made of this, so it never takes the query apart.
pub fn narrowed(query: &str, term: &str) -> String {
    match query.trim() {
        "" => term.to_owned(),
        query if may_branch(query) => format!("({query}) {term}"),
        query if !query.contains(['"', '“']) && has(query, term) => query.to_owned(),
        query => format!("{query} {term}"),
    }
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
