//! The hashes that make the audit evident of tampering. They are stored formats, which
//! docs/audit.md spells out for auditors.

use nixie_api::{MessageId, Operation, OperationId, OperationItem, OperationRequest, Timestamp};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::message::digest::sha256;

/// An entry of the audit, as it is stored.
#[derive(sqlx::FromRow)]
pub struct Link {
    pub id: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub summary: String,
    pub reason: Option<String>,
    pub message_id: Option<MessageId>,
    pub revision: Option<i64>,
    pub operation_id: Option<OperationId>,
    pub seal: Option<String>,
    pub hash: String,
}

impl Link {
    /// What its hash must be. Before the first entry stands an empty one.
    pub fn hash_after(&self, previous: &str) -> String {
        let Self {
            id,
            at,
            actor,
            action,
            summary,
            reason,
            message_id,
            revision,
            operation_id,
            seal,
            hash: _,
        } = self;
        let fields = (
            previous,
            id,
            at,
            actor,
            action,
            summary,
            reason,
            message_id,
            revision,
            operation_id,
            seal,
        );
        hash_of(&fields)
    }
}

/// One hash for all the messages of an operation, which are added in order of id.
#[derive(Default)]
pub struct Seal(Sha256);

impl Seal {
    pub fn salted(salt: &[u8]) -> Self {
        Self(Sha256::new_with_prefix(format!("{}\n", hex::encode(salt))))
    }

    pub fn add_selected(&mut self, OperationItem { id, revision, verdict, .. }: &OperationItem) {
        self.0.update(format!("{id} {revision} {verdict}\n"));
    }

    /// `sent` is the hash of its body, and its target.
    pub fn add_outcome(
        &mut self,
        OperationItem { id, outcome, .. }: &OperationItem,
        sent: Option<(&[u8; 32], &str)>,
    ) {
        let sent =
            sent.map_or("-".into(), |(body, target)| format!("{} {target}", hex::encode(body)));
        self.0.update(format!("{id} {outcome} {sent}\n"));
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

/// What a start seals: the selection, and what a report tells of the plan that no entry does.
pub fn seal_request(
    Operation { actor, request, summary, .. }: &Operation,
    selection: &str,
) -> String {
    let OperationRequest { action, query, target, force, new_ids, allow_default_exchange, .. } =
        request;
    let lines =
        Vec::from_iter(summary.lines.iter().map(|line| {
            (line.verdict, line.target.as_ref().map(|target| &target.queue), line.count)
        }));
    hash_of(&(
        selection,
        actor,
        action,
        query,
        target,
        force,
        new_ids,
        allow_default_exchange,
        lines,
    ))
}

fn hash_of(fields: &impl Serialize) -> String {
    hex::encode(sha256(&serde_json::to_vec(fields).expect("texts and numbers are JSON")))
}
