//! What a query means. SQL may narrow the candidates, but must agree with this.

use std::{borrow::Cow, cell::OnceCell, collections::HashMap};

use nixie_api::{HeaderType, HeaderValue, Message, json};
use serde_json::value::RawValue;

use super::{NameField, NumberField, Query, Term, ValueTest, number};
use crate::{
    message::{Content, Value},
    payload::{Decoded, Decoder},
};

const MAX_ARRAY_DEPTH: usize = 16;

/// One message, with its current revision.
pub struct Document<'a> {
    pub message: &'a Message,
    pub content: &'a Content,
    decoder: &'a Decoder,
    body: OnceCell<Cow<'a, str>>,
    text: OnceCell<String>,
}

impl<'a> Document<'a> {
    pub fn new(message: &'a Message, content: &'a Content, decoder: &'a Decoder) -> Self {
        Self { message, content, decoder, body: OnceCell::new(), text: OnceCell::new() }
    }

    /// Decoded. Of a binary body, whatever text lies in it.
    pub(super) fn body(&self) -> &str {
        self.body.get_or_init(|| {
            let Decoded { text, bytes, .. } = self.decoder.decode(self.content);
            text.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned().into())
        })
    }

    /// The body, the ids, the failure and the header values, in lower case.
    pub(super) fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let envelope = &self.content.envelope;
            let mut text = without_escapes(self.body()).into_owned();
            let properties = &envelope.properties;
            let Message { message_id, failure, .. } = self.message;
            let ids =
                [message_id, &properties.message_id, &properties.correlation_id, &properties.kind];
            for id in ids.into_iter().chain([&failure.kind, &failure.message]) {
                text.extend(["\n", id.as_deref().unwrap_or_default()]);
            }
            for (_, value) in &envelope.headers.0 {
                // Bytes are spelled in hex below, but some clients send text that way.
                let spelled = value.to_api();
                if let Some(bytes) = value.text().filter(|_| spelled.kind != HeaderType::String) {
                    text.extend(["\n", &bytes]);
                }
                any_scalar(&spelled, &mut |scalar| {
                    text.extend(["\n", &scalar.value]);
                    false
                });
            }
            text.to_lowercase()
        })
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
            Self::Text(pattern) => pattern.occurs_in(document.text()),
            Self::Body(path, test) => serde_json::from_str(document.body())
                .is_ok_and(|root| any_at_path(root, path, test, 0)),
            Self::Header(name, test) => {
                let header = content.envelope.headers.get(name).map(Value::to_api);
                header.is_some_and(|value| {
                    any_scalar(&value, &mut |scalar| test.passes(&scalar.value))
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

fn any_scalar(value: &HeaderValue, test: &mut impl FnMut(&HeaderValue) -> bool) -> bool {
    match value.kind {
        HeaderType::Array => value.items.iter().any(|item| any_scalar(item, test)),
        HeaderType::Table => value.fields.iter().any(|field| any_scalar(&field.value, test)),
        _ => test(value),
    }
}

/// Many encoders write `"\u8ba2"` for `"订"`, and people search for the character.
fn without_escapes(body: &str) -> Cow<'_, str> {
    if !body.contains('\\') || json::check(body).is_err() {
        return body.into();
    }
    let unescaped = |token: &str| match serde_json::from_str::<String>(token) {
        Ok(text) => format!("\"{text}\""),
        Err(_) => token.to_owned(),
    };
    json::tokens(body).map(unescaped).collect::<String>().into()
}
