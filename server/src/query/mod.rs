//! The search language: one syntax tree, whose meaning is [`Query::matches`].

mod evaluate;
mod field;
mod parse;
mod pattern;
mod scope;
mod sieve;
mod text;
mod values;
mod words;

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use nixie_api::MessageState;

pub use evaluate::Document;
pub use field::Field;
pub use parse::{QueryError, parse, parse_unless_masked};
pub use pattern::Pattern;
pub use scope::Scope;
pub use sieve::Sieve;
pub use text::Text;
pub use words::ANY_WORD;

#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    All(Vec<Query>),
    Any(Vec<Query>),
    Not(Box<Query>),
    Term(Term),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    State(MessageState),
    /// Any of these. It is never typed: a [`Scope`] adds it.
    Origins(Vec<String>),
    Name(NameField, Pattern),
    Number(NumberField, Comparison, i64),
    /// Words in the failure's type or text. The pattern is lower case.
    Error(Pattern),
    /// Words anywhere. The pattern is lower case.
    Text(Pattern),
    Body(Vec<String>, ValueTest),
    Header(String, ValueTest),
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum NameField {
    Broker,
    Vhost,
    Queue,
    Origin,
    Key,
    Reason,
    MessageId,
    Type,
    Framework,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum NumberField {
    Id,
    Group,
    Revision,
    /// In microseconds. Where no header tells the time of failure, the time of capture.
    Failed,
    Captured,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

impl Comparison {
    /// Longer symbols first, so that they can be tried as prefixes.
    const SYMBOLS: [(&str, Self); 4] =
        [("<=", Self::AtMost), (">=", Self::AtLeast), ("<", Self::Less), (">", Self::Greater)];

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS.iter().find(|(_, known)| *known == self).map_or("=", |(symbol, _)| symbol)
    }

    fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::AtMost => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::AtLeast => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ValueTest {
    Matches(Pattern),
    /// Exact at any size: never through a float.
    Compares(Comparison, BigDecimal),
}

impl Query {
    /// Whether evaluating it needs the body and the headers.
    pub fn reads_content(&self) -> bool {
        self.has_term(|term| matches!(term, Term::Text(_) | Term::Body(..) | Term::Header(..)))
    }

    /// As flat as it can be, so that its state can still be taken out.
    pub fn and(self, term: Term) -> Self {
        match self {
            Self::Any(mut only) if only.len() == 1 => only.remove(0).and(term),
            Self::All(parts) => Self::All([parts, vec![Self::Term(term)]].concat()),
            other => Self::All(vec![other, Self::Term(term)]),
        }
    }

    /// Takes out the state that every match must have, if it plainly names one.
    pub fn without_state(self) -> (Option<MessageState>, Self) {
        match self {
            Self::Any(mut only) if only.len() == 1 => only.remove(0).without_state(),
            Self::All(mut parts) => {
                let named = parts.iter().enumerate().find_map(|(index, part)| match part {
                    Self::Term(Term::State(state)) => Some((index, *state)),
                    _ => None,
                });
                named.inspect(|(index, _)| drop(parts.remove(*index)));
                (named.map(|(_, state)| state), Self::All(parts))
            }
            other => (None, other),
        }
    }

    pub fn has_term(&self, wanted: fn(&Term) -> bool) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.has_term(wanted)),
            Self::Not(inner) => inner.has_term(wanted),
            Self::Term(term) => wanted(term),
        }
    }
}

/// One spelling for each number, so that 7.0 is 7.
pub fn plain_number(text: &str) -> Option<String> {
    number(text).map(|number| number.normalized().to_plain_string())
}

/// Reads a number of ordinary length. A longer one would cost time for no real use.
fn number(text: &str) -> Option<BigDecimal> {
    let is_plausible =
        text.len() <= 100 && text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte));
    let number: BigDecimal = is_plausible.then_some(text)?.parse().ok()?;
    (number.fractional_digit_count().unsigned_abs() <= 400).then_some(number)
}
