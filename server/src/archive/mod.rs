//! Messages in files: Nixie's own exports, and what RabbitMQ's "Get messages" returns.

pub mod exported;
mod items;
mod management;
#[cfg(test)]
mod tests;

use std::io::Read;

use nixie_api::{Fidelity, Imported, MessageId, MessageState, Remark, Target, Timestamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::message::{Content, digest::Digest};

/// A whole message, outside any database.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    pub uid: Digest,
    pub previous_uid: Option<Digest>,
    /// `None` where the file does not tell.
    pub capture: Option<Capture>,
    pub state: MessageState,
    pub closed_at: Option<Timestamp>,
    pub may_have_been_sent: bool,
    pub fidelity: Fidelity,
    pub received: Content,
    pub revisions: Vec<Revision>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    pub queue: Target,
    pub broker_host: String,
    pub at: Timestamp,
    /// This and the next may have come from the bindings of that time.
    pub origin: Option<String>,
    pub routing_key: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub actor: Option<String>,
    pub note: Option<String>,
    pub at: Timestamp,
    pub content: Content,
}

/// Tells a captured message from those of every installation. Later ones sort later, which keeps an index of them cheap.
pub fn uid(captured_at: Timestamp, id: MessageId) -> Digest {
    (i128::from(captured_at.micros()) << 64 | i128::from(id)).to_be_bytes()
}

/// The id that it has in the installation that captured it.
pub fn id_in(uid: &Digest) -> MessageId {
    i128::from_be_bytes(*uid) as MessageId
}

/// One item of a file.
enum Reading {
    /// With what its format did to it.
    Whole(Box<Letter>, Vec<&'static str>),
    LeftOut(&'static str),
}

/// Gives each whole message to `take`, and returns the remarks. The error names the place and the cause.
pub fn read(
    file: impl Read,
    mut take: impl FnMut(Letter) -> Result<(), String>,
) -> Result<Imported, String> {
    let (mut report, mut fetched) = (Imported::default(), None);
    items::for_each_few(file, |items| {
        let Some((_, first)) = items.first() else { return Ok(()) };
        let readings: Vec<_> =
            match fetched.get_or_insert_with(|| management::Fetched::if_meant_by(first)) {
                Some(fetched) => items.iter().map(|(_, text)| fetched.read(text)).collect(),
                None => items.par_iter().map(|(_, text)| exported::read(text)).collect(),
            };
        for ((place, _), reading) in items.iter().zip(readings) {
            match reading.map_err(|problem| format!("At {place}, {problem}."))? {
                Reading::LeftOut(why) => remark(&mut report.left_out, why, place),
                Reading::Whole(letter, damage) => {
                    damage.iter().for_each(|text| remark(&mut report.damage, text, place));
                    take(*letter)?;
                }
            }
        }
        Ok(())
    })?;
    Ok(report)
}

fn remark(remarks: &mut Vec<Remark>, text: &str, place: &items::Position) {
    match remarks.iter_mut().find(|remark| remark.text == text) {
        Some(remark) => remark.count += 1,
        None => remarks.push(Remark { text: text.into(), count: 1, first: place.to_string() }),
    }
}

/// serde counts from the start of the item, which would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem).chars().take(300).collect()
}
