//! Covers the secrets in texts, and remembers them, so as to cover their copies too.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use nixie_api::{MASK, json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    Rules, columns,
    free_text::{self, Found},
};

/// A shorter one is no secret, and a longer one could be no part of another word by chance.
const SHORTEST_COPY: usize = 3;
const SHORTEST_COPY_WITHIN_A_WORD: usize = 8;
/// A part of a secret, such as one cookie of several, may be repeated alone.
const SHORTEST_PART: usize = 12;
/// A longer secret is looked for in pieces, which also finds a copy that was cut short.
const LONGEST_PIECE: usize = 22;
/// Looking for more would take too much memory, so all of the message's text is masked instead.
const MOST_SECRET_BYTES: usize = 256 << 10;
/// Of JSON in a string of JSON.
const MOST_DEPTH: usize = 4;
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct Masker<'a> {
    pub(super) rules: &'a Rules,
    secrets: Vec<String>,
    secret_bytes: usize,
    /// Finds the secrets that were known when it was made, and says how many that were.
    copies: Option<(AhoCorasick, usize)>,
    numbers: Option<HashMap<String, usize>>,
    /// While it is set, secrets are collected, and their copies are not yet looked for.
    is_learning: bool,
    pub(super) has_found_any: bool,
}

impl<'a> Masker<'a> {
    pub(super) fn new(rules: &'a Rules) -> Self {
        let (secrets, secret_bytes, copies, numbers, is_learning, has_found_any) =
            Default::default();
        Self { rules, secrets, secret_bytes, copies, numbers, is_learning, has_found_any }
    }

    /// Gives each secret a number, so that a diff shows where one has changed.
    pub fn numbered(self) -> Self {
        Self { numbers: Some(HashMap::new()), ..self }
    }

    pub fn covered<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        self.learning(|masker| drop(masker.text(text, 0)));
        if !self.has_found_any {
            return text.into();
        }
        self.text(text, 0).map_or(text.into(), Cow::Owned)
    }

    pub(super) fn learning(&mut self, read: impl FnOnce(&mut Self)) {
        self.is_learning = true;
        read(self);
        self.is_learning = false;
    }

    /// `None` if it has nothing to hide. At depth 0 it is a whole body, in which paths count.
    pub(super) fn text(&mut self, text: &str, depth: usize) -> Option<String> {
        let rules = self.rules;
        let has_hint = rules.hint.is_match(text);
        let may_hold_one = has_hint
            || (depth == 0 && !rules.body_paths.is_empty())
            || !rules.patterns.is_empty()
            || self.may_hold_a_copy(text);
        if !may_hold_one {
            return None;
        } else if depth < MOST_DEPTH
            && text.trim_start().starts_with(['{', '[', '"'])
            && json::check(text).is_ok()
        {
            return self.json(text, depth);
        }
        let mut places = Vec::new();
        let find = || {
            let cells = columns::secrets(text, &rules.names).into_iter().map(Found::from);
            free_text::secrets(text, &rules.names).into_iter().chain(cells)
        };
        for Found { place, is_guess } in has_hint.then(find).into_iter().flatten() {
            if !is_guess {
                self.remember(&text[place.clone()]);
            }
            places.push(place);
        }
        places.extend(
            rules
                .patterns
                .iter()
                .flat_map(|pattern| pattern.find_iter(text))
                .map(|found| found.range()),
        );
        places.extend(self.copies_in(text));
        self.with_marks(text, places)
    }

    /// Takes a value that is secret as a whole, and returns what is to stand for it.
    pub(super) fn hide(&mut self, secret: &str) -> String {
        self.remember(secret);
        self.mark(secret)
    }

    fn remember(&mut self, secret: &str) {
        let secret = secret.trim();
        if self.is_learning && secret.len() >= SHORTEST_COPY && !self.is_overrun() {
            self.secret_bytes += secret.len();
            self.secrets.push(secret.to_owned());
        }
    }

    fn is_overrun(&self) -> bool {
        self.secret_bytes > MOST_SECRET_BYTES
    }

    pub(super) fn mark(&mut self, secret: &str) -> String {
        self.has_found_any = true;
        let Some(numbers) = &mut self.numbers else { return MASK.into() };
        let next = numbers.len() + 1;
        format!("{MASK} #{}", numbers.entry(secret.to_owned()).or_insert(next))
    }

    fn with_marks(&mut self, text: &str, mut places: Vec<Range<usize>>) -> Option<String> {
        places.sort_unstable_by_key(|place| place.start);
        places.dedup_by(|next, joined| {
            let overlaps = next.start <= joined.end;
            joined.end = if overlaps { joined.end.max(next.end) } else { joined.end };
            overlaps
        });
        let (mut masked, mut kept_from) = (String::new(), 0);
        for place in places {
            masked.extend([&text[kept_from..place.start], &self.mark(&text[place.clone()])]);
            kept_from = place.end;
        }
        (kept_from > 0).then(|| masked + &text[kept_from..])
    }

    fn may_hold_a_copy(&mut self, text: &str) -> bool {
        // An escape in JSON can spell any character in another way.
        !self.is_learning
            && !self.secrets.is_empty()
            && (self.is_overrun() || text.contains('\\') || self.finder().is_match(text))
    }

    fn copies_in(&mut self, text: &str) -> Vec<Range<usize>> {
        if self.is_learning || self.secrets.is_empty() {
            return Vec::new();
        } else if self.is_overrun() {
            return Vec::from_iter((!text.is_empty()).then_some(0..text.len()));
        }
        let is_joined =
            |neighbour: Option<char>| neighbour.is_some_and(|c| c.is_ascii_alphanumeric());
        let is_a_copy = |place: &Range<usize>| {
            place.len() >= SHORTEST_COPY_WITHIN_A_WORD
                || !(is_joined(text[..place.start].chars().next_back())
                    || is_joined(text[place.end..].chars().next()))
        };
        self.finder().find_iter(text).map(|found| found.range()).filter(is_a_copy).collect()
    }

    fn finder(&mut self) -> &AhoCorasick {
        let secrets = &self.secrets;
        self.copies.take_if(|(_, known)| *known != secrets.len());
        let make = || {
            let mut spellings = Vec::from_iter(secrets.iter().flat_map(|secret| spellings(secret)));
            spellings.sort_unstable();
            spellings.dedup();
            let mut builder = AhoCorasick::builder();
            // The kind that is quickest to make, since it reads one message.
            builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).prefilter(false);
            builder.match_kind(MatchKind::LeftmostLongest).ascii_case_insensitive(true);
            (
                builder
                    .build(spellings.iter().flat_map(|one| pieces(one)))
                    .expect("their size is bounded"),
                secrets.len(),
            )
        };
        &self.copies.get_or_insert_with(make).0
    }
}

/// Of about equal length, so that none is too short to count within a word.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let count = text.len().div_ceil(LONGEST_PIECE);
    let cut = move |piece: usize| text.floor_char_boundary(piece * text.len() / count);
    (0..count).map(move |piece| &text[cut(piece)..cut(piece + 1)])
}

/// The ways in which a program may have repeated it.
fn spellings(secret: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let in_json = serde_json::json!(secret).to_string();
    let in_json = in_json[1..in_json.len() - 1].to_owned();
    let parts = secret
        .split(|c: char| c.is_whitespace() || "=;,&<>[]{}\"'".contains(c))
        .filter(|part| part.len() >= SHORTEST_PART);
    [secret.into(), in_json.into(), utf8_percent_encode(secret, IN_URLS).into()]
        .into_iter()
        .chain(parts.map(Cow::from))
}
