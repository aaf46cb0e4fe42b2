//! Decodes a body for a person to read, search and edit. A body that nobody edited is replayed as it
//! came, and never passes through here.

mod charset;
mod compression;
mod decode;
pub mod diff;
pub mod json;
mod layout;
pub mod path;
mod structured;
#[cfg(test)]
mod tests;
pub mod xml;

pub use decode::{Decoded, Decoder, Shown};
pub use layout::{SHOWN_BYTES, in_hex, view};
