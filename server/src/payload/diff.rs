//! What changed between two revisions.

use std::time::Duration;

use nixie_api::{BodyFormat, Diff, DiffLine, HeaderChange, LineChange};
use similar::{ChangeTag, TextDiff};

use super::{
    Shown,
    layout::{LaidOut, lay_out},
};
use crate::message::Table;

const CONTEXT_LINES: usize = 3;
const MOST_LINES: usize = 2000;
const MOST_LINE_BYTES: usize = 8 << 10;
const MOST_COMPARED_BYTES: usize = 16 << 20;
/// After this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn between((from, old): (i64, &Shown<'_>), (to, new): (i64, &Shown<'_>)) -> Diff {
    let decoded = [&old.decoded, &new.decoded];
    let mut sides = decoded.map(|side| lay_out(side, MOST_COMPARED_BYTES));
    // Only white space changed, which the layout hides.
    if sides[0].text == sides[1].text
        && let (Some(old), Some(new)) = (&decoded[0].text, &decoded[1].text)
    {
        sides = [old, new].map(|text| LaidOut::cut(BodyFormat::Text, text, MOST_COMPARED_BYTES));
    }
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&sides[0].text, &sides[1].text);

    let (mut body, mut room) = (Vec::new(), MOST_LINES);
    let body_changed = old.content.body != new.content.body;
    let mut truncated = body_changed && sides.iter().any(|side| side.truncated);
    for hunk in lines.grouped_ops(CONTEXT_LINES) {
        let mut changes = hunk.iter().flat_map(|op| lines.iter_changes(op));
        let mut shown = Vec::new();
        for change in changes.by_ref().take(room) {
            let text = change.value().trim_end_matches('\n');
            truncated |= text.len() > MOST_LINE_BYTES;
            shown.push(DiffLine {
                change: match change.tag() {
                    ChangeTag::Equal => LineChange::Same,
                    ChangeTag::Delete => LineChange::Removed,
                    ChangeTag::Insert => LineChange::Added,
                },
                before: change.old_index().map(|index| index + 1),
                after: change.new_index().map(|index| index + 1),
                text: text[..text.floor_char_boundary(MOST_LINE_BYTES)].to_owned(),
            });
        }
        room -= shown.len();
        body.extend((!shown.is_empty()).then_some(shown));
        if changes.next().is_some() {
            truncated = true;
            break;
        }
    }
    let headers = header_changes(&old.envelope.headers, &new.envelope.headers);
    Diff { from, to, body_changed, body, truncated, headers }
}

pub fn header_changes(old: &Table, new: &Table) -> Vec<HeaderChange> {
    let added = new.0.iter().filter(|(name, _)| old.get(name).is_none());
    let header = |table: &Table, name| table.get(name).map(|value| value.to_header(name));
    (old.0.iter().chain(added))
        .map(|(name, _)| HeaderChange { before: header(old, name), after: header(new, name) })
        .filter(|change| change.before != change.after)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{message::Content, payload::Decoder};

    fn changed_lines(old: &str, new: &str) -> Vec<String> {
        let [old, new] = [old, new].map(|body| Content { body: body.into(), ..Content::default() });
        let [old, new] = [&old, &new].map(|side| Decoder::default().show(side));
        let lines = between((0, &old), (1, &new)).body.into_iter().flatten();
        let changed = lines.filter(|line| line.change != LineChange::Same);
        changed.map(|line| format!("{} {}", line.change, line.text)).collect()
    }

    #[test]
    fn one_line_of_json_is_compared_value_by_value() {
        assert_eq!(
            changed_lines(r#"{"a":1.10,"b":2}"#, r#"{"a":1.1,"b":2}"#),
            [r#"removed   "a": 1.10,"#, r#"added   "a": 1.1,"#]
        );
    }

    #[test]
    fn a_change_of_white_space_alone_still_shows() {
        assert_eq!(changed_lines("[1,2]", "[1, 2]"), ["removed [1,2]", "added [1, 2]"]);
    }
}
