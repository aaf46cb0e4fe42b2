use std::error::Error;

use nixie_api::Mistake;
use quick_xml::{Reader, events::Event};

pub fn looks_like_it(text: &str) -> bool {
    text.trim_start().starts_with('<')
}

/// The first place where it is not well-formed. No entity is expanded, and nothing is fetched.
pub fn mistake(text: &str) -> Option<Mistake> {
    let (mut reader, mut open) = (Reader::from_str(text), Vec::new());
    let (detail, at) = loop {
        let at = reader.buffer_position();
        match reader.read_event() {
            Err(error) => {
                break (error.source().unwrap_or(&error).to_string(), reader.error_position());
            }
            Ok(Event::Eof) => break ("this element is never closed".into(), open.pop()?),
            Ok(Event::End(_)) => drop(open.pop()),
            Ok(ref event @ (Event::Start(ref tag) | Event::Empty(ref tag))) => {
                if let Some(error) = tag.attributes().find_map(Result::err) {
                    break (format!("in this tag, {error}"), at);
                }
                open.extend(matches!(event, Event::Start(_)).then_some(at));
            }
            Ok(_) => {}
        }
    };
    Some(Mistake {
        detail,
        position: text[..text.floor_char_boundary(at as usize)].chars().count(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mistake_is_placed_by_characters() {
        let place = |text| super::mistake(text).map(|mistake| mistake.position);
        assert_eq!(place("<?xml version='1.0'?><a b='订'><c/>&amp;<![CDATA[<]]></a>"), None);
        assert_eq!(
            ["<a>订</b>", "<a>订<b></b>", "<a>订<b c=d/></a>", "<a>订 & b</a>"].map(place),
            [4, 0, 4, 5].map(Some)
        );
    }
}
