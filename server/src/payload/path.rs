//! Paths into JSON, as searches, keys and repairs all spell them: `lines[0].sku`, `"ship to".city`.

use std::ops::Range;

use super::json::{Member, members};

const MAX_ARRAY_DEPTH: usize = 16;

/// Reads steps up to a colon, a bracket or a space, and returns them with the rest of the text.
pub fn take(mut text: &str) -> (Vec<String>, &str) {
    let ends_step = |c: char| c.is_whitespace() || ".[]:()\"".contains(c);
    let mut steps = Vec::new();
    loop {
        let mut quoted = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let (step, length) = match text.starts_with('"').then(|| quoted.next()).flatten() {
            Some(Ok(step)) => (step, quoted.byte_offset()),
            _ => {
                let step = text.split(ends_step).next().unwrap_or_default();
                (step.to_owned(), step.len())
            }
        };
        steps.push(step);
        text = &text[length..];
        text = text.strip_prefix(']').unwrap_or(text);
        match text.strip_prefix(['.', '[']) {
            Some(rest) => text = rest,
            None => return (steps, text),
        }
    }
}

/// The error is a sentence.
pub fn parse(text: &str) -> Result<Vec<String>, String> {
    match take(text.trim()) {
        (steps, "") if !steps.iter().any(|step| step.is_empty() || step == "$") => Ok(steps),
        _ => Err(format!(
            "{text:?} is not a path. Separate its keys with dots, and put an unusual one in double quotes."
        )),
    }
}

pub fn spell(steps: &[String]) -> String {
    let spell = |step: &String| match parse(step) {
        Ok(same) if same == [step.as_str()] => step.clone(),
        _ => serde_json::json!(step).to_string(),
    };
    Vec::from_iter(steps.iter().map(spell)).join(".")
}

/// The places of the values at the path, in order. A path passes through arrays: a number picks
/// one element, and a name looks in each.
pub fn find(body: &[u8], path: &[String]) -> Vec<Range<usize>> {
    let whole = std::iter::once(0..body.len()).collect();
    path.iter().fold(whole, |places: Vec<_>, step| {
        let holders = places.into_iter().flat_map(|place| holders(body, place, step));
        let value = |(_, members): (_, Vec<Member<'_>>)| {
            Some(members[position(&members, step)?].value.clone())
        };
        holders.filter_map(value).collect()
    })
}

/// The objects, or for a number also the arrays, in which the step is looked for.
pub fn holders<'a>(
    body: &'a [u8],
    place: Range<usize>,
    step: &str,
) -> Vec<(Range<usize>, Vec<Member<'a>>)> {
    let places = match step.parse::<usize>() {
        Ok(_) => vec![place],
        Err(_) => out_of_arrays(body, place),
    };
    places.into_iter().filter_map(|place| Some((place.clone(), members(body, place)?))).collect()
}

/// Of a repeated key, parsers take the last.
pub fn position(members: &[Member<'_>], step: &str) -> Option<usize> {
    match members.first()?.key {
        Some(_) => members.iter().rposition(|member| member.has_key(step)),
        None => step.parse().ok().filter(|index| *index < members.len()),
    }
}

/// The place itself, or if an array is there, the places of all that is in it.
pub fn out_of_arrays(body: &[u8], place: Range<usize>) -> Vec<Range<usize>> {
    let is_array = |place: &Range<usize>| body[place.clone()].trim_ascii_start().starts_with(b"[");
    let open = |place: Range<usize>| match is_array(&place) {
        true => members(body, place).into_iter().flatten().map(|item| item.value).collect(),
        false => vec![place],
    };
    let mut places = vec![place];
    for _ in 0..MAX_ARRAY_DEPTH {
        if !places.iter().any(is_array) {
            break;
        }
        places = places.into_iter().flat_map(open).collect();
    }
    places.retain(|place| !is_array(place));
    places
}
