//! The text of a message that a search looks through.

use std::{borrow::Cow, cell::OnceCell};

use nixie_api::{Failure, HeaderType, HeaderValue, json};

use crate::{
    message::{
        Content, Envelope,
        facts::{Facts, summary},
    },
    payload::{Decoder, Shown, json::unquoted},
};

/// Each part is worked out when it is first asked for.
pub struct Text<'a> {
    pub(super) envelope: Cow<'a, Envelope>,
    /// What a framework told, perhaps from where the body and the headers do not show it as text.
    told: [Option<&'a str>; 3],
    /// Unless the body was decoded before.
    encoded: Option<(&'a Content, &'a Decoder)>,
    body: OnceCell<Cow<'a, str>>,
    all: OnceCell<String>,
}

impl<'a> Text<'a> {
    /// With the real values.
    pub fn of(content: &'a Content, facts: &'a Facts, decoder: &'a Decoder) -> Self {
        Self {
            envelope: Cow::Borrowed(&content.envelope),
            told: told(&facts.message_id, &facts.failure),
            encoded: Some((content, decoder)),
            body: OnceCell::new(),
            all: OnceCell::new(),
        }
    }

    pub fn shown(
        Shown { envelope, decoded, .. }: Shown<'a>,
        message_id: &'a Option<String>,
        failure: &'a Failure,
    ) -> Self {
        let (told, body) = (told(message_id, failure), decoded.into_lossy_text().into());
        Self { envelope, told, encoded: None, body, all: OnceCell::new() }
    }

    /// Decoded. Of a binary body, whatever text lies in it.
    pub fn body(&self) -> &str {
        let decode = |(content, decoder): (_, &Decoder)| decoder.decode(content).into_lossy_text();
        self.body.get_or_init(|| self.encoded.map(decode).unwrap_or_default())
    }

    /// The body, the ids, the failure and the header values, in lower case.
    pub(super) fn all(&self) -> &str {
        self.all.get_or_init(|| {
            let envelope = &self.envelope;
            let mut text = String::with_capacity(self.body().len() + 1024);
            text.push_str(&without_escapes(self.body()));
            let properties = &envelope.properties;
            let ids = [&properties.message_id, &properties.correlation_id, &properties.kind];
            for id in ids.map(Option::as_deref).into_iter().chain(self.told) {
                text.extend(["\n", id.unwrap_or_default()]);
            }
            for (_, value) in &envelope.headers.0 {
                // Bytes are spelled in hex below, but some clients send text that way.
                let spelled = value.to_api();
                if spelled.kind != HeaderType::String {
                    text.extend(["\n", &value.text().unwrap_or_default()]);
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

fn told<'a>(message_id: &'a Option<String>, failure: &'a Failure) -> [Option<&'a str>; 3] {
    [message_id, &failure.kind, &failure.message].map(summary)
}

pub(super) fn any_scalar(value: &HeaderValue, test: &mut impl FnMut(&HeaderValue) -> bool) -> bool {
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
    let unescaped = |token| match unquoted(token) {
        Cow::Owned(text) => format!("\"{text}\"").into(),
        Cow::Borrowed(_) => Cow::Borrowed(token),
    };
    json::tokens(body).map(unescaped).collect::<String>().into()
}
