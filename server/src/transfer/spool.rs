//! Holds an import on disk until all of it is known to be good. The file has no name, so it goes with the process.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
};

use crate::{
    archive::Letter,
    store::{BATCH, HELD_BYTES},
};

pub struct Spool {
    file: File,
    /// Of each batch in the file.
    lengths: Vec<usize>,
    batch: Vec<Letter>,
    batch_bytes: usize,
    pub count: i64,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        let (lengths, batch, batch_bytes, count) = Default::default();
        Ok(Self { file: tempfile::tempfile()?, lengths, batch, batch_bytes, count })
    }

    pub fn push(&mut self, letter: Letter) -> io::Result<()> {
        let revisions = letter.revisions.iter().map(|revision| revision.content.size());
        self.batch_bytes += letter.received.size() + revisions.sum::<usize>();
        self.batch.push(letter);
        self.count += 1;
        if self.batch.len() == BATCH || self.batch_bytes as i64 > HELD_BYTES / 2 {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let bytes = postcard::to_vec(&self.batch).map_err(io::Error::other)?;
        self.lengths.push(bytes.len());
        self.batch.clear();
        self.batch_bytes = 0;
        self.file.write_all(&bytes)
    }

    pub fn batches(mut self) -> io::Result<impl Iterator<Item = io::Result<Vec<Letter>>>> {
        self.flush()?;
        self.file.rewind()?;
        Ok(self.lengths.into_iter().map(move |length| {
            let mut bytes = vec![0; length];
            self.file.read_exact(&mut bytes)?;
            postcard::from_bytes_exact(&bytes).map_err(io::Error::other)
        }))
    }
}
