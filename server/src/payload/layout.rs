//! Lays decoded text out on a page.

use std::fmt::Write;

use nixie_api::{Body, BodyFormat, json::pretty};
use quick_xml::events::Event;

use super::{Decoded, Shown};
use crate::message::digest::sha256;

/// A page shows this much of a body. The rest can be downloaded.
pub const SHOWN_BYTES: usize = 256 << 10;
const BYTES_PER_HEX_LINE: usize = 16;
/// A hex dump is at most this many times the size of its bytes.
const HEX_GROWTH: usize = 5;

pub fn view(Shown { content, decoded, has_masked_body, .. }: &Shown<'_>) -> Body {
    let LaidOut { format, text, truncated } = lay_out(decoded, SHOWN_BYTES);
    Body {
        format,
        text,
        truncated,
        encodings: decoded.encodings(),
        editable: !has_masked_body && decoded.is_editable(),
        problem: decoded.problem.clone(),
        size: content.body.len(),
        decoded_size: decoded.bytes.len(),
        sha256: (!has_masked_body).then(|| hex::encode(sha256(&content.body))),
    }
}

pub struct LaidOut {
    format: BodyFormat,
    pub text: String,
    pub truncated: bool,
}

impl LaidOut {
    pub fn cut(format: BodyFormat, text: &str, most_bytes: usize) -> Self {
        let kept = &text[..text.floor_char_boundary(most_bytes)];
        Self { format, text: kept.to_owned(), truncated: kept.len() < text.len() }
    }
}

pub fn lay_out(Decoded { bytes, text, structure, .. }: &Decoded<'_>, most_bytes: usize) -> LaidOut {
    let Some(text) = text else { return in_hex(bytes, most_bytes) };
    let json = pretty(text, most_bytes).map(|json| (BodyFormat::Json, json));
    match json.or_else(|| Some((BodyFormat::Xml, indented_xml(text, most_bytes)?))) {
        Some((format, indented)) => {
            LaidOut::cut(structure.unwrap_or(format), &indented, most_bytes)
        }
        None => LaidOut::cut(structure.unwrap_or(BodyFormat::Text), text, most_bytes),
    }
}

/// Only moves white space between tags. No entity is expanded, and nothing is fetched.
fn indented_xml(text: &str, most_bytes: usize) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(
        Some(text.trim()).filter(|text| text.starts_with('<') && text.ends_with('>'))?,
    );
    let mut writer = quick_xml::Writer::new_with_indent(Vec::new(), ' ', 2);
    while writer.get_ref().len() <= most_bytes {
        match reader.read_event().ok()? {
            Event::Eof => break,
            Event::Text(blank) if blank.contains('\n') && blank.trim().is_empty() => {}
            event => writer.write_event(event).ok()?,
        }
    }
    String::from_utf8(writer.into_inner()).ok()
}

pub fn in_hex(bytes: &[u8], most_bytes: usize) -> LaidOut {
    let kept = &bytes[..bytes.len().min(most_bytes / HEX_GROWTH)];
    let mut dump = String::new();
    for (line, chunk) in kept.chunks(BYTES_PER_HEX_LINE).enumerate() {
        let hex: Vec<_> = chunk.chunks(2).map(hex::encode).collect();
        let printable = |&byte: &u8| if byte.is_ascii_graphic() { byte as char } else { '.' };
        let text: String = chunk.iter().map(printable).collect();
        let _ = writeln!(dump, "{:08x}  {:39}  {text}", line * BYTES_PER_HEX_LINE, hex.join(" "));
    }
    LaidOut { format: BodyFormat::Binary, text: dump, truncated: kept.len() < bytes.len() }
}
