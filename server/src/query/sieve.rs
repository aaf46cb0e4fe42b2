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
    pub fn of<'a>(
        texts: impl ExactSizeIterator<Item = Text<'a>>,
        has_time: impl Fn() -> bool,
    ) -> Self {
        let mut sieve = Self { messages: texts.len() as i64, entries: Vec::new() };
        // Most words repeat, and this spots most repeats for less than a set would cost.
        let (mut entries, mut recent) = (Vec::new(), vec![None; 1 << 10]);
        for (position, text) in (0..).zip(texts) {
            let part = sieve.part_of(position);
            let mut add = |word: &str| {
                let entry = hash(word) | part;
                if recent[entry as usize >> 22].replace(entry) != Some(entry) {
                    entries.push(entry);
                }
            };
            if !has_time()
                || catch_unwind(AssertUnwindSafe(|| text.for_each_word(&mut add))).is_err()
            {
                add(ANY_WORD);
            }
        }
        entries.sort_unstable();
        entries.dedup();
        sieve.entries = entries.into_iter().flat_map(u32::to_be_bytes).collect();
        sieve
    }

    /// The positions in the batch of the messages that may have all the words of one lookup.
    pub fn passing(&self, lookups: &[Words]) -> impl Iterator<Item = i64> {
        let with_all = |words: &Words| {
            words.split(' ').fold(u64::MAX, |parts, word| parts & self.parts_with(word))
        };
        let parts = lookups.iter().map(with_all).fold(self.parts_with(ANY_WORD), |a, b| a | b);
        let positions = 0..if parts == 0 { 0 } else { self.messages };
        positions.filter(move |position| parts & (1 << self.part_of(*position)) != 0)
    }

    /// One bit for each part.
    fn parts_with(&self, word: &str) -> u64 {
        let (hash, (entries, _)) = (hash(word), self.entries.as_chunks());
        let first = entries.partition_point(|entry| u32::from_be_bytes(*entry) < hash);
        let parts = entries[first..].iter().map(|entry| u32::from_be_bytes(*entry) - hash);
        parts.take_while(|part| *part < PARTS).fold(0, |all, part| all | 1 << part)
    }

    fn part_of(&self, position: i64) -> u32 {
        (position * i64::from(PARTS) / self.messages) as u32
    }
}

fn hash(word: &str) -> u32 {
    xxh3_64(word.as_bytes()) as u32 / PARTS * PARTS
}
