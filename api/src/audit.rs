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
        Erase,
        RequestApproval,
        Approve,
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
        /// A group or a discrepancy got a note, or a group an owner.
        Annotate,
        /// Someone asked for a run of a reconciliation.
        Reconcile,
        Dismiss,
        Reopen,
        /// A message was built from a discrepancy's rows.
        BuildMessage,
        /// Built messages were closed unsent, as their discrepancy changed or ended.
        WithdrawMessages,
        /// A reconciliation's `after_confirm` ran.
        WriteBack,
        SaveRule,
        DeleteRule,
        PauseRule,
        ResumeRule,
        SendTestAlert,
        SaveSearch,
        DeleteSearch,
        Export,
        Import,
        /// Someone was shown what the mask hides, or was given the real bytes.
        Reveal,
        SetRetention,
        /// A server started with other rules of masking or approval than the one before it.
        Configure,
        /// The database was found to be an earlier copy.
        RestoreDatabase,
        /// The installation was moved from SQLite to PostgreSQL.
        MoveDatabase,
        StartCapture,
        StopCapture,
        ResumeCapture,
        CreateUser,
        ChangeUser,
        SetPassword,
        CreateToken,
        RevokeToken,
        CreateSignInLink,
        SignIn,
        RefuseSignIn,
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
            Action::Erase => Self::Erase,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
    /// The revision that an edit made, or that was revealed.
    pub revision: Option<i64>,
    pub operation_id: Option<OperationId>,
    /// The SHA-256 of the operation's selection or, as it finishes, of its outcomes.
    pub seal: Option<String>,
    /// The SHA-256 of this entry and of the one before it.
    pub hash: String,
}

/// The newest entry. Kept elsewhere, it later proves that all up to it is as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct AuditHead {
    pub id: i64,
    pub at: Timestamp,
    pub hash: String,
}
