//! What the word index holds of a message, and what a query asks of it.
//!
//! The index may find too much, since each candidate is evaluated. It must never miss a match: a
//! message that matches a query has every word of one of the query's lookups.

use std::{borrow::Cow, collections::BTreeSet};

use nixie_api::json;

use super::{
    Comparison, NameField, Query, Term, Text, ValueTest, number, pattern::is_word_character,
};
use crate::payload::json::unquoted;

/// Stands for the words of a message that is too large to list them. Every lookup finds it.
pub const ANY_WORD: &str = "0anyword0";
/// The words of a longer text would hold up the writer, so it gets a sieve of its own instead.
const MOST_INDEXED_BYTES: usize = 1 << 20;
const MOST_SIFTED_BYTES: usize = 32 << 20;
const MOST_WORD_BYTES: usize = 64;

/// Words, separated by spaces.
pub type Words = String;

impl Text<'_> {
    pub fn is_large(&self) -> bool {
        self.exceeds(MOST_INDEXED_BYTES)
    }

    fn exceeds(&self, bytes: usize) -> bool {
        self.body().len() > bytes || self.all().len() > bytes
    }

    pub fn words(&self) -> Words {
        let mut words = BTreeSet::new();
        self.for_each_word(|word| {
            if !words.contains(word) {
                words.insert(word.to_owned());
            }
        });
        Vec::from_iter(words).join(" ")
    }

    /// With repeats.
    pub(super) fn for_each_word(&self, mut visit: impl FnMut(&str)) {
        if self.exceeds(MOST_SIFTED_BYTES) {
            return visit(ANY_WORD);
        }
        split(self.all(), &mut visit);

        // 4242 also matches 4242.0 and "04242", so those get its spelling too.
        let values = json::tokens(self.body()).map(unquoted);
        let values = values.chain(self.all().lines().map(Cow::Borrowed));
        let unusual = values.filter(|value| !is_plain_integer(value));
        for number in unusual.filter_map(|value| number(&value)) {
            split(&number.normalized().to_plain_string(), &mut visit);
        }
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
                let mut words = Vec::new();
                split(&term.required_text()?.to_lowercase(), |word| words.push(word.to_owned()));
                (!words.is_empty()).then(|| vec![words.join(" ")])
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

/// Visits the words of a lower-case text. Each Chinese or Japanese character is one.
fn split(text: &str, mut visit: impl FnMut(&str)) {
    let mut visit = |word: &str| {
        if !word.is_empty() {
            visit(&word[..word.floor_char_boundary(MOST_WORD_BYTES)]);
        }
    };
    // Capture waits for this, and bytes are several times quicker to walk than characters.
    if text.is_ascii() {
        let mut start = 0;
        for word in text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
            visit(&text[start..][..word.len()]);
            start += word.len() + 1;
        }
        return;
    }
    // Which of the two a capital sigma becomes depends on what stands around it.
    let text = text.replace('ς', "σ");
    text.split(|c| !is_word_character(c)).for_each(&mut visit);
    text.matches(|c: char| c.is_alphanumeric() && !is_word_character(c)).for_each(visit);
}
