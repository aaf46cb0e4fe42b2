//! What a plan decides about one message, and the words for it.

use nixie_api::{MessageId, MessageState, Verdict};

use super::state;

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Send,
    Apply,
    /// Held, but an operator chose to send it.
    Forced(Holds),
    Duplicate {
        twin: MessageId,
        in_plan: bool,
    },
    Processed,
    Unchanged,
    /// Unchanged, because an edit has already done the same.
    AlreadyRepaired,
    Held(Holds),
    Blocked(String),
}

/// Each with the other message that it speaks of, if there is one.
pub type Holds = Vec<(Hold, Option<MessageId>)>;

#[derive(Clone, Debug, PartialEq, strum::Display, strum::EnumDiscriminants)]
#[strum_discriminants(derive(strum::IntoStaticStr), strum(serialize_all = "snake_case"))]
pub enum Hold {
    #[strum(to_string = "Another message has the same id but other content or another origin.")]
    OtherBody,
    #[strum(to_string = "Another message has the same id or business key, but other content.")]
    OtherBodySameKey,
    #[strum(to_string = "It was replayed before, and then restored.")]
    SentBefore,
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
    #[strum(to_string = "An earlier message with its ordering key is not done.")]
    Behind,
    #[strum(
        to_string = "It or its twin may have been sent unrecorded: it was in a backup that was restored, or was imported as sent."
    )]
    Unrecorded,
    #[strum(
        to_string = "It was imported from \"Get messages\", and a header with a fraction may have the wrong value. Check it, and edit it."
    )]
    DoubtfulValues,
    #[strum(to_string = "The consumer's records say that it is in progress.")]
    InProgress,
    #[strum(to_string = "The consumer's records have the work that it named before it was edited.")]
    OriginalRecorded,
    #[strum(
        to_string = "Its origin and its target have different business keys or checks, and only one counts."
    )]
    TwoConfigs,
    #[strum(to_string = "The consumer's records gave no answer. {0}")]
    Unanswered(String),
    #[strum(to_string = "Its origin is strict, so this cannot be forced.")]
    Strict,
}

impl Hold {
    /// Stored, and so never to change.
    pub fn code(&self) -> &'static str {
        HoldDiscriminants::from(self).into()
    }

    /// Whether all of these codes are of holds that end by themselves.
    pub fn are_passing(codes: &str) -> bool {
        let passing =
            [Self::Behind, Self::InProgress, Self::Unanswered(String::new()), Self::Strict];
        codes.split(' ').all(|code| passing.iter().any(|hold| hold.code() == code))
    }
}

pub const ALREADY_REPAIRED: &str = "already_repaired";

impl Ruling {
    pub fn of(holds: Holds, force: impl FnOnce(&Holds) -> bool) -> Self {
        match holds {
            _ if holds.is_empty() => Self::Send,
            _ if force(&holds) => Self::Forced(holds),
            _ => Self::Held(holds),
        }
    }

    pub fn in_wrong_state(state: MessageState) -> Self {
        Self::Blocked(format!("It is {}.", state::in_words(state)))
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Send | Self::Forced(_) => Verdict::Send,
            Self::Apply => Verdict::Apply,
            Self::Duplicate { .. } => Verdict::Duplicate,
            Self::Processed => Verdict::Processed,
            Self::Unchanged | Self::AlreadyRepaired => Verdict::Unchanged,
            Self::Held(_) => Verdict::Held,
            Self::Blocked(_) => Verdict::Blocked,
        }
    }

    /// Names no message, so that a plan can count equal reasons together.
    pub fn reason(&self) -> Option<String> {
        let all = |holds: &Holds| {
            Vec::from_iter(holds.iter().map(|(hold, _)| hold.to_string())).join(" ")
        };
        match self {
            Self::Send | Self::Apply => None,
            Self::AlreadyRepaired => {
                Some("An edit has already left nothing to change in it.".into())
            }
            Self::Unchanged => Some("There is nothing to change in it.".into()),
            Self::Forced(holds) => Some(format!("Forced. {}", all(holds))),
            Self::Duplicate { in_plan: true, .. } => Some("Its twin is in this plan.".into()),
            Self::Duplicate { .. } => Some("Its twin was already replayed.".into()),
            Self::Processed => Some("The consumer's records say that it is done.".into()),
            Self::Held(holds) => Some(all(holds)),
            Self::Blocked(reason) => Some(reason.clone()),
        }
    }

    /// What later steps go by, since the words of a reason may change.
    pub fn codes(&self) -> Option<String> {
        match self {
            Self::Forced(holds) | Self::Held(holds) => {
                Some(Vec::from_iter(holds.iter().map(|(hold, _)| hold.code())).join(" "))
            }
            Self::AlreadyRepaired => Some(ALREADY_REPAIRED.into()),
            _ => None,
        }
    }

    pub fn related(&self) -> Option<MessageId> {
        match self {
            Self::Forced(holds) | Self::Held(holds) => holds.iter().find_map(|(_, other)| *other),
            Self::Duplicate { twin, .. } => Some(*twin),
            _ => None,
        }
    }
}
