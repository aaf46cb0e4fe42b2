//! What could finish the term that is being typed.

use nixie_api::{FieldValues, MessageState};
use strum::VariantArray;

use super::terms;

const MOST: usize = 10;
const TIMES: &[&str] = &[">-15m", ">-1h", ">-24h", ">-7d", "<-24h"];
const FIELDS: [(&str, &str); 17] = [
    ("state", "Open, replayed, discarded and so on"),
    ("origin", "The queue where it failed"),
    ("error", "Words in the exception's type or text"),
    ("failed", "When it failed"),
    ("queue", "The dead-letter queue"),
    ("type", "The message's type"),
    ("message_id", "Its publisher's id for it"),
    ("key", "The routing key"),
    ("reason", "The broker's reason"),
    ("group", "A group's number"),
    ("captured", "When Nixie stored it"),
    ("closed", "When it was closed"),
    ("framework", "What reported the failure"),
    ("revision", "Above 0 once it is edited"),
    ("id", "Nixie's number for it"),
    ("broker", "The broker's name"),
    ("vhost", "The virtual host"),
];

#[derive(Clone, PartialEq)]
pub struct Completion {
    pub label: String,
    pub hint: String,
    /// In place of the text before the caret.
    pub text: String,
}

pub fn completions(before_caret: &str, seen: &[FieldValues]) -> Vec<Completion> {
    let boundary = terms::unquoted(before_caret)
        .filter(|(_, c)| c.is_whitespace() || "()".contains(*c))
        .last();
    let term =
        before_caret[boundary.map_or(0, |(at, c)| at + c.len_utf8())..].trim_start_matches('-');
    let ahead = &before_caret[..before_caret.len() - term.len()];
    let (typed, mut all) = match terms::unquoted(term).find(|(_, c)| *c == ':') {
        Some((colon, _)) => (&term[colon + 1..], values(ahead, &term[..colon], seen)),
        None => (term, fields(ahead, seen)),
    };
    let wanted = typed.trim_start_matches('"').to_ascii_lowercase();
    let place = |one: &Completion| one.label.to_ascii_lowercase().find(&wanted);
    all.retain(|one| place(one).is_some() && one.text.trim_end() != before_caret);
    let (starting, containing): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|one| place(one) == Some(0));
    starting.into_iter().chain(containing).take(MOST).collect()
}

fn fields(ahead: &str, seen: &[FieldValues]) -> Vec<Completion> {
    let inside = seen.iter().filter(|one| one.field.contains('.'));
    let inside =
        inside.map(|one| (one.field.as_str(), one.values.first().map_or("", String::as_str)));
    let completion = |(field, hint): (&str, &str)| Completion {
        label: field.to_owned(),
        hint: hint.to_owned(),
        text: format!("{ahead}{field}:"),
    };
    FIELDS.into_iter().chain(inside).map(completion).collect()
}

fn values(ahead: &str, field: &str, seen: &[FieldValues]) -> Vec<Completion> {
    let values: Vec<String> = match field {
        "state" => MessageState::VARIANTS.iter().map(ToString::to_string).collect(),
        "failed" | "captured" | "closed" => TIMES.iter().map(|time| (*time).to_owned()).collect(),
        _ => seen
            .iter()
            .filter(|one| one.field == field)
            .flat_map(|one| &one.values)
            .map(|one| terms::json_value(one))
            .collect(),
    };
    let completion =
        |label| Completion { text: format!("{ahead}{field}:{label} "), label, hint: String::new() };
    values.into_iter().map(completion).collect()
}
