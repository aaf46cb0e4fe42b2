//! Stands in for what lapin cannot carry, while it passes through lapin.
//!
//! lapin ends its connection at a short string that is not UTF-8, or at headers that nest over 64
//! deep, and sends no short string that holds a NUL. RabbitMQ takes all three.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use lapin::types::ShortString;

use crate::message::short;

/// The one key of a table that stands for a value which nests too deep. It holds that value's encoding.
pub const NESTED: &str = "\u{10ff00}";
const ALIAS: &str = "\u{10ff01}";

/// The aliases of one connection. Each is lent for one string, and redeemed once.
#[derive(Debug, Default)]
pub struct Aliases(Mutex<Lent>);

#[derive(Debug, Default)]
struct Lent {
    count: u64,
    bytes: HashMap<String, Vec<u8>>,
}

impl Aliases {
    fn lent(&self) -> MutexGuard<'_, Lent> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lend(&self, bytes: &[u8]) -> String {
        let mut lent = self.lent();
        lent.count += 1;
        // Of one length, so that lapin sorts the headers of equal messages alike.
        let alias = format!("{ALIAS}{:016x}", lent.count);
        lent.bytes.insert(alias.clone(), bytes.into());
        alias
    }

    pub fn redeem(&self, alias: &[u8]) -> Option<Vec<u8>> {
        if !alias.starts_with(ALIAS.as_bytes()) {
            return None;
        }
        self.lent().bytes.remove(str::from_utf8(alias).ok()?)
    }

    /// By how much those that are not yet redeemed outweigh their aliases.
    pub fn excess_bytes(&self) -> usize {
        self.lent().bytes.iter().map(|(alias, bytes)| bytes.len().saturating_sub(alias.len())).sum()
    }

    /// From lapin.
    pub fn text(&self, received: &ShortString) -> String {
        match self.redeem(received.as_str().as_bytes()) {
            Some(bytes) => short::text(&bytes).into(),
            None => received.as_str().into(),
        }
    }

    /// For lapin. `None` if it is too long.
    pub fn short(&self, text: &str) -> Option<ShortString> {
        let bytes = Some(short::bytes(text)).filter(|bytes| bytes.len() <= short::MOST_BYTES)?;
        let is_plain =
            text == NESTED || !text.contains(|letter| letter == '\0' || short::is_reserved(letter));
        Some(if is_plain { text.into() } else { self.lend(&bytes).as_str().into() })
    }
}
