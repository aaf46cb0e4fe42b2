//! The fixes that name a JSON value, each as places in the body and what is to stand there.

use std::ops::Range;

use nixie_api::{Json, JsonType, json::one_line};
use serde_json::json;

use super::Splice;
use crate::payload::{
    json::{Member, cuts, unquoted},
    path,
};

type Splices<'a> = Result<Vec<Splice<'a>>, String>;

/// An object or array in which the path's last step is looked for.
struct Holder<'a> {
    place: Range<usize>,
    members: Vec<Member<'a>>,
    key: String,
}

impl Holder<'_> {
    fn found(&self) -> Option<&Member<'_>> {
        Some(&self.members[path::position(&self.members, &self.key)?])
    }
}

fn holders<'a>(body: &'a str, path: &str) -> Result<Vec<Holder<'a>>, String> {
    nixie_api::json::check(body).map_err(|_| "Its body is not JSON.")?;
    let mut steps = path::parse(path)?;
    let key = steps.pop().unwrap_or_default();
    let parents = path::find(body.as_bytes(), &steps).into_iter();
    let holders = parents.flat_map(|parent| path::holders(body.as_bytes(), parent, &key));
    let holder = |(place, members): (_, Vec<Member<'a>>)| {
        // Parsers differ on which of the two counts.
        match members.iter().filter(|member| member.has_key(&key)).count() {
            0 | 1 => Ok(Holder { place, members, key: key.clone() }),
            _ => Err(format!("It has {path} twice.")),
        }
    };
    holders.map(holder).collect()
}

/// Whether two values differ only in white space and in how a string is escaped.
pub fn is_same(one: &str, other: &str) -> bool {
    match one.starts_with('"') && other.starts_with('"') {
        true => unquoted(one) == unquoted(other),
        false => one == other || one_line(one, "") == one_line(other, ""),
    }
}

pub fn set<'a>(
    body: &str,
    path: &str,
    value: &'a Json,
    replaces: impl Fn(&str) -> bool,
    adds: bool,
) -> Splices<'a> {
    let (holders, value) = (holders(body, path)?, value.as_str());
    let hint = if path.starts_with("body.") {
        " Unlike in a search, a path has no `body.` before it."
    } else {
        ""
    };
    let no_place = || Err(format!("It has no place for {path}.{hint}"));
    if holders.is_empty() && adds {
        return no_place();
    }
    let mut splices = Vec::new();
    for holder in &holders {
        match holder.found().map(|member| member.value.clone()) {
            Some(place) => {
                let old = &body[place.clone()];
                if !is_same(old, value) && replaces(old) {
                    splices.push((place, value.into()));
                }
            }
            None if !adds => {}
            None => match addition(body, holder) {
                // The value is borrowed, so that a long one in many places takes no memory yet.
                Some((at, key)) => splices.extend([(at..at, key.into()), (at..at, value.into())]),
                None => return no_place(),
            },
        }
    }
    Ok(splices)
}

/// Where a new last field goes, and all of it but its value, spaced as the field before it is.
fn addition(body: &str, Holder { place, members, key }: &Holder<'_>) -> Option<(usize, String)> {
    let key = json!(key);
    let Some(last) = members.last() else {
        let opening = body[place.clone()].find('{')?;
        return Some((place.start + opening + 1, format!("{key}:")));
    };
    let (_, last_key) = last.key.as_ref()?;
    let indent = &body[body[..last_key.start].trim_end().len()..last_key.start];
    let colon = &body[last_key.end..last.value.start];
    let indent = if indent.is_empty() && colon.ends_with(' ') { " " } else { indent };
    Some((last.value.end, format!(",{indent}{key}{colon}")))
}

pub fn remove<'a>(body: &str, path: &str) -> Splices<'a> {
    let places = |Holder { members, key, .. }| {
        let found = path::position(&members, &key);
        cuts(&members, |index| found == Some(index))
    };
    Ok(holders(body, path)?.into_iter().flat_map(places).map(|place| (place, "".into())).collect())
}

pub fn rename<'a>(body: &str, path: &str, to: &str) -> Splices<'a> {
    let mut splices = Vec::new();
    for Holder { members, key, .. } in holders(body, path)?.iter().filter(|one| one.key != to) {
        if let Some(member) = members.iter().find(|member| member.has_key(key)) {
            if members.iter().any(|other| other.has_key(to)) {
                return Err(format!("It has both {path} and {to}."));
            }
            let renamed =
                |(_, place): &(_, Range<usize>)| (place.clone(), json!(to).to_string().into());
            splices.extend(member.key.as_ref().map(renamed));
        }
    }
    Ok(splices)
}

pub fn convert<'a>(body: &str, path: &str, to: JsonType) -> Splices<'a> {
    let holders = holders(body, path)?;
    let places = holders.iter().filter_map(|holder| Some(holder.found()?.value.clone()));
    let convert = |place: Range<usize>| match converted(&body[place.clone()], to) {
        Some(value) => Ok((place, value.into())),
        None => Err(format!("The value of {path} cannot be read as a {to}.")),
    };
    places.map(convert).collect()
}

/// A null stays. Nothing is guessed: "1,5" is no number, and "007" would lose its zeros.
pub fn converted(value: &str, to: JsonType) -> Option<String> {
    let text = unquoted(value);
    match to {
        _ if value.starts_with(['{', '[']) => None,
        _ if value == "null" => Some(value.into()),
        JsonType::String if value.starts_with('"') => Some(value.into()),
        JsonType::String => Some(json!(value).to_string()),
        JsonType::Number => {
            let is_number = |text: &&str| {
                text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    && Json::parse(text).is_ok()
            };
            Some(text.trim()).filter(is_number).map(String::from)
        }
        JsonType::Boolean => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Some("true".into()),
            "false" | "0" => Some("false".into()),
            _ => None,
        },
    }
}
