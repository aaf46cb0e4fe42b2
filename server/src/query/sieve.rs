//! The words of one batch of capture, as hashes. Making a sieve costs a fraction of indexing, so
//! capture can afford it, and a search skips nearly all that the index has not reached.

use std::panic::{AssertUnwindSafe, catch_unwind};

use xxhash_rust::xxh3::xxh3_64;

use super::{ANY_WORD, Text, words::Words};

/// A sieve tells which of this many parts of its batch hold a word.
const PARTS: u32 = u64::BITS;

#[derive(sqlx::FromRow)]
pub struct Sieve {
    pub messages: i64,
    /// Sorted big-endian numbers of four bytes: a word's hash, with a part in its lowest bits.
    pub entries: Vec<u8>,
}

impl Sieve {
    /// Small bodies can expand without end. Once time is up, the rest pass every search.
    pub fn of<'a, T>(
        messages: &'a [T],
        text_of: impl Fn(&'a T) -> Text<'a>,
        has_time: impl Fn() -> bool,
    ) -> Self {
        let (count, mut entries) = (messages.len() as i64, Entries::default());
        for (position, message) in (0..).zip(messages) {
            let part = part_of(position, count);
            let sift = || {
                Some(text_of(message))
                    .filter(|text| !text.is_large())
                    .map(|text| entries.add(&text, part))
            };
            if !(has_time() && matches!(catch_unwind(AssertUnwindSafe(sift)), Ok(Some(())))) {
                entries.all.push(hash(ANY_WORD) | part);
            }
        }
        entries.into_sieve(count)
    }

    pub fn of_large(text: &Text<'_>) -> Self {
        let mut entries = Entries::default();
        entries.add(text, 0);
        entries.into_sieve(1)
    }

    /// The positions in the batch of the messages that may have all the words of one lookup.
    pub fn passing(&self, lookups: &[Words]) -> impl Iterator<Item = i64> {
        let with_all = |words: &Words| {
            words.split(' ').fold(u64::MAX, |parts, word| parts & self.parts_with(word))
        };
        let parts = lookups.iter().map(with_all).fold(self.parts_with(ANY_WORD), |a, b| a | b);
        let positions = 0..if parts == 0 { 0 } else { self.messages };
        positions.filter(move |position| parts & (1 << part_of(*position, self.messages)) != 0)
    }

    /// One bit for each part.
    fn parts_with(&self, word: &str) -> u64 {
        let (hash, (entries, _)) = (hash(word), self.entries.as_chunks());
        let first = entries.partition_point(|entry| u32::from_be_bytes(*entry) < hash);
        let parts = entries[first..].iter().map(|entry| u32::from_be_bytes(*entry) - hash);
        parts.take_while(|part| *part < PARTS).fold(0, |all, part| all | 1 << part)
    }
}

struct Entries {
    all: Vec<u32>,
    /// Most words repeat, and this spots most repeats for less than a set would cost.
    recent: [Option<u32>; 1 << 10],
}

impl Default for Entries {
    fn default() -> Self {
        Self { all: Vec::new(), recent: [None; _] }
    }
}

impl Entries {
    fn add(&mut self, text: &Text<'_>, part: u32) {
        text.for_each_word(|word| {
            let entry = hash(word) | part;
            if self.recent[entry as usize >> 22].replace(entry) != Some(entry) {
                self.all.push(entry);
            }
        });
    }

    fn into_sieve(mut self, messages: i64) -> Sieve {
        self.all.sort_unstable();
        self.all.dedup();
        Sieve { messages, entries: self.all.into_iter().flat_map(u32::to_be_bytes).collect() }
    }
}

fn part_of(position: i64, messages: i64) -> u32 {
    (position * i64::from(PARTS) / messages) as u32
}

fn hash(word: &str) -> u32 {
    xxh3_64(word.as_bytes()) as u32 / PARTS * PARTS
}
