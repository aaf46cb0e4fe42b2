//! Finds the keys under which two sides differ.
//!
//! Only two hashes of each row are held and sorted, so neither side's order or collation matters.

use nixie_api::{DiscrepancyKind, Row};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::Reconciliation;
use crate::{
    message::digest::{Digest, digest, digest_of},
    rows::{KEY, Mapping, Rows, column_identity},
    sides::{Packed, Problem, Spooled},
    store::{BATCH, Difference, HELD_BYTES},
};

pub const SIDE_NAMES: [&str; 2] = ["left", "right"];
const MOST_DIFFERENCES: usize = 100_000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    key: u128,
    place: u64,
    values: u64,
}

/// A key under which they differ: how many rows each side has, and where the first lies.
struct Found {
    kind: DiscrepancyKind,
    counts: [usize; 2],
    places: [Option<u64>; 2],
}

pub struct Comparison {
    sides: [Spooled; 2],
    /// The numbers that each compared column has on the two sides.
    compared: Vec<[usize; 2]>,
    found: Vec<Found>,
}

impl Comparison {
    pub fn of(settings: &Reconciliation, sides: [Spooled; 2]) -> Result<Self, Problem> {
        let compared = compared_columns(settings, &sides)?;
        let mut comparison = Self { sides, compared, found: Vec::new() };
        let [left, right] = std::thread::scope(|scope| {
            let comparison = &comparison;
            let right = scope.spawn(move || comparison.entries(settings, 1));
            [comparison.entries(settings, 0), right.join().expect("hashing does not panic")]
        });
        let (left, right) = (left?, right?);

        let mut groups =
            [&left, &right].map(|all| all.chunk_by(|one, other| one.key == other.key).peekable());
        while let Some(key) = groups.iter_mut().filter_map(|side| Some(side.peek()?[0].key)).min() {
            let rows = groups
                .each_mut()
                .map(|side| side.next_if(|rows| rows[0].key == key).unwrap_or_default());
            let kind = match rows {
                [[one], [other]] if one.values == other.values => continue,
                [[_], [_]] => DiscrepancyKind::Mismatch,
                [[], [_]] => DiscrepancyKind::MissingLeft,
                [[_], []] => DiscrepancyKind::MissingRight,
                _ => DiscrepancyKind::Duplicated,
            };
            let found = Found {
                kind,
                counts: rows.map(<[_]>::len),
                places: rows.map(|rows| Some(rows.first()?.place)),
            };
            // A value may map to several, and a hash stands for only one of them.
            if kind != DiscrepancyKind::Mismatch
                || !comparison.differing(settings, &comparison.rows(&found)?).is_empty()
            {
                comparison.found.push(found);
            }
            if comparison.found.len() > MOST_DIFFERENCES {
                return Err("The sides differ under more than 100,000 keys. Check that they spell keys and values alike.".into());
            }
        }
        // From the last row to the first, since they are taken from the end.
        comparison.found.sort_unstable_by_key(|found| std::cmp::Reverse(found.places));
        Ok(comparison)
    }

    fn mapping<'a>(
        &self,
        settings: &'a Reconciliation,
        [left, _]: [usize; 2],
    ) -> Option<&'a Mapping> {
        settings.mappings.get(&self.sides[0].columns[left].identity)
    }

    fn entries(&self, settings: &Reconciliation, side: usize) -> Result<Vec<Entry>, Problem> {
        let mut roles = vec![None; self.sides[side].columns.len()];
        for (seed, pair) in (0..).zip(&self.compared) {
            roles[pair[side]] = Some((seed, self.mapping(settings, *pair).filter(|_| side == 0)));
        }
        // An item may leave a field out, and a mapping may give that a value.
        let when_empty = roles
            .iter()
            .flatten()
            .fold(0_u64, |sum, (seed, mapping)| sum.wrapping_add(hash("", *mapping, *seed)));
        let mut entries = Vec::with_capacity(self.sides[side].count);
        self.sides[side].scan(|place, row| {
            let mut entry = Entry { key: 0, place, values: when_empty };
            for (column, cell) in row.cells() {
                if column == 0 {
                    entry.key = xxh3_128(cell.comparable().as_bytes());
                } else if let Some((seed, mapping)) = roles[column] {
                    let change = hash(&cell.comparable(), mapping, seed)
                        .wrapping_sub(hash("", mapping, seed));
                    entry.values = entry.values.wrapping_add(change);
                }
            }
            entries.push(entry);
        })?;
        entries.sort_unstable();
        Ok(entries)
    }

    fn rows(&self, Found { places, .. }: &Found) -> Result<[Option<Packed>; 2], Problem> {
        let row = |side: usize| places[side].map(|place| self.sides[side].row(place)).transpose();
        Ok([row(0)?, row(1)?])
    }

    /// Each column that differs, with its two values.
    fn differing(
        &self,
        settings: &Reconciliation,
        rows: &[Option<Packed>; 2],
    ) -> Vec<(String, [String; 2])> {
        let [Some(left), Some(right)] = rows else { return Vec::new() };
        let difference = |pair: &[usize; 2]| {
            let values = [left.cell(pair[0]), right.cell(pair[1])]
                .map(|cell| cell.comparable().into_owned());
            let agree = self
                .mapping(settings, *pair)
                .map_or(values[0] == values[1], |one| one.agree(&values[0], &values[1]));
            (!agree).then(|| (self.sides[0].columns[pair[0]].name.clone(), values))
        };
        self.compared.iter().filter_map(difference).collect()
    }

    pub fn column_names(&self) -> String {
        Vec::from_iter(
            [KEY]
                .into_iter()
                .chain(self.compared.iter().map(|[left, _]| &*self.sides[0].columns[*left].name)),
        )
        .join(", ")
    }

    pub fn row_counts(&self) -> [usize; 2] {
        self.sides.each_ref().map(|side| side.count)
    }

    /// Of those that are not yet taken.
    pub fn count(&self, wanted: impl Fn(DiscrepancyKind) -> bool) -> usize {
        self.found.iter().filter(|found| wanted(found.kind)).count()
    }

    /// As many as fit in memory. None at the end.
    pub fn take_batch(&mut self, settings: &Reconciliation) -> Result<Vec<Difference>, Problem> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH
            && bytes < HELD_BYTES as usize
            && let Some(found) = self.found.pop()
        {
            let rows = self.rows(&found)?;
            bytes += rows.iter().flatten().map(Packed::size).sum::<usize>();
            let key = rows.iter().flatten().next().expect("one side has a row").cell(0);
            let differing = self.differing(settings, &rows);
            let name = |side: usize, column: usize| {
                // So that a column has one name, however each side spells it.
                let pair = self.compared.iter().find(|pair| pair[side] == column);
                pair.map_or(&self.sides[side].columns[column], |pair| {
                    &self.sides[0].columns[pair[0]]
                })
                .name
                .clone()
            };
            let values = |side: usize| {
                Some(Row::from_iter(
                    rows[side]
                        .as_ref()?
                        .cells()
                        .map(|(column, cell)| (name(side, column), cell.to_json())),
                ))
            };
            let values = [values(0), values(1)];
            let sent = settings
                .placeholders()
                .map(|one| one.text(Rows(values.each_ref().map(Option::as_ref))).ok());
            batch.push(Difference {
                key: key.text().unwrap_or_default().trim().into(),
                key_hash: key_hash(&settings.name, &key.comparable()),
                kind: found.kind,
                essence: digest_of(&(found.counts, &differing, Vec::from_iter(sent))),
                columns: differing.into_iter().map(|(column, _)| column).collect(),
                rows: values,
                counts: found.counts,
            });
        }
        Ok(batch)
    }
}

fn key_hash(reconciliation: &str, key: &str) -> Digest {
    digest(&[reconciliation.as_bytes(), key.as_bytes()])
}

/// A row's hashes add up, so the order of its columns does not matter.
fn hash(value: &str, mapping: Option<&Mapping>, seed: u64) -> u64 {
    xxh3_64_with_seed(mapping.map_or(value, |mapping| mapping.counterpart(value)).as_bytes(), seed)
}

fn compared_columns(
    settings: &Reconciliation,
    sides: &[Spooled; 2],
) -> Result<Vec<[usize; 2]>, Problem> {
    let number = |side: usize, identity: &str| {
        sides[side].columns.iter().position(|column| column.identity == identity)
    };
    let shared = sides[0]
        .columns
        .iter()
        .enumerate()
        .skip(1)
        .filter(|(_, column)| !settings.ignored.contains(&column.identity));
    let compared = Vec::from_iter(
        shared.filter_map(|(left, column)| Some([left, number(1, &column.identity)?])),
    );
    let is_compared = |identity: &&String| {
        compared.iter().any(|[left, _]| sides[0].columns[*left].identity == **identity)
    };
    if let Some(column) = settings
        .mappings
        .keys()
        .find(|one| !is_compared(one))
        .filter(|_| sides.iter().all(|side| side.count > 0))
    {
        return Err(format!(
            "`mapping` names the column {column:?}, which the two sides do not share."
        ));
    }
    let in_repairs = |side| {
        settings
            .placeholders()
            .filter(move |one| one.side == Some(side))
            .filter_map(move |one| number(side, &column_identity(&one.column)))
    };
    let spare = [0, 1].map(|side| {
        let columns = sides[side].columns.iter().enumerate().skip(1);
        let unused = columns.filter(|(at, column)| {
            !settings.ignored.contains(&column.identity) && in_repairs(side).all(|used| used != *at)
        });
        Vec::from_iter(unused.map(|(_, column)| &*column.name)).join(", ")
    });
    if let [left, right] = &spare
        && compared.is_empty()
        && !left.is_empty()
        && !right.is_empty()
    {
        return Err(format!(
            "Only keys would be compared: the left has {left}, and the right has {right}. Name a column alike, or `ignore` those of one side."
        ));
    }
    for (side, name) in SIDE_NAMES.iter().enumerate() {
        let mut used =
            [0].into_iter().chain(compared.iter().map(|pair| pair[side])).chain(in_repairs(side));
        if let Some(doubt) = used.find_map(|column| sides[side].columns[column].doubt.as_ref()) {
            return Err(format!("The {name} side is ambiguous. {doubt}"));
        }
    }
    Ok(compared)
}
