//! One change for many messages. Every byte outside it stays as it was.

mod json;
mod suggest;
#[cfg(test)]
mod tests;

use std::ops::Range;

use nixie_api::{Edit, Fix};

pub use suggest::suggest;

use crate::{
    message::{Content, edit, value::parse_table},
    payload::{Decoder, path},
};

const MOST_FIXES: usize = 100;
/// A short text that is replaced by a long one could otherwise grow a body without end.
const MOST_GROWTH_BYTES: usize = 64 << 10;

/// What is wrong with the fixes, whatever the message. Errors here and below are sentences.
pub fn check(fixes: &[Fix]) -> Result<(), String> {
    if !(1..=MOST_FIXES).contains(&fixes.len()) {
        return Err(format!("A repair takes 1 to {MOST_FIXES} `fixes`."));
    }
    fixes.iter().try_for_each(|fix| match fix {
        Fix::Rename { to, .. } if to.is_empty() => Err("A field's new name is missing.".into()),
        Fix::Set { path, .. }
        | Fix::Add { path, .. }
        | Fix::Remove { path }
        | Fix::Rename { path, .. }
        | Fix::Convert { path, .. } => path::parse(path).map(drop),
        Fix::Replace { text, .. } if text.is_empty() => {
            Err("The text to replace is missing.".into())
        }
        Fix::SetHeader(header) => parse_table(std::slice::from_ref(header))
            .map(drop)
            .map_err(|problem| format!("Bad header: {problem}.")),
        Fix::Replace { .. } | Fix::ChangeHeader { .. } | Fix::RemoveHeader { .. } => Ok(()),
    })
}

/// The error holds nothing of the message, so that a plan can count equal ones together.
pub fn apply(
    fixes: &[Fix],
    content: &Content,
    decoder: &Decoder,
    is_fixed_header: impl Fn(&str) -> bool,
) -> Result<Content, String> {
    let mut repaired = content.clone();
    let changes_body = |fix: &Fix| {
        !matches!(fix, Fix::SetHeader(_) | Fix::ChangeHeader { .. } | Fix::RemoveHeader { .. })
    };
    for fix in fixes {
        let edit = match fix {
            Fix::SetHeader(header) => Edit { set_headers: vec![header.clone()], ..Edit::default() },
            Fix::ChangeHeader { name, from, to } => {
                let old = repaired.envelope.headers.get(name).map(|value| value.to_header(name));
                let Some(mut header) = old.filter(|old| old.value.value == *from) else { continue };
                header.value.value.clone_from(to);
                Edit { set_headers: vec![header], ..Edit::default() }
            }
            Fix::RemoveHeader { name } if repaired.envelope.headers.get(name).is_some() => {
                Edit { remove_headers: vec![name.clone()], ..Edit::default() }
            }
            _ => continue,
        };
        edit::apply_to_headers(&mut repaired, &edit, &is_fixed_header)?;
    }
    if fixes.iter().any(changes_body) {
        let decoded = decoder.decode(content);
        let old = decoded.text.as_deref().ok_or("Its body is not text.")?;
        let most_bytes = 2 * old.len() + MOST_GROWTH_BYTES;
        let fix = |text: String, fix| splice(&text, splices(fix, &text)?, most_bytes);
        let new = fixes.iter().filter(|fix| changes_body(fix)).try_fold(old.to_owned(), fix)?;
        let is_json = |text| nixie_api::json::check(text).is_ok();
        if new != old {
            if !is_json(&new) && is_json(old) {
                return Err("Its body would no longer be JSON.".into());
            }
            repaired.body = decoded.encode(&new)?;
        }
    }
    Ok(repaired)
}

/// A place in a text, and what is to stand there.
type Splice<'a> = (Range<usize>, std::borrow::Cow<'a, str>);

/// In order, and apart.
fn splices<'a>(fix: &'a Fix, body: &str) -> Result<Vec<Splice<'a>>, String> {
    match fix {
        Fix::Replace { text, with } => {
            Ok(body.match_indices(text).map(|(at, _)| (at..at + text.len(), with.into())).collect())
        }
        Fix::Set { path, value, only_if } => {
            let replaces =
                |old: &str| only_if.as_ref().is_none_or(|one| json::is_same(old, one.as_str()));
            json::set(body, path, value, replaces, only_if.is_none())
        }
        Fix::Add { path, value } => json::set(body, path, value, |_| false, true),
        Fix::Remove { path } => json::remove(body, path),
        Fix::Rename { path, to } => json::rename(body, path, to),
        Fix::Convert { path, to } => json::convert(body, path, *to),
        Fix::SetHeader(_) | Fix::ChangeHeader { .. } | Fix::RemoveHeader { .. } => Ok(Vec::new()),
    }
}

fn splice(text: &str, splices: Vec<Splice<'_>>, most_bytes: usize) -> Result<String, String> {
    let (mut spliced, mut kept_from) = (String::with_capacity(text.len()), 0);
    for (place, new) in splices {
        spliced.extend([&text[kept_from..place.start], &new]);
        kept_from = place.end;
        if spliced.len() + text.len() - kept_from > most_bytes {
            return Err("Its body would grow by more than its own size and 64 KiB.".into());
        }
    }
    Ok(spliced + &text[kept_from..])
}
