//! AMQP's short strings, such as ids, routing keys and the names of headers. They are bytes, and nearly always text.
//!
//! A byte that is not part of any UTF-8 is kept as the private character U+10FF00 plus that byte.

use std::borrow::Cow;

/// A character from here on that really arrives is kept as its bytes too, so that no two strings share a text.
const FIRST_RESERVED: char = '\u{10ff00}';
const FIRST_BYTE: char = '\u{10ff80}';
pub const MOST_BYTES: usize = 255;

pub fn is_reserved(letter: char) -> bool {
    letter >= FIRST_RESERVED
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(plain) = str::from_utf8(bytes)
        && (plain.is_ascii() || !plain.contains(is_reserved))
    {
        return plain.into();
    }
    let stand_in = |byte: &u8| char::from_u32(u32::from(FIRST_RESERVED) + u32::from(*byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match is_reserved(letter) {
                true => text.extend(letter.to_string().as_bytes().iter().filter_map(stand_in)),
                false => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text.into()
}

pub fn bytes(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::new();
    for letter in text.chars() {
        match letter {
            FIRST_BYTE.. => bytes.push(u32::from(letter) as u8),
            _ => bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::TestRunner};

    #[test]
    fn any_bytes_come_back_and_text_stays_text() {
        let piece = prop_oneof![
            vec(any::<u8>(), 0..5),
            "[a订\\x{10ff00}-\\x{10ffff}]".prop_map(String::into_bytes)
        ];
        let round_trip = |pieces: Vec<Vec<u8>>| {
            prop_assert_eq!(
                super::bytes(&super::text(&pieces.concat())).into_owned(),
                pieces.concat()
            );
            Ok(())
        };
        TestRunner::deterministic().run(&vec(piece, 0..8), round_trip).unwrap();
        assert_eq!(super::text("订单\0".as_bytes()), "订单\0");
    }
}
