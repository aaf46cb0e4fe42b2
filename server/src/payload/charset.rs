use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use nixie_api::Properties;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charset {
    encoding: &'static Encoding,
    has_mark: bool,
}

impl Charset {
    /// By its byte order mark, or else as it is declared. It is never guessed.
    pub fn of(properties: &Properties, bytes: &[u8]) -> Self {
        if let Some((encoding, _)) = Encoding::for_bom(bytes) {
            return Self { encoding, has_mark: true };
        }
        // Spring and Celery put it in content_encoding, Spring after the compression.
        let in_encoding =
            properties.content_encoding.iter().flat_map(|labels| labels.split([',', ':']));
        let mut labels =
            parameter(properties, "charset").into_iter().chain(in_encoding).chain(in_xml(bytes));
        let declared =
            labels.find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        Self { encoding: declared.unwrap_or(UTF_8), has_mark: false }
    }

    pub fn name(self) -> Option<&'static str> {
        (self.encoding != UTF_8).then(|| self.encoding.name())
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
        match self.encoding.encode(&text) {
            (bytes, _, false) => Ok(bytes.into()),
            _ => Err(text
                .chars()
                .find(|c| self.encoding.encode(&c.to_string()).2)
                .unwrap_or_default()),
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
