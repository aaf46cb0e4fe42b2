//! Finds one value in a JSON body, and leaves the rest unparsed.

use std::{collections::HashMap, ops::Range};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// Where the value at the path of keys lies in the body.
pub fn span(body: &[u8], path: &[&str]) -> Option<Range<usize>> {
    let mut value: &RawValue = serde_json::from_slice(body).ok()?;
    for key in path {
        value =
            serde_json::from_str::<HashMap<String, &RawValue>>(value.get()).ok()?.remove(*key)?;
    }
    // A raw value borrows from the body, so its address tells its place.
    let start = value.get().as_ptr().addr() - body.as_ptr().addr();
    Some(start..start + value.get().len())
}

pub fn get<T: DeserializeOwned>(body: &[u8], path: &[&str]) -> Option<T> {
    serde_json::from_slice(&body[span(body, path)?]).ok()
}

pub fn text(body: &[u8], path: &[&str]) -> Option<String> {
    get(body, path)
}
