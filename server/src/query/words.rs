//! What the word index holds of a message, and what a query asks of it.
//!
//! The index may find too much, since each candidate is evaluated. It must never miss a match: a
//! message that matches a query has every word of one of the query's lookups.

use std::borrow::Cow;

use nixie_api::json;

use super::{
    Comparison, Document, NameField, Query, Term, ValueTest, number, pattern::is_word_character,
};

/// Stands for the words of a message that is too large to list them. Every lookup finds it.
pub const ANY_WORD: &str = "0anyword0";
const MOST_INDEXED_BYTES: usize = 1 << 20;
const MOST_WORD_BYTES: usize = 64;

/// Words, separated by spaces.
pub type Words = String;

impl Document<'_> {
    pub fn words(&self) -> Words {
        if self.text().len() > MOST_INDEXED_BYTES {
            return ANY_WORD.into();
        }
        // 4242 also matches 4242.0 and "04242", so those get its spelling too.
        let values = json::tokens(self.body()).map(|token| match token.contains('\\') {
            true => serde_json::from_str(token).unwrap_or_default(),
            false => Cow::Borrowed(token.trim_matches('"')),
        });
        let unusual = values
            .chain(self.text().lines().map(Cow::Borrowed))
            .filter(|value| !is_plain_integer(value));
        let respelled = unusual
            .filter_map(|value| number(&value))
            .map(|number| number.normalized().to_plain_string());
        let more: Vec<_> = respelled.collect();
        join([self.text()].into_iter().chain(more.iter().map(String::as_str)))
    }
}

impl Query {
    /// `None` if the index cannot narrow the search.
    pub fn lookups(&self) -> Option<Vec<Words>> {
        match self {
            Self::Any(parts) => {
                Some(parts.iter().map(Self::lookups).collect::<Option<Vec<_>>>()?.concat())
            }
            // Crossing two sets of alternatives would multiply them, so keep only the first.
            Self::All(parts) => {
                parts.iter().filter_map(Self::lookups).reduce(|all, part| match (&*all, &*part) {
                    ([common], each) | (each, [common]) => {
                        each.iter().map(|words| format!("{words} {common}")).collect()
                    }
                    _ => all,
                })
            }
            Self::Not(_) => None,
            Self::Term(term) => {
                let words = join([term.required_text()?.to_lowercase().as_str()]);
                (!words.is_empty()).then(|| vec![words])
            }
        }
    }
}

impl Term {
    fn required_text(&self) -> Option<String> {
        match self {
            Self::Text(pattern)
            | Self::Error(pattern)
            | Self::Name(NameField::MessageId, pattern)
            | Self::Body(_, ValueTest::Matches(pattern))
            | Self::Header(_, ValueTest::Matches(pattern)) => {
                pattern.as_literal().map(String::from)
            }
            Self::Body(_, ValueTest::Compares(Comparison::Equal, number))
            | Self::Header(_, ValueTest::Compares(Comparison::Equal, number)) => {
                Some(number.normalized().to_plain_string())
            }
            _ => None,
        }
    }
}

fn is_plain_integer(text: &str) -> bool {
    !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The distinct words of lower-case texts. Each Chinese or Japanese character is one.
fn join<'a>(texts: impl IntoIterator<Item = &'a str>) -> Words {
    let mut words = Vec::new();
    for text in texts {
        words.extend(text.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()));
        if !text.is_ascii() {
            words.extend(text.matches(|c: char| c.is_alphanumeric() && !is_word_character(c)));
        }
    }
    for word in &mut words {
        *word = &word[..word.floor_char_boundary(MOST_WORD_BYTES)];
    }
    words.sort_unstable();
    words.dedup();
    // Which of the two a capital sigma becomes depends on what stands around it.
    words.join(" ").replace('ς', "σ")
}
