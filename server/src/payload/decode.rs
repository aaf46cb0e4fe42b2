//! From bytes to text, and for an edit, back the same way.

use std::{borrow::Cow, path::PathBuf};

use nixie_api::BodyFormat;
use prost_reflect::DescriptorPool;

use super::{charset::Charset, compression::Compression, structured::Structured};
use crate::message::{
    Content, Envelope,
    digest::{Digest, digest},
};

/// Raise it when the same bytes come to give other text. The word index is then made again.
const VERSION: &[u8] = b"3";

#[derive(Clone, Default)]
pub struct Decoder {
    schemas: DescriptorPool,
}

pub struct Decoded<'a> {
    /// After decompression.
    pub bytes: Cow<'a, [u8]>,
    /// `None` if it can only be shown as hex.
    pub text: Option<Cow<'a, str>>,
    /// Set where the text only stands for a binary format.
    pub structure: Option<BodyFormat>,
    /// Why there is no text, where that is not obvious.
    pub problem: Option<String>,
    compression: Option<Compression>,
    charset: Option<Charset>,
}

/// A message as a person gets to see it, which is what a mask changes.
pub struct Shown<'a> {
    /// Never masked.
    pub content: &'a Content,
    pub envelope: Cow<'a, Envelope>,
    pub decoded: Decoded<'a>,
    pub has_masked_body: bool,
}

impl Shown<'_> {
    /// Of the body. If any of it is masked, they are those of its text.
    pub fn bytes(&self) -> &[u8] {
        if self.has_masked_body { &self.decoded.bytes } else { &self.content.body }
    }

    pub fn is_masked(&self) -> bool {
        self.has_masked_body || matches!(self.envelope, Cow::Owned(_))
    }
}

impl Decoder {
    /// Compiles `.proto` files. Each finds its imports from its own folder.
    pub fn with_schemas(files: &[PathBuf]) -> Result<Self, protox::Error> {
        let folders = files.iter().filter_map(|file| file.parent());
        let mut compiler = protox::Compiler::new(folders)?;
        Ok(Self { schemas: compiler.include_imports(true).open_files(files)?.descriptor_pool() })
    }

    /// Differs between decoders that could give different text.
    pub fn identity(&self) -> Digest {
        digest(&[VERSION, &self.schemas.encode_to_vec()])
    }

    pub fn show<'a>(&self, content: &'a Content) -> Shown<'a> {
        let envelope = Cow::Borrowed(&content.envelope);
        Shown { content, envelope, decoded: self.decode(content), has_masked_body: false }
    }

    pub fn decode<'a>(&self, content: &'a Content) -> Decoded<'a> {
        let mut decoded = Decoded {
            bytes: content.body.as_slice().into(),
            text: None,
            structure: None,
            problem: None,
            compression: None,
            charset: None,
        };
        decoded.problem = self.fill(&mut decoded, content).err();
        decoded
    }

    fn fill(&self, decoded: &mut Decoded<'_>, content: &Content) -> Result<(), String> {
        if let Some(compression) = Compression::of(content)
            && let Some(expanded) = compression.expand(&content.body)?
        {
            (decoded.bytes, decoded.compression) = (expanded.into(), Some(compression));
        }
        let properties = &content.envelope.properties;
        if let Some(structured) = Structured::of(properties, &self.schemas) {
            let (format, json) = structured.to_json(&decoded.bytes)?;
            (decoded.structure, decoded.text) = (Some(format), Some(json.into()));
            return Ok(());
        }
        let charset = Charset::of(properties, &decoded.bytes);
        let text = match decoded.bytes {
            Cow::Borrowed(bytes) => charset.decode(bytes),
            Cow::Owned(ref bytes) => charset.decode(bytes).map(|text| text.into_owned().into()),
        };
        // Many binary formats are valid text by accident; their control characters give them away.
        // Spelled so that it is vectorised, which neither `any` nor `matches!` is.
        let is_control = |byte: u8| {
            let spaces = (byte == b'\t') as u8
                ^ (byte == b'\n') as u8
                ^ (byte == 0x0c) as u8
                ^ (byte == b'\r') as u8;
            (byte < b' ') as u8 ^ spaces ^ (byte == 0x1b) as u8
        };
        let has_control =
            |text: &str| text.as_bytes().iter().fold(0, |has, byte| has | is_control(*byte)) != 0;
        decoded.text = text.filter(|text| !has_control(text));
        decoded.charset = decoded.text.as_ref().map(|_| charset);
        let claims_text = |kind: &String| ["text/", "json", "xml"].iter().any(|s| kind.contains(s));
        if decoded.text.is_none() && properties.content_type.as_ref().is_some_and(claims_text) {
            let charset = charset.name().unwrap_or("UTF-8");
            return Err(format!("Its content type says text, but it is not text in {charset}."));
        }
        Ok(())
    }
}

impl<'a> Decoded<'a> {
    /// Of a binary body, whatever text lies in it.
    pub fn into_lossy_text(self) -> Cow<'a, str> {
        self.text.unwrap_or_else(|| String::from_utf8_lossy(&self.bytes).into_owned().into())
    }

    /// Whether it is compressed, and could not be expanded.
    pub fn is_still_compressed(&self, content: &Content) -> bool {
        self.problem.is_some() && self.compression.is_none() && Compression::of(content).is_some()
    }

    /// What was undone to get the text, outermost first.
    pub fn encodings(&self) -> Vec<String> {
        let charset = self.charset.and_then(Charset::name).map(String::from);
        self.compression
            .map(|compression| compression.to_string())
            .into_iter()
            .chain(charset)
            .collect()
    }

    /// Whether its text gives the same bytes back, so that an edit changes only what it means to.
    pub fn is_editable(&self) -> bool {
        let encoded =
            self.charset.zip(self.text.as_ref()).map(|(charset, text)| charset.encode(text));
        encoded.is_some_and(|bytes| bytes.is_ok_and(|bytes| bytes == *self.bytes))
    }

    /// Encodes edited text as this body was encoded. The error is a sentence.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let charset = self.charset.filter(|_| self.is_editable());
        let charset = charset.ok_or("This body cannot be edited as text without harm. Download it, and upload the new bytes.")?;
        let bytes = charset.encode(text).map_err(|character| {
            format!(
                "The body is in {}, which has no {character:?}.",
                charset.name().unwrap_or_default()
            )
        })?;
        Ok(self.compression.map(|compression| compression.compress(&bytes)).unwrap_or(bytes))
    }
}
