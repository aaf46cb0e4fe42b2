//! The hashes that make the audit evident of tampering. Both are stored formats, which
//! docs/audit.md spells out for auditors.

use nixie_api::{MessageId, OperationId, OperationItem, Timestamp};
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
        hex::encode(sha256(&serde_json::to_vec(&fields).expect("texts and numbers are JSON")))
    }
}

/// One hash for all the messages of an operation, which are added in order of id.
#[derive(Default)]
pub struct Seal(Sha256);

impl Seal {
    pub fn add_selected(&mut self, OperationItem { id, revision, verdict, .. }: &OperationItem) {
        self.0.update(format!("{id} {revision} {verdict}\n"));
    }

    pub fn add_outcome(
        &mut self,
        OperationItem { id, outcome, .. }: &OperationItem,
        sent: Option<&[u8; 32]>,
    ) {
        self.0.update(format!("{id} {outcome} {}\n", sent.map_or("-".into(), hex::encode)));
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}
