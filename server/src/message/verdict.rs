//! What a plan decides about one message, and the words for it.

use nixie_api::{MessageId, MessageState, Verdict};

use super::state;

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Send,
    Apply,
    /// Held, but an operator chose to send it.
    Forced {
        hold: Hold,
        twin: MessageId,
    },
    Duplicate {
        twin: MessageId,
        in_plan: bool,
    },
    Held {
        hold: Hold,
        twin: MessageId,
    },
    Blocked(String),
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Hold {
    #[strum(to_string = "Another message has the same id but other content or another origin.")]
    OtherBody,
    #[strum(to_string = "It has no id, and another message has the same body.")]
    SameBodyOnly,
    #[strum(to_string = "It was captured after its twin was replayed.")]
    FailedAfterTwin,
    #[strum(to_string = "Its twin is in doubt.")]
    TwinInDoubt,
    #[strum(to_string = "Its twin was discarded.")]
    TwinDiscarded,
    #[strum(to_string = "Its twin was edited, and it was not.")]
    TwinEdited,
    #[strum(to_string = "It has a twin, but the two may have failed at different subscribers.")]
    UnknownOrigin,
    #[strum(
        to_string = "Its consumer rejects every failed try, and a retry may have succeeded since."
    )]
    MayBeRetrying,
}

impl Ruling {
    pub fn in_wrong_state(state: MessageState) -> Self {
        Self::Blocked(format!("It is {}.", state::in_words(state)))
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Send | Self::Forced { .. } => Verdict::Send,
            Self::Apply => Verdict::Apply,
            Self::Duplicate { .. } => Verdict::Duplicate,
            Self::Held { .. } => Verdict::Held,
            Self::Blocked(_) => Verdict::Blocked,
        }
    }

    /// Names no message, so that a plan can count equal reasons together.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Send | Self::Apply => None,
            Self::Forced { hold, .. } => Some(format!("Forced. {hold}")),
            Self::Duplicate { in_plan: true, .. } => Some("Its twin is in this plan.".into()),
            Self::Duplicate { .. } => Some("Its twin was already replayed.".into()),
            Self::Held { hold, .. } => Some(hold.to_string()),
            Self::Blocked(reason) => Some(reason.clone()),
        }
    }

    pub fn twin(&self) -> Option<MessageId> {
        match *self {
            Self::Forced { twin, .. } | Self::Duplicate { twin, .. } | Self::Held { twin, .. } => {
                Some(twin)
            }
            Self::Send | Self::Apply | Self::Blocked(_) => None,
        }
    }
}
