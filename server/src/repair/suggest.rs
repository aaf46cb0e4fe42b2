//! Turns one message's edit into fixes that would do the same for the others.

use std::{collections::BTreeMap, ops::Range};

use nixie_api::{Fix, Header, HeaderChange, Json, JsonType};
use strum::VariantArray;

use super::{
    MOST_FIXES,
    json::{converted, is_same},
};
use crate::{
    message::Content,
    payload::{Decoder, diff::header_changes, json::members, path},
};

/// Deeper than this, a value is replaced whole.
const MOST_DEPTH: usize = 16;

/// The error is a sentence.
pub fn suggest(old: &Content, new: &Content, decoder: &Decoder) -> Result<Vec<Fix>, String> {
    let mut fixes = Vec::new();
    if old.body != new.body {
        let texts = decoder.decode(old).text.zip(decoder.decode(new).text);
        let (old, new) = texts.ok_or("A repair cannot change a body that is not text.")?;
        match fields(&old).zip(fields(&new)) {
            Some(both) if is_comparable(&both) => compare(both, &[], &mut fixes),
            _ => fixes.push(replacement(&old, &new)),
        }
    }
    for HeaderChange { before, after } in
        header_changes(&old.envelope.headers, &new.envelope.headers)
    {
        fixes.extend(match (before, after) {
            (Some(Header { name, value: old }), Some(Header { value: new, .. }))
                if old.kind == new.kind && old.value != new.value =>
            {
                Some(Fix::ChangeHeader { name, from: old.value, to: new.value })
            }
            (_, Some(new)) => Some(Fix::SetHeader(new)),
            (old, None) => old.map(|old| Fix::RemoveHeader { name: old.name }),
        });
    }
    match fixes.len() {
        0 => Err("No value differs from the original. Edit the message first.".into()),
        1..=MOST_FIXES => Ok(fixes),
        _ => Err(format!(
            "The edit changes over {MOST_FIXES} values, which is too many for a repair."
        )),
    }
}

/// The values of an object by key, or of an array by position.
struct Fields<'a> {
    is_array: bool,
    values: BTreeMap<String, &'a str>,
}

fn fields(json: &str) -> Option<Fields<'_>> {
    let members = members(json.as_bytes(), 0..json.len())?.into_iter().enumerate();
    let values = members.map(|(index, member)| {
        (member.key.map_or(index.to_string(), |(key, _)| key.into()), &json[member.value])
    });
    Some(Fields { is_array: json.trim_start().starts_with('['), values: values.collect() })
}

/// In an array that grew or shrank, a position no longer names the same element.
fn is_comparable((old, new): &(Fields<'_>, Fields<'_>)) -> bool {
    old.is_array == new.is_array && (!old.is_array || old.values.len() == new.values.len())
}

fn compare((old, new): (Fields<'_>, Fields<'_>), parent: &[String], fixes: &mut Vec<Fix>) {
    let json = |value| Json::parse(value).expect("it was just parsed");
    let mut added =
        Vec::from_iter(new.values.iter().filter(|(key, _)| !old.values.contains_key(*key)));
    // Each makes a fix, so the rest could only cost time.
    added.truncate(MOST_FIXES + 1);
    for (key, &before) in &old.values {
        if fixes.len() > MOST_FIXES {
            return;
        }
        let steps = [parent, std::slice::from_ref(key)].concat();
        let path = path::spell(&steps);
        let Some(&after) = new.values.get(key) else {
            fixes.push(match added.iter().position(|(_, value)| is_same(before, value)) {
                Some(moved) => Fix::Rename { path, to: added.remove(moved).0.clone() },
                None => Fix::Remove { path },
            });
            continue;
        };
        if is_same(before, after) {
            continue;
        }
        let inner = fields(before).zip(fields(after)).filter(is_comparable);
        let converts = |to: &&JsonType| converted(before, **to).as_deref() == Some(after);
        if let Some(both) = inner.filter(|_| steps.len() < MOST_DEPTH) {
            compare(both, &steps, fixes);
        } else if let Some(&to) = JsonType::VARIANTS.iter().find(converts) {
            fixes.push(Fix::Convert { path, to });
        } else {
            // Another message may hold a value there that is right.
            fixes.push(Fix::Set { path, value: json(after), only_if: Some(json(before)) });
        }
    }
    fixes.extend(added.into_iter().map(|(key, value)| {
        let path = path::spell(&[parent, std::slice::from_ref(key)].concat());
        Fix::Add { path, value: json(value) }
    }));
}

/// What lies between the common start and end, in whole words, with enough around it to be unique.
fn replacement(old: &str, new: &str) -> Fix {
    let same = |pair: &(u8, u8)| pair.0 == pair.1;
    let start = old.bytes().zip(new.bytes()).take_while(same).count();
    let ends = old.bytes().skip(start).rev().zip(new.bytes().skip(start).rev());
    let end = old.len() - ends.take_while(same).count();
    let around = |margin: usize| -> Range<usize> {
        let start = old.floor_char_boundary(start.saturating_sub(margin));
        let end = old.ceil_char_boundary(end + margin);
        let is_word = |c: char| c.is_ascii_alphanumeric();
        old[..start].trim_end_matches(is_word).len()
            ..old.len() - old[end..].trim_start_matches(is_word).len()
    };
    let is_unique = |place: &Range<usize>| {
        // Its one match may be an earlier one that overlaps it.
        let found = old.match_indices(&old[place.clone()]).map(|(at, _)| at);
        place.len() == old.len() || (!place.is_empty() && found.eq([place.start]))
    };
    let margins = std::iter::successors(Some(0), |margin| Some(margin * 2 + 1));
    let place = margins.map(around).find(is_unique).unwrap_or(0..old.len());
    let with = &new[place.start..new.len() - (old.len() - place.end)];
    Fix::Replace { text: old[place].into(), with: with.into() }
}
