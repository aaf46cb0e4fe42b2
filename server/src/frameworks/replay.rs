use nixie_api::Timestamp;
use uuid::Uuid;

use crate::{
    message::{Content, outgoing::Change},
    payload::json,
};

/// A message on its way back, with a note of each thing that is done to it.
pub struct Replay<'a> {
    pub content: &'a mut Content,
    pub attempt: Uuid,
    pub dead_letter_queue: &'a str,
    /// The id that it is to have, if the operator chose a new one.
    pub new_id: Option<&'a str>,
    pub edited: bool,
    pub now: Timestamp,
    pub changes: Vec<Change>,
}

impl Replay<'_> {
    /// Replaces one value in a JSON body, if it is there. No other byte changes.
    pub(super) fn set_in_body(&mut self, path: &[&str], value: &str, in_words: &str) {
        let body = &mut self.content.body;
        if let Some(span) =
            json::span(body, path).filter(|span| body[span.clone()] != *value.as_bytes())
        {
            body.splice(span, value.bytes());
            self.changes
                .push(Change::Other(format!("Sets {} in the body to {in_words}", path.join("."))));
        }
    }

    /// Removes a field from the object at the path, if it is there.
    pub(super) fn remove_from_body(&mut self, path: &[&str], key: &str) {
        let body = &mut self.content.body;
        let fields = json::span(body, path).and_then(|place| json::members(body, place));
        let fields = fields.unwrap_or_default();
        for cut in json::cuts(&fields, |index| fields[index].has_key(key)).into_iter().rev() {
            body.drain(cut);
            let words = format!("Removes {}.{key} from the body", path.join("."));
            self.changes.push(Change::Other(words));
        }
    }

    /// As the first field of the object at the path, which must not have one of that name.
    pub(super) fn add_attempt_to_body(&mut self, path: &[&str], key: &str) {
        let body = &mut self.content.body;
        let Some(object) = json::span(body, path).filter(|span| body[span.start] == b'{') else {
            return;
        };
        let is_empty = json::members(body, object.clone()).is_none_or(|fields| fields.is_empty());
        let field = format!("\"{key}\":\"{}\"{}", self.attempt, if is_empty { "" } else { "," });
        body.splice(object.start + 1..object.start + 1, field.bytes());
        let words =
            format!("Sets {}.{key} in the body, which links a second failure", path.join("."));
        self.changes.push(Change::Other(words));
    }

    pub(super) fn reset_in_body(&mut self, path: &[&str]) {
        let is_text = json::text(&self.content.body, path).is_some();
        self.set_in_body(path, if is_text { "\"0\"" } else { "0" }, "0");
    }

    pub(super) fn renew_id_in_body(&mut self, path: &[&str]) {
        if let Some(id) = self.new_id {
            self.set_in_body(path, &format!("\"{id}\""), "the new id");
        }
    }

    pub(super) fn check_deadline(&mut self, name: &str, deadline: Option<Timestamp>) {
        if deadline.is_some_and(|deadline| deadline < self.now) {
            let warning = format!(
                "The consumer will not run it, since the time in {name} has passed. Edit that first."
            );
            self.changes.push(Change::Warning(warning));
        }
    }
}
