//! Finds and changes values in a JSON body by their place in its bytes, so that no other changes.

use std::{borrow::Cow, fmt, ops::Range};

use serde::{
    Deserializer,
    de::{DeserializeOwned, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// A field of an object, or an element of an array.
pub struct Member<'a> {
    /// Decoded, with its place. An element has none.
    pub key: Option<(Cow<'a, str>, Range<usize>)>,
    pub value: Range<usize>,
}

impl Member<'_> {
    pub fn has_key(&self, wanted: &str) -> bool {
        self.key.as_ref().is_some_and(|(key, _)| key == wanted)
    }

    pub fn start(&self) -> usize {
        self.key.as_ref().map_or(self.value.start, |(_, place)| place.start)
    }
}

/// Those of the object or array at that place in the body. `None` for anything else.
pub fn members(body: &[u8], place: Range<usize>) -> Option<Vec<Member<'_>>> {
    let mut reader = serde_json::Deserializer::from_slice(&body[place]);
    let members = reader.deserialize_any(Members(body)).ok()?;
    reader.end().ok().map(|()| members)
}

struct Members<'a>(&'a [u8]);

impl Members<'_> {
    /// A raw value borrows from the body, so its address tells its place.
    fn place(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.0.as_ptr().addr();
        start..start + value.get().len()
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<Member<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = fields.next_entry::<&RawValue, &RawValue>()? {
            let key = Some((unquoted(key.get()), self.place(key)));
            members.push(Member { key, value: self.place(value) });
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(item) = items.next_element()? {
            members.push(Member { key: None, value: self.place(item) });
        }
        Ok(members)
    }
}

/// The text of a string, or any other value as it is spelled.
pub fn unquoted(value: &str) -> Cow<'_, str> {
    match value.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => text.into(),
        Some(text) => serde_json::from_str(value).map_or(text.into(), Cow::Owned),
        None => value.into(),
    }
}

/// Where the value at the path of keys lies in the body. Of a repeated key, parsers take the last.
pub fn span(body: &[u8], path: &[&str]) -> Option<Range<usize>> {
    path.iter().try_fold(0..body.len(), |place, key| {
        Some(members(body, place)?.into_iter().rfind(|member| member.has_key(key))?.value)
    })
}

pub fn get<T: DeserializeOwned>(body: &[u8], path: &[&str]) -> Option<T> {
    serde_json::from_slice(&body[span(body, path)?]).ok()
}

pub fn text(body: &[u8], path: &[&str]) -> Option<String> {
    get(body, path)
}

/// What to cut, in order, to remove those of a container's members and as many commas.
pub fn cuts(members: &[Member<'_>], is_removed: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let first_kept = (0..members.len()).find(|index| !is_removed(*index));
    let cut = |index: usize| match (first_kept, members.get(index + 1)) {
        (Some(kept), _) if kept < index => members[index - 1].value.end..members[index].value.end,
        (_, Some(next)) => members[index].start()..next.start(),
        (_, None) => members[index].start()..members[index].value.end,
    };
    (0..members.len()).filter(|index| is_removed(*index)).map(cut).collect()
}
