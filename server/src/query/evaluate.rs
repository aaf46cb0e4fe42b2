//! What a query means. SQL may narrow the candidates, but must agree with this.

use nixie_api::Message;

use super::{NameField, NumberField, Query, Term, Text, ValueTest, number, text::any_scalar};
use crate::{
    message::Content,
    payload::{Shown, json, path},
};

/// One message, with its current revision.
pub struct Document<'a> {
    pub message: &'a Message,
    /// Unlike `text`, this is not masked.
    pub content: &'a Content,
    pub text: Text<'a>,
    pub has_masked_body: bool,
}

impl<'a> Document<'a> {
    pub fn new(message: &'a Message, shown: Shown<'a>) -> Self {
        Self {
            message,
            content: shown.content,
            has_masked_body: shown.has_masked_body,
            text: Text::shown(shown, &message.message_id, &message.failure),
        }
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
        let Document { message, text, .. } = document;
        match self {
            Self::State(state) => message.state == *state,
            Self::Origins(origins) => {
                message.origin.as_ref().is_some_and(|own| origins.contains(own))
            }
            Self::Name(field, pattern) => {
                field.of(message).is_some_and(|name| pattern.matches(name))
            }
            Self::Number(field, comparison, number) => {
                field.of(message).is_some_and(|own| comparison.holds(own.cmp(number)))
            }
            Self::Error(pattern) => [&message.failure.kind, &message.failure.message]
                .into_iter()
                .flatten()
                .any(|text| pattern.occurs_in(&text.to_lowercase())),
            Self::Text(pattern) => pattern.occurs_in(text.all()),
            Self::Body(path, test) => any_at_path(text.body(), path, test),
            Self::Header(name, test) => {
                text.envelope.headers.at(name).is_some_and(|value| {
                    // Some clients send text as bytes.
                    value.text().is_some_and(|text| test.passes(&text))
                        || any_scalar(&value.to_api(), &mut |scalar| test.passes(&scalar.value))
                })
            }
        }
    }
}

impl NameField {
    pub(super) fn of(self, message: &Message) -> Option<&str> {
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
    fn of(self, message: &Message) -> Option<i64> {
        Some(match self {
            Self::Id => message.id,
            Self::Group => message.group_id,
            Self::Revision => message.revision,
            Self::Failed => message.failed_at.unwrap_or(message.captured_at).micros(),
            Self::Captured => message.captured_at.micros(),
            Self::Closed => message.closed_at?.micros(),
        })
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

fn any_at_path(body: &str, path: &[String], test: &ValueTest) -> bool {
    let places = path::find(body.as_bytes(), path).into_iter();
    let mut values = places.flat_map(|place| path::out_of_arrays(body.as_bytes(), place));
    values.any(|place| match &body[place] {
        // An object has no value to equal, but `*` finds that it is there.
        object if object.starts_with('{') => test.passes("{}"),
        value => test.passes(&json::unquoted(value)),
    })
}
