//! All that a command prints goes through here, so that no payload can steer the terminal.

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{ErrorKind, IsTerminal, Write, stderr, stdout},
};

use comfy_table::{ColumnConstraint, ContentArrangement, Row, Table, presets};
use nixie_api::Timestamp;
use serde::Serialize;

/// Ids and states are of no use when they are cut.
const NEVER_CUT: u16 = 12;

#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct ClosedPipe;

pub fn is_terminal() -> bool {
    stdout().is_terminal()
}

/// Exactly these bytes. Unlike `print!`, it does not panic on a closed pipe.
pub fn write(bytes: &[u8]) -> anyhow::Result<()> {
    let mut out = stdout().lock();
    out.write_all(bytes).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow::Error::from(error).context("cannot write to standard output"),
    })
}

pub fn say(text: &str) -> anyhow::Result<()> {
    write(format!("{}\n", inert(text)).as_bytes())
}

/// For a command that must go on to its end and its exit code, whether or not anyone reads.
pub fn tell(text: &str) {
    let _ = say(text);
}

/// On standard error.
pub fn remark(text: &str) {
    let _ = writeln!(stderr(), "{}", inert(text));
}

/// For [`say`], which keeps it valid and equal: it escapes as JSON does.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("its keys are strings")
}

/// Those that reorder text could make a plan read as something else.
fn steers(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let mut shown = String::new();
    for letter in text.replace("\r\n", "\n").chars() {
        match steers(letter) {
            true => drop(write!(shown, "\\u{:04x}", u32::from(letter))),
            false => shown.push(letter),
        }
    }
    shown.into()
}

/// So that it cannot pass for another row or column.
pub fn one_line(text: &str) -> String {
    inert(&text.replace(['\n', '\r', '\t'], " ")).into_owned()
}

pub fn time(at: Timestamp) -> String {
    format!("{:.0}", jiff::Timestamp::from(at))
}

/// A table on a terminal. Anywhere else it is tab-separated, whole, and has no headings.
pub fn table(headings: &[&str], rows: Vec<Vec<String>>) -> String {
    let used = Vec::from_iter(
        (0..headings.len()).map(|column| rows.iter().any(|row| !row[column].is_empty())),
    );
    let rows = rows.iter().map(|row| Vec::from_iter(row.iter().map(|cell| one_line(cell))));
    if !is_terminal() {
        return Vec::from_iter(rows.map(|row| row.join("\t"))).join("\n");
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_truncation_indicator("…");
    // Some terminals tell no size.
    if table.width() != Some(0) {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_delimiter('\0');
    }
    table.set_header(headings.iter().map(|heading| heading.to_uppercase()));
    for cells in rows {
        let mut row = Row::from(cells);
        row.max_height(1);
        table.add_row(row);
    }
    let widths = table.column_max_content_widths();
    for ((column, width), is_used) in table.column_iter_mut().zip(widths).zip(used) {
        column.set_padding((0, 2));
        if !is_used {
            column.set_constraint(ColumnConstraint::Hidden);
        } else if width <= NEVER_CUT {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_stays_equal_when_it_is_made_inert() {
        let text = "\u{1b}[2J \u{9b}1m \u{7f} \u{202e} \r 订单\n";
        let shown = inert(&json(&text)).into_owned();
        assert!(!shown.contains(steers), "{shown:?}");
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), text);
    }
}
