//! Lays a body out for a person to read. The bytes that are replayed never pass through here.

pub mod diff;
pub mod json;

use std::fmt::Write;

use nixie_api::{Body, BodyFormat, json::pretty};

use crate::message::digest::sha256;

/// A page shows this much of a body. The rest can be downloaded.
const SHOWN_BYTES: usize = 256 << 10;
const BYTES_PER_HEX_LINE: usize = 16;
/// A hex dump is at most this many times the size of its bytes.
const HEX_GROWTH: usize = 5;

pub fn view(body: &[u8]) -> Body {
    let LaidOut { format, text, truncated } = lay_out(body, SHOWN_BYTES);
    Body { format, text, truncated, size: body.len(), sha256: hex::encode(sha256(body)) }
}

struct LaidOut {
    format: BodyFormat,
    text: String,
    truncated: bool,
}

impl LaidOut {
    fn cut(format: BodyFormat, text: &str, most_bytes: usize) -> Self {
        let kept = &text[..text.floor_char_boundary(most_bytes)];
        Self { format, text: kept.to_owned(), truncated: kept.len() < text.len() }
    }
}

fn lay_out(body: &[u8], most_bytes: usize) -> LaidOut {
    let Some(text) = as_text(body) else {
        let kept = &body[..body.len().min(most_bytes / HEX_GROWTH)];
        return LaidOut {
            format: BodyFormat::Binary,
            text: hex_dump(kept),
            truncated: kept.len() < body.len(),
        };
    };
    match pretty(text, most_bytes) {
        Some(pretty) => LaidOut::cut(BodyFormat::Json, &pretty, most_bytes),
        None => LaidOut::cut(BodyFormat::Text, text, most_bytes),
    }
}

/// Many binary formats are valid UTF-8 by accident; their control bytes give them away.
fn as_text(body: &[u8]) -> Option<&str> {
    let is_binary = |byte: &u8| *byte < b' ' && !b"\t\n\r\x0c\x1b".contains(byte);
    str::from_utf8(body).ok().filter(|_| !body.iter().any(is_binary))
}

fn hex_dump(bytes: &[u8]) -> String {
    let mut dump = String::new();
    for (line, chunk) in bytes.chunks(BYTES_PER_HEX_LINE).enumerate() {
        let hex: Vec<_> = chunk.chunks(2).map(hex::encode).collect();
        let printable = |&byte: &u8| if byte.is_ascii_graphic() { byte as char } else { '.' };
        let text: String = chunk.iter().map(printable).collect();
        let _ = writeln!(dump, "{:08x}  {:39}  {text}", line * BYTES_PER_HEX_LINE, hex.join(" "));
    }
    dump
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_recognised_by_its_bytes() {
        assert_eq!(view(b"{\"a\":1}").format, BodyFormat::Json);
        assert_eq!(view(b"{\"a\":").format, BodyFormat::Text);
        let binary = view(b"\x08\x01hi");
        assert_eq!(binary.format, BodyFormat::Binary);
        assert_eq!(binary.text, format!("00000000  {:39}  ..hi\n", "0801 6869"));
    }

    #[test]
    fn a_long_body_is_cut_between_characters() {
        for body in ["字".repeat(SHOWN_BYTES).into_bytes(), vec![0; SHOWN_BYTES]] {
            let view = view(&body);
            assert!(view.truncated && view.text.len() <= SHOWN_BYTES);
            assert_eq!(view.size, body.len());
        }
    }
}
