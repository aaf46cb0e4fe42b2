use std::borrow::Cow;

use nixie_api::Header;
use serde::{Deserialize, Serialize};

use super::Value;

/// Headers, in their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table(pub Vec<(String, Value)>);

impl Table {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// A header by its name, or else a value in a table by a path with dots.
    pub fn at(&self, path: &str) -> Option<&Value> {
        self.get(path).or_else(|| {
            let (name, rest) = path.split_once('.')?;
            let Value::Table(inner) = self.get(name)? else { return None };
            inner.at(rest)
        })
    }

    pub fn at_mut(&mut self, path: &str) -> Option<&mut Value> {
        let (holder, name) = self.holder_of(path)?;
        holder.0.iter_mut().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Removes the value at a path, or every header that starts with what precedes a final `*`.
    /// Says whether there was any.
    pub fn remove_at(&mut self, path: &str) -> bool {
        let prefix = path.strip_suffix('*');
        let Some((holder, name)) =
            (if prefix.is_some() { Some((self, path)) } else { self.holder_of(path) })
        else {
            return false;
        };
        let before = holder.0.len();
        holder.0.retain(|(key, _)| prefix.map_or(key != name, |prefix| !key.starts_with(prefix)));
        holder.0.len() < before
    }

    fn holder_of<'a>(&mut self, path: &'a str) -> Option<(&mut Self, &'a str)> {
        if self.get(path).is_some() {
            return Some((self, path));
        }
        let (name, rest) = path.split_once('.')?;
        match self.0.iter_mut().find(|(key, _)| key == name)? {
            (_, Value::Table(inner)) => inner.holder_of(rest),
            _ => None,
        }
    }

    pub fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.get(name)?.text()
    }

    pub fn set(&mut self, name: &str, value: Value) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, slot)) => *slot = value,
            None => self.0.push((name.to_owned(), value)),
        }
    }

    pub fn to_api(&self) -> Vec<Header> {
        self.0.iter().map(|(name, value)| value.to_header(name)).collect()
    }
}
