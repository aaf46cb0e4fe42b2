use serde::{Deserialize, Serialize};

use crate::{Action, MessageId, OperationId, Timestamp};

words! {
    pub enum AuditAction {
        Replay,
        Discard,
        Restore,
        SettleSent,
        SettleNotSent,
        Repair,
        UndoRepair,
        Return,
        /// An operation's rate, ramp, backlog limit or start time was changed.
        Pace,
        Pause,
        Resume,
        Cancel,
        Finish,
        /// A replay was interrupted, and its unconfirmed attempts were put in doubt.
        Recover,
        /// Messages in doubt were sent again, as their origin is idempotent.
        Resend,
        /// A receipt or the consumer's records closed messages.
        Processed,
        StopPublishing,
        ResumePublishing,
        Edit,
        /// A group got a note or an owner.
        Annotate,
        SaveSearch,
        DeleteSearch,
        Export,
        StartCapture,
        StopCapture,
        ResumeCapture,
        CreateUser,
        CreateSignInLink,
        SignIn,
        SignOut,
    }
}

impl From<Action> for AuditAction {
    fn from(action: Action) -> Self {
        match action {
            Action::Replay => Self::Replay,
            Action::Discard => Self::Discard,
            Action::Restore => Self::Restore,
            Action::SettleSent => Self::SettleSent,
            Action::SettleNotSent => Self::SettleNotSent,
            Action::Repair => Self::Repair,
            Action::UndoRepair => Self::UndoRepair,
            Action::Return => Self::Return,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct AuditEntry {
    pub id: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: AuditAction,
    /// What was done, in plain words. Never holds a payload.
    pub summary: String,
    pub reason: Option<String>,
    /// Set where the action concerned exactly one message.
    pub message_id: Option<MessageId>,
    /// The revision that an edit made.
    pub revision: Option<i64>,
    pub operation_id: Option<OperationId>,
}
