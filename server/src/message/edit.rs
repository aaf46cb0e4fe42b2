//! Applies an edit to a message's headers.

use nixie_api::Edit;

use super::{Content, value::parse_table};

/// Headers that the edit does not name never pass through text, so they cannot change.
pub fn apply_to_headers(
    content: &mut Content,
    edit: &Edit,
    is_fixed_header: impl Fn(&str) -> bool,
) -> Result<(), String> {
    let set =
        parse_table(&edit.set_headers).map_err(|problem| format!("Bad header: {problem}."))?;
    let named = || set.0.iter().map(|(name, _)| name).chain(&edit.remove_headers);
    if let Some(name) = named().find(|name| is_fixed_header(name)) {
        return Err(format!("The header {name:?} cannot be edited: the replay decides it."));
    }
    if set.get("").is_some() {
        return Err("A header needs a name.".into());
    }
    let headers = &mut content.envelope.headers;
    if let Some(name) = edit.remove_headers.iter().find(|name| headers.get(name).is_none()) {
        return Err(format!("The message has no header {name:?} to remove."));
    }

    headers.0.retain(|(name, _)| !edit.remove_headers.contains(name));
    for (name, value) in set.0 {
        headers.set(&name, value);
    }
    Ok(())
}
