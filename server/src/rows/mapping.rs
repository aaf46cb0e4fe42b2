//! Which values of one column mean the same on the two sides.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::comparable;

/// From a value on the left to those that it may be on the right. Any other must be the same on both.
#[derive(Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, toml::Value>")]
pub struct Mapping(HashMap<String, Vec<String>>);

impl TryFrom<BTreeMap<String, toml::Value>> for Mapping {
    type Error = String;

    fn try_from(written: BTreeMap<String, toml::Value>) -> Result<Self, String> {
        let entry = |(left, right): (String, toml::Value)| {
            let spelled = |value: &toml::Value| match value {
                toml::Value::String(text) => Some(comparable(text).into_owned()),
                toml::Value::Integer(_) | toml::Value::Boolean(_) => {
                    Some(comparable(&value.to_string()).into_owned())
                }
                _ => None,
            };
            let values = right.as_array().map_or(std::slice::from_ref(&right), Vec::as_slice);
            let values = values
                .iter()
                .map(spelled)
                .collect::<Option<Vec<_>>>()
                .filter(|all| !all.is_empty());
            let problem =
                || format!("{left:?} must map to a text, a whole number, or a list of them");
            Ok((comparable(&left).into_owned(), values.ok_or_else(problem)?))
        };
        written.into_iter().map(entry).collect::<Result<_, _>>().map(Self)
    }
}

impl Mapping {
    /// One value on the right that surely agrees.
    pub fn counterpart<'a>(&'a self, left: &'a str) -> &'a str {
        self.0.get(left).map_or(left, |values| &values[0])
    }

    pub fn agree(&self, left: &str, right: &str) -> bool {
        self.0.get(left).map_or(left == right, |values| values.iter().any(|one| one == right))
    }
}
