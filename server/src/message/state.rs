//! The state table. A message's state changes only through one of these events.

use nixie_api::MessageState::{self, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    AttemptWritten,
    Confirmed,
    Refused,
    OutcomeUnknown,
    SettledSent,
    SettledNotSent,
    DiedAgain,
    /// A receipt or the consumer's records say that the work is done.
    Proved,
    /// It is back in its dead-letter queue.
    PutBack,
    Discard,
    ClosedAsDuplicate,
    Restore,
}

impl Event {
    /// The states that the event applies to, and the state that it leads to. In any other state
    /// it changes nothing, which is how a confirm that arrives after a second death is ignored.
    pub fn transition(self) -> (&'static [MessageState], MessageState) {
        match self {
            Self::AttemptWritten => (&[Open], Replaying),
            Self::Confirmed => (&[Replaying], Replayed),
            Self::Refused => (&[Replaying], Open),
            Self::OutcomeUnknown => (&[Replaying], InDoubt),
            Self::SettledSent => (&[InDoubt], Replayed),
            Self::SettledNotSent => (&[InDoubt], Open),
            Self::DiedAgain => (&[Replaying, InDoubt, Replayed], FailedAgain),
            Self::Proved => (&[Open, Replaying, InDoubt, Replayed], Processed),
            Self::PutBack => (&[Replaying, InDoubt], Returned),
            Self::Discard => (&[Open], Discarded),
            Self::ClosedAsDuplicate => (&[Open], Duplicate),
            Self::Restore => (&[Discarded, Duplicate, Processed, Returned], Open),
        }
    }

    pub fn applies_to(self, state: MessageState) -> bool {
        self.transition().0.contains(&state)
    }

    /// What the event does to the attempt behind the message.
    pub fn attempt_transition(self) -> Option<(&'static [AttemptState], AttemptState)> {
        use AttemptState::*;
        match self {
            Self::Confirmed => Some((&[Pending], Confirmed)),
            Self::Refused => Some((&[Pending], Failed)),
            Self::OutcomeUnknown => Some((&[Pending], InDoubt)),
            Self::SettledSent => Some((&[InDoubt], Confirmed)),
            Self::SettledNotSent => Some((&[InDoubt], Failed)),
            Self::DiedAgain => Some((AttemptState::LIVE, Died)),
            Self::Proved => Some((AttemptState::LIVE, Proved)),
            Self::PutBack => Some((&[Pending, InDoubt], PutBack)),
            Self::AttemptWritten | Self::Discard | Self::ClosedAsDuplicate | Self::Restore => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type, strum::IntoStaticStr)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AttemptState {
    Pending,
    Confirmed,
    InDoubt,
    Failed,
    Died,
    Proved,
    PutBack,
}

impl AttemptState {
    /// A message has at most one attempt in these states.
    pub const LIVE: &[Self] = &[Self::Pending, Self::InDoubt, Self::Confirmed];

    /// Only an attempt that certainly did no work gives up its claims.
    pub fn releases_claims(self) -> bool {
        matches!(self, Self::Failed | Self::Died)
    }
}

/// Completes "It is …".
pub fn in_words(state: MessageState) -> &'static str {
    match state {
        Open => "open",
        Replaying => "being replayed",
        Replayed => "already replayed",
        InDoubt => "in doubt",
        FailedAgain => "closed, since its replay failed again as a new message",
        Processed => "already processed",
        Discarded => "discarded",
        Duplicate => "closed as a duplicate",
        Returned => "back in its dead-letter queue",
    }
}

/// Why Nixie, not a person, changed a message after sending it.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type, strum::IntoStaticStr)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Finding {
    Receipt,
    RecordedAsDone,
    NeverRecorded,
    Idempotent,
}
