//! That the database takes no writes, as when its disk is full. It cannot be told through the
//! database, so each server keeps its own.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::store;

/// Whatever failed is tried again sooner than this. A small write can succeed where a batch of
/// capture cannot, so only silence tells that it is over.
const TERM: Duration = Duration::from_secs(11);

#[derive(Default)]
pub struct Alarm(Mutex<Option<(Instant, String)>>);

impl Alarm {
    pub fn raise(&self, error: &store::Error) {
        tracing::error!(error = error.to_string(), "Cannot write to the database; trying again");
        let cause = error
            .as_database_error()
            .map_or_else(|| error.to_string(), |refusal| refusal.message().into());
        let words = format!(
            "Nixie cannot write to its database: {cause}. Dead letters wait in the broker, and capture goes on by itself once that is over."
        );
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), words));
    }

    pub fn problem(&self) -> Option<String> {
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.as_ref().filter(|(raised, _)| raised.elapsed() < TERM).map(|(_, words)| words.clone())
    }
}
