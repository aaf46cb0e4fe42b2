//! Keeps a side's rows in a temporary file, so that memory does not grow with their width.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    os::unix::fs::FileExt,
};

use super::Problem;
use crate::rows::{Cell, KEY, column_identity};

const BUFFER_BYTES: usize = 256 << 10;
const MOST_COLUMNS: usize = 1000;
const MOST_ROW_BYTES: usize = 16 << 20;
const MOST_ROWS: usize = 20_000_000;

pub struct Column {
    pub name: String,
    pub identity: String,
    /// Why its values cannot be trusted. That matters only if they are used.
    pub doubt: Option<Problem>,
}

pub struct Spool {
    file: BufWriter<File>,
    columns: Vec<Column>,
    by_name: HashMap<String, usize>,
    row: Vec<u8>,
    has_key: bool,
    pub count: usize,
}

fn unusable(error: io::Error) -> Problem {
    format!("Nixie cannot use a temporary file: {error}. TMPDIR chooses its folder.")
}

impl Spool {
    /// The file has no name, and goes when it is closed.
    pub fn new() -> Result<Self, Problem> {
        let file = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().map_err(unusable)?);
        let key = Column { name: KEY.into(), identity: KEY.into(), doubt: None };
        Ok(Self {
            file,
            columns: vec![key],
            by_name: HashMap::new(),
            row: Vec::new(),
            has_key: false,
            count: 0,
        })
    }

    /// Its number, which for the key is 0.
    pub fn column(&mut self, name: &str) -> Result<usize, Problem> {
        if let Some(known) = self.by_name.get(name) {
            return Ok(*known);
        } else if self.by_name.len() == MOST_COLUMNS {
            return Err(format!("It has over {MOST_COLUMNS} columns."));
        }
        let identity = column_identity(name);
        let number =
            self.columns.iter().position(|known| known.identity == identity).unwrap_or_else(|| {
                self.columns.push(Column { name: name.into(), identity, doubt: None });
                self.columns.len() - 1
            });
        self.by_name.insert(name.into(), number);
        Ok(number)
    }

    /// The same for the whole header of a table.
    pub fn header<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<usize>, Problem> {
        let mut numbers = Vec::new();
        for name in names {
            let number = self.column(name)?;
            if numbers.contains(&number) {
                self.doubt(number, "is there twice.");
            }
            numbers.push(number);
        }
        match numbers.contains(&0) {
            true => Ok(numbers),
            false => {
                Err("It has no column named key. Name one so, as in `select id as key`.".into())
            }
        }
    }

    /// `why` completes "The column …".
    pub fn doubt(&mut self, column: usize, why: &str) {
        let Column { name, doubt, .. } = &mut self.columns[column];
        *doubt = Some(format!("The column {name:?} {why}"));
    }

    pub fn put(&mut self, column: usize, cell: &Cell<'_>) {
        self.has_key |= column == 0 && cell.text().is_some_and(|key| !key.trim().is_empty());
        postcard::to_extend(&(column, cell), &mut self.row).expect("it goes to memory");
    }

    /// `place` names the row, as in "Line 7".
    pub fn end_row(&mut self, place: impl FnOnce(usize) -> String) -> Result<(), Problem> {
        self.count += 1;
        if !std::mem::take(&mut self.has_key) {
            return Err(format!("{} has no key.", place(self.count)));
        } else if self.row.len() > MOST_ROW_BYTES {
            return Err(format!("{} takes over 16 MiB.", place(self.count)));
        } else if self.count > MOST_ROWS {
            return Err("It has over 20 million rows. Reconcile a part at a time.".into());
        }
        let length = (self.row.len() as u32).to_le_bytes();
        self.file
            .write_all(&length)
            .and_then(|()| self.file.write_all(&self.row))
            .map_err(unusable)?;
        self.row.clear();
        Ok(())
    }

    pub fn finish(self) -> Result<Spooled, Problem> {
        let file = self.file.into_inner().map_err(|error| unusable(error.into_error()))?;
        Ok(Spooled { file, columns: self.columns, count: self.count })
    }
}

pub struct Spooled {
    file: File,
    pub columns: Vec<Column>,
    pub count: usize,
}

/// One row, as it is kept.
#[derive(Default)]
pub struct Packed(Vec<u8>);

impl Packed {
    /// With each one's column.
    pub fn cells(&self) -> impl Iterator<Item = (usize, Cell<'_>)> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let cell;
            (cell, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(cell)
        })
    }

    pub fn cell(&self, column: usize) -> Cell<'_> {
        self.cells().find(|(own, _)| *own == column).map_or(Cell::NULL, |(_, cell)| cell)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl Spooled {
    /// Visits each row, with the place where [`Self::row`] finds it again.
    pub fn scan(&self, mut visit: impl FnMut(u64, &Packed)) -> Result<(), Problem> {
        let mut file = BufReader::with_capacity(BUFFER_BYTES, &self.file);
        file.rewind().map_err(unusable)?;
        let (mut row, mut length, mut place) = (Packed::default(), [0; 4], 0);
        for _ in 0..self.count {
            file.read_exact(&mut length).map_err(unusable)?;
            row.0.resize(u32::from_le_bytes(length) as usize, 0);
            file.read_exact(&mut row.0).map_err(unusable)?;
            visit(place, &row);
            place += (length.len() + row.size()) as u64;
        }
        Ok(())
    }

    pub fn row(&self, place: u64) -> Result<Packed, Problem> {
        let mut length = [0; 4];
        self.file.read_exact_at(&mut length, place).map_err(unusable)?;
        let mut row = vec![0; u32::from_le_bytes(length) as usize];
        self.file.read_exact_at(&mut row, place + length.len() as u64).map_err(unusable)?;
        Ok(Packed(row))
    }
}
