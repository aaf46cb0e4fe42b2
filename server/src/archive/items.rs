//! Splits a file into JSON objects, one at a time. They may stand one to a line, be laid out by `jq`, or be in a list.

use std::{fmt, io::Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Deserializer, value::RawValue};

use super::without_position;

/// Three bodies of 128 MiB fit, in base64.
const MAX_ITEM_MIB: usize = 512;
const LEAST_READ: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Position {
    line: usize,
    /// Inside a list, how many items have begun.
    in_list: Option<usize>,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)?;
        self.in_list.map_or(Ok(()), |number| write!(f, ", message {number} of the list"))
    }
}

/// Gives `take` the items in order, about a megabyte at a time.
pub fn for_each_few(
    file: impl Read,
    mut take: impl FnMut(&[(Position, &str)]) -> Result<(), String>,
) -> Result<(), String> {
    // PowerShell's `>` writes UTF-16.
    let mut file = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let (mut buffer, mut place) = (Vec::new(), Position { line: 1, in_list: None });
    loop {
        // Doubling keeps the time of a large item linear, though its start is parsed again.
        let wanted = buffer.len().max(LEAST_READ);
        let read = file.by_ref().take(wanted as u64).read_to_end(&mut buffer);
        let is_last = read.map_err(|error| format!("The file was cut short ({error})."))? < wanted;
        // serde takes a number that is cut after one of these for a mistake, not for an end.
        let unfinished =
            buffer.iter().rev().take_while(|byte| !is_last && b"+-.eE".contains(byte)).count();
        let mut items = Vec::new();
        let taken = take_whole(&buffer[..buffer.len() - unfinished], &mut place, &mut items);
        // A mistake in one of them comes before one behind them.
        take(&items)?;
        buffer.drain(..taken?);
        if is_last && buffer.is_empty() && place.in_list.is_none() {
            return Ok(());
        } else if is_last {
            return Err(format!("At line {}, the file is cut short.", place.line));
        } else if buffer.len() >= MAX_ITEM_MIB << 20 {
            return Err(format!(
                "At line {}, a message takes over {MAX_ITEM_MIB} MiB.",
                place.line
            ));
        }
    }
}

/// Returns how many bytes it got through. The rest is the start of an item.
fn take_whole<'a>(
    bytes: &'a [u8],
    place: &mut Position,
    items: &mut Vec<(Position, &'a str)>,
) -> Result<usize, String> {
    let mut rest = bytes;
    while let Some(first) = rest.first() {
        let mut length = 1;
        match (first, place.in_list) {
            (b'[', None) => place.in_list = Some(0),
            (b']', Some(_)) => place.in_list = None,
            (b',', Some(_)) | (b' ' | b'\t' | b'\r' | b'\n', _) => {}
            (b'{', _) => {
                let item = Position { in_list: place.in_list.map(|count| count + 1), ..*place };
                match Deserializer::from_slice(rest).into_iter::<&RawValue>().next() {
                    Some(Ok(text)) => {
                        items.push((item, text.get()));
                        (*place, length) = (item, text.get().len());
                    }
                    Some(Err(error)) if !error.is_eof() => {
                        let problem = without_position(&error);
                        return Err(format!(
                            "At {item}, the message is not JSON in UTF-8: {problem}."
                        ));
                    }
                    _ => break,
                }
            }
            (0x1f, _) if rest.starts_with(b"\x1f\x8b") => {
                return Err("The file is compressed. Unpack it with gunzip first.".into());
            }
            _ => {
                return Err(format!(
                    "At line {}, there is something other than a JSON object.",
                    place.line
                ));
            }
        }
        place.line += memchr::memchr_iter(b'\n', &rest[..length]).count();
        rest = &rest[length..];
    }
    Ok(bytes.len() - rest.len())
}
