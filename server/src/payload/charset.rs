use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use nixie_api::Properties;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charset {
    encoding: &'static Encoding,
    has_mark: bool,
    /// Set where the declared charset is only part of the encoding that reads it: its name, and
    /// the lowest byte that it has beyond ASCII.
    subset: Option<(&'static str, u16)>,
}

impl Charset {
    /// By its byte order mark, or else as it is declared. It is never guessed.
    pub fn of(properties: &Properties, bytes: &[u8]) -> Self {
        if let Some((encoding, _)) = Encoding::for_bom(bytes) {
            return Self { encoding, has_mark: true, subset: None };
        }
        // Spring and Celery put it in content_encoding, Spring after the compression.
        let in_encoding =
            properties.content_encoding.iter().flat_map(|labels| labels.split([',', ':']));
        let mut labels =
            parameter(properties, "charset").into_iter().chain(in_encoding).chain(in_xml(bytes));
        let declared = labels.find_map(|label| {
            let encoding = Encoding::for_label_no_replacement(label.as_bytes())?;
            Some((label.trim().to_ascii_lowercase(), encoding))
        });
        let (label, encoding) = declared.unwrap_or((String::new(), UTF_8));
        let subset = match label.as_str() {
            "ascii" | "us-ascii" => Some(("US-ASCII", 0x100)),
            "latin1" | "iso-8859-1" | "iso8859-1" | "iso_8859-1" => Some(("ISO-8859-1", 0xa0)),
            "gb2312" => Some(("GB2312", 0xa1)),
            _ => None,
        };
        // Without a mark, Java means big-endian and .NET little. Text starts with ASCII.
        let encoding =
            if label == "utf-16" && bytes.starts_with(&[0]) { UTF_16BE } else { encoding };
        Self { encoding, has_mark: false, subset }
    }

    pub fn name(self) -> Option<&'static str> {
        let name = self.subset.map_or(self.encoding.name(), |(name, _)| name);
        (self.encoding != UTF_8).then_some(name)
    }

    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let mark =
            Encoding::for_bom(bytes).filter(|_| self.has_mark).map_or(0, |(_, length)| length);
        self.encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])
    }

    /// The error is the first character that the charset lacks.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let text = format!("{}{text}", if self.has_mark { "\u{feff}" } else { "" });
        // encoding_rs reads UTF-16, but would write UTF-8 in its place.
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let lacks = |character: &char| {
            let mut spelled = [0; 4];
            let (bytes, _, is_unknown) = self.encoding.encode(character.encode_utf8(&mut spelled));
            let lowest = self.subset.map_or(0, |(_, lowest)| lowest);
            is_unknown || bytes.iter().any(|byte| u16::from(*byte) < lowest)
        };
        match text.chars().filter(|character| !character.is_ascii()).find(lacks) {
            Some(character) => Err(character),
            None => Ok(self.encoding.encode(&text).0.into()),
        }
    }
}

/// A parameter of the content type, as in `text/plain; charset=GBK`.
pub fn parameter<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    let mut parameters =
        properties.content_type.as_deref()?.split(';').filter_map(|part| part.split_once('='));
    let (_, value) = parameters.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches('"'))
}

/// What `<?xml encoding="GBK"?>` declares. Found as ASCII, the text cannot be the UTF-16 that .NET claims.
fn in_xml(bytes: &[u8]) -> Option<&str> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|byte| *byte == b'?').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding=")?;
    rest.split(['"', '\'']).nth(1).filter(|label| !label.to_ascii_lowercase().starts_with("utf-16"))
}
