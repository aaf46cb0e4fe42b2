//! What a query means. SQL may narrow the candidates, but must agree with this.

use std::collections::HashMap;

use nixie_api::Message;
use serde_json::value::RawValue;

use super::{NameField, NumberField, Query, Term, Text, ValueTest, number, text::any_scalar};
use crate::{message::Content, payload::Decoder};

const MAX_ARRAY_DEPTH: usize = 16;

/// One message, with its current revision.
pub struct Document<'a> {
    pub message: &'a Message,
    pub content: &'a Content,
    pub text: Text<'a>,
}

impl<'a> Document<'a> {
    pub fn new(message: &'a Message, content: &'a Content, decoder: &'a Decoder) -> Self {
        let text = Text::new(content, &message.message_id, &message.failure, decoder);
        Self { message, content, text }
    }
}

impl Query {
    pub fn matches(&self, document: &Document<'_>) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(document)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(document)),
            Self::Not(inner) => !inner.matches(document),
            Self::Term(term) => term.matches(document),
        }
    }
}

impl Term {
    fn matches(&self, document: &Document<'_>) -> bool {
        let Document { message, content, .. } = document;
        match self {
            Self::State(state) => message.state == *state,
            Self::Name(field, pattern) => {
                field.of(message).is_some_and(|name| pattern.matches(name))
            }
            Self::Number(field, comparison, number) => {
                comparison.holds(field.of(message).cmp(number))
            }
            Self::Error(pattern) => [&message.failure.kind, &message.failure.message]
                .into_iter()
                .flatten()
                .any(|text| pattern.occurs_in(&text.to_lowercase())),
            Self::Text(pattern) => pattern.occurs_in(document.text.all()),
            Self::Body(path, test) => serde_json::from_str(document.text.body())
                .is_ok_and(|root| any_at_path(root, path, test, 0)),
            Self::Header(name, test) => {
                content.envelope.headers.at(name).is_some_and(|value| {
                    // Some clients send text as bytes.
                    value.text().is_some_and(|text| test.passes(&text))
                        || any_scalar(&value.to_api(), &mut |scalar| test.passes(&scalar.value))
                })
            }
        }
    }
}

impl NameField {
    fn of(self, message: &Message) -> Option<&str> {
        match self {
            Self::Broker => Some(&message.broker),
            Self::Vhost => Some(&message.vhost),
            Self::Queue => Some(&message.queue),
            Self::Origin => message.origin.as_deref(),
            Self::Key => Some(&message.routing_key),
            Self::Reason => message.reason.as_deref(),
            Self::MessageId => message.message_id.as_deref(),
            Self::Type => message.message_type.as_deref(),
            Self::Framework => Some(&message.framework),
        }
    }
}

impl NumberField {
    fn of(self, message: &Message) -> i64 {
        match self {
            Self::Id => message.id,
            Self::Group => message.group_id,
            Self::Revision => message.revision,
            Self::Failed => message.failed_at.unwrap_or(message.captured_at).micros(),
            Self::Captured => message.captured_at.micros(),
        }
    }
}

impl ValueTest {
    fn passes(&self, value: &str) -> bool {
        match self {
            Self::Matches(pattern) => pattern.matches(value),
            Self::Compares(comparison, operand) => {
                number(value).is_some_and(|value| comparison.holds(value.cmp(operand)))
            }
        }
    }
}

/// A path passes through arrays: a number picks one element, and a name looks in each.
fn any_at_path(value: &RawValue, path: &[String], test: &ValueTest, arrays: usize) -> bool {
    let text = value.get();
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        let index = path.first().and_then(|step| step.parse::<usize>().ok());
        return match index {
            _ if arrays == MAX_ARRAY_DEPTH => false,
            Some(index) => {
                items.get(index).is_some_and(|item| any_at_path(item, &path[1..], test, arrays))
            }
            None => items.iter().any(|item| any_at_path(item, path, test, arrays + 1)),
        };
    }
    match path {
        // An object has no value to equal, but `*` finds that it is there.
        [] if text.starts_with('{') => test.passes("{}"),
        [] => test.passes(serde_json::from_str::<String>(text).as_deref().unwrap_or(text)),
        [step, rest @ ..] => {
            serde_json::from_str::<HashMap<String, &RawValue>>(text).is_ok_and(|fields| {
                fields.get(step).is_some_and(|field| any_at_path(field, rest, test, arrays))
            })
        }
    }
}
