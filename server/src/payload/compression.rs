use std::io::{Read, Write};

use flate2::{read, write};

use crate::message::Content;

/// A small body can expand without end.
const MOST_EXPANDED_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    Gzip,
    Zlib,
    Deflate,
}

impl Compression {
    /// By its first bytes where it has any, since labels are unreliable: Celery calls zlib "gzip",
    /// and "deflate" means zlib to some.
    pub fn of(Content { envelope, body }: &Content) -> Option<Self> {
        let labels = [&envelope.properties.content_encoding, &envelope.properties.content_type];
        match body[..] {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(Self::Zlib),
            _ => labels
                .into_iter()
                .flatten()
                .any(|label| label.contains("deflate"))
                .then_some(Self::Deflate),
        }
    }

    /// `Ok(None)` if the bytes are not in this format after all.
    pub fn expand(self, bytes: &[u8]) -> Result<Option<Vec<u8>>, String> {
        let reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(read::MultiGzDecoder::new(bytes)),
            Self::Zlib => Box::new(read::ZlibDecoder::new(bytes)),
            Self::Deflate => Box::new(read::DeflateDecoder::new(bytes)),
        };
        let mut expanded = Vec::new();
        match reader.take(MOST_EXPANDED_BYTES as u64 + 1).read_to_end(&mut expanded) {
            Ok(0..=MOST_EXPANDED_BYTES) => Ok(Some(expanded)),
            Ok(_) => {
                Err(format!("It is {self}, and expands to over {} MiB.", MOST_EXPANDED_BYTES >> 20))
            }
            // The first bytes of the others can be chance.
            Err(_) if self == Self::Gzip => Err("It is gzip, but damaged or cut short.".into()),
            Err(_) => Ok(None),
        }
    }

    pub fn compress(self, bytes: &[u8]) -> Vec<u8> {
        let (mut compressed, level) = (Vec::new(), flate2::Compression::default());
        let mut writer: Box<dyn Write> = match self {
            Self::Gzip => Box::new(write::GzEncoder::new(&mut compressed, level)),
            Self::Zlib => Box::new(write::ZlibEncoder::new(&mut compressed, level)),
            Self::Deflate => Box::new(write::DeflateEncoder::new(&mut compressed, level)),
        };
        writer.write_all(bytes).expect("writing to memory cannot fail");
        // Dropping it writes the end of the stream.
        drop(writer);
        compressed
    }
}
