//! Puts [aliases](super::aliases) into the frames that lapin reads, and takes them out of those that it writes.

use std::borrow::Cow;

use super::aliases::{Aliases, NESTED};
use crate::message::short;

/// Well under lapin's limit, and under that of the JSON which the API and exports spell headers in.
const MOST_DEPTH: usize = 32;
const METHOD: u8 = 1;
const HEADER: u8 = 2;
const BODY: u8 = 3;
const HEARTBEAT: u8 = 8;
/// The type, the channel and the length.
const FRAME_START: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

#[derive(Clone, Copy)]
enum Field {
    Fixed(usize),
    /// A short string that is no part of the message.
    Label,
    Short,
    Table,
}
use Field::*;

const PUBLISH: &[Field] = &[Fixed(6), Short, Short];
const RETURN: &[Field] = &[Fixed(6), Label, Short, Short];
const DELIVER: &[Field] = &[Fixed(4), Label, Fixed(9), Short, Short];
/// In the order of their flags, from the highest bit down.
const PROPERTIES: [Field; 14] = [
    Short,
    Short,
    Table,
    Fixed(1),
    Fixed(1),
    Short,
    Short,
    Short,
    Short,
    Fixed(8),
    Short,
    Short,
    Short,
    Short,
];

/// Moves the whole frames at the start of `bytes` to `out`, and returns how many bytes that was.
pub fn rewrite(bytes: &[u8], out: &mut Vec<u8>, aliases: &Aliases, direction: Direction) -> usize {
    let mut rest = bytes;
    while let Some(kind) = rest.first() {
        // The greeting, or an answer that is not AMQP.
        if !matches!(*kind, METHOD | HEADER | BODY | HEARTBEAT) {
            out.extend(rest);
            return bytes.len();
        }
        let length = rest
            .get(3..)
            .and_then(<[u8]>::first_chunk)
            .map(|length| u32::from_be_bytes(*length) as usize);
        let Some(frame) = length.and_then(|length| rest.split_off(..FRAME_START + length + 1))
        else {
            break;
        };
        let start = out.len();
        if (Rewriter { rest: frame, out, aliases, direction }).frame(*kind).is_none() {
            // It holds no message, or lapin will say what is wrong with it.
            out.truncate(start);
            out.extend(frame);
        }
    }
    bytes.len() - rest.len()
}

struct Rewriter<'a> {
    rest: &'a [u8],
    out: &'a mut Vec<u8>,
    aliases: &'a Aliases,
    direction: Direction,
}

impl<'a> Rewriter<'a> {
    fn frame(&mut self, kind: u8) -> Option<()> {
        let fields = match (kind, self.rest.get(FRAME_START..)?) {
            (METHOD, [0, 60, 0, 40, ..]) => PUBLISH,
            (METHOD, [0, 60, 0, 50, ..]) => RETURN,
            (METHOD, [0, 60, 0, 60, ..]) => DELIVER,
            (HEADER, _) => &[],
            _ => return None,
        };
        self.copy(3)?;
        self.sized(|frame| {
            if kind == HEADER {
                let flags = u16::from_be_bytes(*frame.copy(14)?.last_chunk()?);
                let mut present =
                    (0..).zip(PROPERTIES).filter(|(bit, _)| flags & (0x8000 >> bit) != 0);
                present.try_for_each(|(_, field)| frame.field(field))?;
            }
            fields.iter().try_for_each(|field| frame.field(*field))?;
            frame.copy(frame.rest.len()).map(drop)
        })?;
        self.copy(1).map(drop)
    }

    fn copy(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count).inspect(|bytes| self.out.extend(*bytes))
    }

    fn take_sized(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(*self.rest.split_off(..4)?.first_chunk()?);
        self.rest.split_off(..length as usize)
    }

    fn put_sized(&mut self, bytes: &[u8]) {
        self.out.extend((bytes.len() as u32).to_be_bytes());
        self.out.extend(bytes);
    }

    /// Rewrites each of the parts that a length precedes, and then that length.
    fn sized(&mut self, mut part: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let inside = self.take_sized()?;
        let (after, start) = (std::mem::replace(&mut self.rest, inside), self.out.len());
        self.out.extend([0; 4]);
        while !self.rest.is_empty() {
            part(self)?;
        }
        let length = (self.out.len() - start - 4) as u32;
        self.out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        self.rest = after;
        Some(())
    }

    fn field(&mut self, field: Field) -> Option<()> {
        match field {
            Fixed(count) => self.copy(count).map(drop),
            Label => self.copy(usize::from(*self.rest.first()?) + 1).map(drop),
            Short => self.short(),
            Table => self.table(0),
        }
    }

    fn short(&mut self) -> Option<()> {
        let length = *self.rest.split_off_first()?;
        let own = self.rest.split_off(..usize::from(length))?;
        let other = match self.direction {
            Direction::In => matches!(short::text(own), Cow::Owned(_))
                .then(|| self.aliases.lend(own).into_bytes()),
            Direction::Out => self.aliases.redeem(own),
        };
        let bytes = other.as_deref().unwrap_or(own);
        self.out.push(bytes.len() as u8);
        self.out.extend(bytes);
        Some(())
    }

    fn table(&mut self, depth: usize) -> Option<()> {
        self.sized(|entry| entry.short().and_then(|()| entry.value(depth + 1)))
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        let (whole, kind) = (self.rest, *self.rest.first()?);
        if matches!(kind, b'A' | b'F') {
            let wrapper = [&[NESTED.len() as u8], NESTED.as_bytes(), b"x"];
            let is_wrapper = || {
                kind == b'F'
                    && whole.get(5..).is_some_and(|inside| inside.starts_with(&wrapper.concat()))
            };
            match self.direction {
                Direction::In if depth > MOST_DEPTH => {
                    self.rest = &whole[1..];
                    let encoded = &whole[..5 + self.take_sized()?.len()];
                    self.out.push(b'F');
                    self.put_sized(
                        &[&wrapper.concat(), &(encoded.len() as u32).to_be_bytes()[..], encoded]
                            .concat(),
                    );
                    return Some(());
                }
                Direction::Out if is_wrapper() => {
                    self.rest = &whole[1..];
                    let encoded = self.take_sized()?.get(wrapper.concat().len() + 4..)?;
                    self.out.extend(encoded);
                    return Some(());
                }
                _ => {}
            }
        }
        self.copy(1)?;
        let width = match kind {
            b'A' => return self.sized(|item| item.value(depth + 1)),
            b'F' => return self.table(depth),
            b'S' | b'x' => return self.take_sized().map(|bytes| self.put_sized(bytes)),
            b'V' => 0,
            b't' | b'b' | b'B' => 1,
            b's' | b'u' | b'U' => 2,
            b'I' | b'i' | b'f' => 4,
            b'D' => 5,
            b'l' | b'L' | b'd' | b'T' => 8,
            _ => return None,
        };
        self.copy(width).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(start: &[u8], inside: &[u8]) -> Vec<u8> {
        [start, &(inside.len() as u32).to_be_bytes(), inside].concat()
    }

    #[test]
    fn any_frame_that_comes_in_goes_out_the_same() {
        let deep = (0..40).fold(b"V".to_vec(), |inner, _| sized(b"A", &inner));
        let table = [&b"\x01\xfft\x01"[..], &sized(b"\x01sS", b"\xff"), b"\x01d", &deep].concat();
        let properties =
            [&sized(b"\0\x3c\0\0\0\0\0\0\0\0\0\0\x24\0", &table)[..], b"\x02\xc3("].concat();
        let frames = [
            sized(b"\x02\0\x01", &properties),
            sized(b"\x01\0\x01", b"\0\x3c\0\x28\0\0\x01x\x01\xff\0"),
        ];
        let frames = frames.map(|frame| [&frame[..], b"\xce"].concat());
        crate::mutations::each(&frames, |bytes| {
            let (aliases, mut inside, mut outside) = (Aliases::default(), Vec::new(), Vec::new());
            let whole = rewrite(bytes, &mut inside, &aliases, Direction::In);
            assert!(inside != bytes || !frames.iter().any(|frame| frame == bytes));
            assert_eq!(rewrite(&inside, &mut outside, &aliases, Direction::Out), inside.len());
            assert_eq!(outside, bytes[..whole]);
        });
    }
}
