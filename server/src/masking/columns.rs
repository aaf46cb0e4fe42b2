//! Finds the columns of a CSV text whose headings name a secret.

use std::ops::Range;

use super::names::Names;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
const LONGEST_HEADING: usize = 40;

pub fn secrets(text: &str, names: &Names) -> Vec<Range<usize>> {
    let first_line = text.lines().next().unwrap_or_default();
    let Some(separator) = SEPARATORS.into_iter().find(|one| first_line.contains(*one)) else {
        return Vec::new();
    };
    let mut cells = cells(text, separator).peekable();
    let mut are_secret = Vec::new();
    while let Some((_, place)) = cells.next_if(|(column, _)| *column == are_secret.len()) {
        let heading = text[place].trim_start_matches('\u{feff}').trim_matches('"');
        // Otherwise it is part of a sentence, or a setting with its value.
        let is_a_name = heading.len() <= LONGEST_HEADING && !heading.contains([':', '=', '<']);
        are_secret.push(is_a_name && names.is_secret_in_text(heading, false));
    }
    if !are_secret.contains(&true) {
        return Vec::new();
    }
    let is_secret = |(column, place): &(usize, Range<usize>)| {
        are_secret.get(*column) == Some(&true) && !place.is_empty()
    };
    cells.filter(is_secret).map(|(_, place)| place).collect()
}

/// Each cell's column and place, without its quotes. A CSV library would not tell the places.
fn cells(text: &str, separator: char) -> impl Iterator<Item = (usize, Range<usize>)> {
    let (mut is_quoted, mut start, mut next_column) = (false, 0, 0);
    let ends = text.char_indices().chain([(text.len(), '\n')]).filter(move |&(at, one)| {
        // Within a cell, as in `27" monitor`, a quote opens nothing.
        let may_open = || {
            text[..at]
                .trim_end_matches(' ')
                .chars()
                .next_back()
                .is_none_or(|last| ['"', '\n', '\u{feff}', separator].contains(&last))
        };
        is_quoted ^= one == '"' && (is_quoted || may_open());
        at == text.len() || (!is_quoted && (one == separator || one == '\n'))
    });
    ends.map(move |(end, ender)| {
        let (cell, column) = (text[start..end].trim_start_matches([' ', '"']), next_column);
        let from = end - cell.len();
        (start, next_column) = (end + 1, if ender == '\n' { 0 } else { column + 1 });
        (column, from..from + cell.trim_end_matches([' ', '"', '\r']).len())
    })
}
