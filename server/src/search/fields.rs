//! The fields inside messages: those that could be searched for, and those that a list shows.

use std::collections::BTreeMap;

use nixie_api::{FieldValues, Message, MessageId};
use serde_json::json;

use super::Search;
use crate::{
    Error, Result,
    frameworks::Frameworks,
    query::{Document, Field, Query, Scope},
    store::{Filter, HELD_BYTES},
};

const MOST_COLUMNS: usize = 10;
/// So many of the newest messages are looked at, and the latest of as many groups.
const SAMPLE: usize = 50;
const MOST_FIELDS: usize = 500;
const MOST_VALUES: usize = 30;

pub fn columns(names: &[String]) -> Result<Vec<Field>> {
    if names.len() > MOST_COLUMNS {
        return Err(Error::Invalid(format!("A list takes at most {MOST_COLUMNS} columns.")));
    }
    let field =
        |name: &String| name.parse().map_err(|why| Error::Invalid(format!("The column {why}.")));
    names.iter().map(field).collect()
}

impl Search<'_> {
    /// Gives each of the messages, which are newest first, its values.
    pub async fn fill_columns(self, messages: &mut [Message], names: &[String]) -> Result<()> {
        let fields = columns(names)?;
        if fields.is_empty() {
            return Ok(());
        }
        let (oldest_first, mut rows) =
            (Vec::from_iter(messages.iter().rev().cloned()), BTreeMap::new());
        let read = |document: &Document<'_>| {
            rows.insert(
                document.message.id,
                fields.iter().map(|field| document.shown(field)).collect(),
            );
        };
        self.for_each_document(&oldest_first, read).await?;
        messages
            .iter_mut()
            .for_each(|message| message.columns = rows.remove(&message.id).unwrap_or_default());
        Ok(())
    }

    pub async fn fields(self, scope: &Scope, frameworks: &Frameworks) -> Result<Vec<FieldValues>> {
        let (mut reader, everything) =
            (self.store.read().await?, scope.narrow(Query::All(Vec::new())));
        let filter = Filter::new(&everything);
        let latest = reader.latest_of_groups(&filter, SAMPLE).await?;
        let mut sample = reader.messages(&latest).await?;
        let wanted = SAMPLE.min(reader.count(&filter).await? as usize);
        sample.extend(reader.newest(&filter, MessageId::MAX, wanted).await?);
        sample.retain(|message| scope.has(message.origin.as_ref()));
        sample.sort_by_key(|message| message.id);
        sample.dedup_by_key(|message| message.id);
        drop(reader);

        let mut fields = BTreeMap::<_, Vec<_>>::new();
        let collect = |document: &Document<'_>| {
            let inside = document.values(frameworks.fixed_headers(document.content));
            let names = document.names().map(|(field, name)| (field, json!(name).to_string()));
            for (field, value) in names.chain(inside) {
                if fields.len() < MOST_FIELDS || fields.contains_key(&field) {
                    let values = fields.entry(field).or_default();
                    if values.len() < MOST_VALUES && !values.contains(&value) {
                        values.push(value);
                    }
                }
            }
        };
        self.for_first_documents(&sample, HELD_BYTES, collect).await?;
        Ok(fields.into_iter().map(|(field, values)| FieldValues { field, values }).collect())
    }
}
