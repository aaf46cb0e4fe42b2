//! Decides whether sending a message would do the same work twice.

use std::collections::{BTreeMap, HashMap};

use nixie_api::{MessageId, OperationId, Target, Timestamp};

use super::{
    digest::{Digest, digest},
    state::AttemptState,
    verdict::{Hold, Ruling},
};

pub fn id_key(message_id: &str) -> Digest {
    digest(&[b"id", message_id.as_bytes()])
}

/// The key as it is claimed. One event that fails at two subscribers is two pieces of work.
pub fn scoped(key: &Digest, target: &Target) -> Digest {
    digest(&[target.broker.as_bytes(), target.vhost.as_bytes(), target.queue.as_bytes(), key])
}

/// Those of a message before any edit.
#[derive(Clone, Copy, sqlx::FromRow)]
pub struct CapturedKeys {
    /// Of its id, or else of its body. A second death has its first's.
    pub dedup_key: Digest,
    business_key: Option<Digest>,
    first_business_key: Option<Digest>,
}

/// Those of the revision that is sent.
pub struct SentKeys {
    /// Of its id, or else of its body: as it is stored, and as it goes out.
    pub own: [Digest; 2],
    pub has_id: bool,
    pub business: Option<Digest>,
}

/// What an attempt claims: the keys of its message as it first died, as it was captured, and as it is
/// sent. So no edit hides it from its twins. The body counts only where nothing better tells the work.
pub fn claimed_keys(captured: CapturedKeys, sent: SentKeys, target: &Target) -> Vec<Digest> {
    let versions =
        [captured.first_business_key, captured.business_key].map(|key| (captured.dedup_key, key));
    let versions = versions.into_iter().chain(sent.own.map(|own| (own, sent.business)));
    let keys = |(own, business): (_, Option<_>)| {
        [business, (sent.has_id || business.is_none()).then_some(own)]
    };
    let keys = versions.flat_map(keys).flatten();
    let mut keys: Vec<_> = keys.map(|key| scoped(&key, target)).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// A message, as far as duplicates are concerned.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub id: MessageId,
    /// Scoped, and without repeats.
    pub keys: Vec<Digest>,
    /// Equal for messages that a consumer could not tell apart.
    pub fingerprint: Digest,
    /// Whether it has an id or a business key. An equal body alone does not prove a twin.
    pub identified: bool,
    /// Scoped, and one of `keys`.
    pub business_key: Option<Digest>,
    /// Earlier claims have expired, where its origin sets a window.
    pub window_start: Option<Timestamp>,
    /// Without it, a twin may be the same event at another subscriber.
    pub has_origin: bool,
    pub may_be_retrying: bool,
    pub discarded_twin: Option<MessageId>,
    /// A twin that someone corrected and that is still to be done, where this one is unedited.
    pub edited_twin: Option<MessageId>,
}

impl Work {
    /// Two tenants may use one id. Where there is a business key, a twin must have that.
    fn twin_keys(&self) -> &[Digest] {
        if self.business_key.is_some() { self.business_key.as_slice() } else { &self.keys }
    }
}

/// An earlier attempt's hold on a key.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Claim {
    pub key: Digest,
    pub turn: i64,
    pub fingerprint: Digest,
    pub message_id: MessageId,
    pub operation_id: OperationId,
    pub state: AttemptState,
    pub written_at: Timestamp,
    /// The newest message and operation at the time of the attempt.
    pub last_message_id: MessageId,
    pub last_operation_id: OperationId,
}

/// The claims that concern a batch, by key, oldest first.
#[derive(Default)]
pub struct Claims(HashMap<Digest, Vec<Claim>>);

impl FromIterator<Claim> for Claims {
    fn from_iter<I: IntoIterator<Item = Claim>>(claims: I) -> Self {
        let mut by_key = HashMap::<_, Vec<Claim>>::new();
        for claim in claims {
            by_key.entry(claim.key).or_default().push(claim);
        }
        Self(by_key)
    }
}

impl Claims {
    fn on<'a>(&'a self, work: &'a Work) -> impl Iterator<Item = &'a Claim> {
        work.twin_keys().iter().filter_map(|key| self.0.get(key)).flatten()
    }

    /// The first turn on the key that nobody has taken.
    pub fn next_turn(&self, key: &Digest) -> i64 {
        self.0.get(key).and_then(|claims| claims.last()).map_or(0, |claim| claim.turn + 1)
    }

    /// Whether another operation claimed the work after this one was planned. A force covers
    /// only what its plan showed.
    pub fn are_news_to(&self, operation: OperationId, work: &Work) -> bool {
        self.newest(work)
            .any(|claim| claim.operation_id != operation && claim.last_operation_id >= operation)
    }

    fn newest<'a>(&'a self, work: &'a Work) -> impl Iterator<Item = &'a Claim> {
        let stands = |claim: &&Claim| {
            let is_settled = matches!(claim.state, AttemptState::Confirmed | AttemptState::Proved);
            !is_settled || Some(claim.written_at) >= work.window_start
        };
        work.keys.iter().filter_map(move |key| self.0.get(key)?.iter().rfind(stands))
    }
}

/// The messages that go ahead of the one being judged, and have no claims yet.
#[derive(Default)]
pub struct Ahead {
    /// By key, a place in `messages`. A hash table grows by doubling, which wastes memory on a large plan.
    first: BTreeMap<HalfDigest, u32>,
    /// Each with its fingerprint.
    messages: Vec<(MessageId, HalfDigest)>,
    /// Only forced messages share a key, so this is usually empty.
    forced: HashMap<(HalfDigest, HalfDigest), MessageId>,
}

/// Two that are equal by chance can only keep a message from being sent, since a
/// duplicate is closed by its whole fingerprint.
type HalfDigest = [u8; 8];

fn half(digest: &Digest) -> HalfDigest {
    std::array::from_fn(|index| digest[index])
}

impl Ahead {
    pub fn add(&mut self, work: &Work) {
        let (fingerprint, place) = (half(&work.fingerprint), self.messages.len() as u32);
        self.messages.push((work.id, fingerprint));
        for key in work.keys.iter().map(half) {
            if *self.first.entry(key).or_insert(place) != place {
                self.forced.entry((key, fingerprint)).or_insert(work.id);
            }
        }
    }

    fn first_with(&self, key: &HalfDigest) -> Option<&(MessageId, HalfDigest)> {
        self.messages.get(*self.first.get(key)? as usize)
    }

    fn twin_of(&self, work: &Work) -> Option<MessageId> {
        let wanted = half(&work.fingerprint);
        work.twin_keys().iter().map(half).find_map(|key| match self.first_with(&key)? {
            (id, fingerprint) if *fingerprint == wanted => Some(*id),
            _ => self.forced.get(&(key, wanted)).copied(),
        })
    }

    /// With whether it has the same fingerprint.
    fn rival_of(&self, work: &Work) -> Option<(MessageId, bool)> {
        let (id, fingerprint) = work.keys.iter().find_map(|key| self.first_with(&half(key)))?;
        Some((*id, *fingerprint == half(&work.fingerprint)))
    }
}

pub fn judge(work: &Work, claims: &Claims, ahead: &Ahead) -> Ruling {
    if work.identified && work.has_origin {
        if let Some(twin) = ahead.twin_of(work) {
            return Ruling::Duplicate { twin, in_plan: true };
        }
        let sent_since_capture = |claim: &&Claim| {
            claim.fingerprint == work.fingerprint
                && claim.state != AttemptState::InDoubt
                && claim.last_message_id >= work.id
                && claim.message_id != work.id
        };
        if let Some(claim) = claims.on(work).find(sent_since_capture) {
            return Ruling::Duplicate { twin: claim.message_id, in_plan: false };
        }
    }

    let is_twin = claims.on(work).any(|claim| claim.fingerprint == work.fingerprint);
    let clash = |is_alike: bool| match (is_alike, work.identified) {
        (true, true) if !work.has_origin => Hold::UnknownOrigin,
        (true, true) if work.business_key.is_some() && !is_twin => Hold::OtherBodySameKey,
        (true, true) => Hold::FailedAfterTwin,
        (_, false) => Hold::SameBodyOnly,
        (false, true) if work.business_key.is_some() => Hold::OtherBodySameKey,
        (false, true) => Hold::OtherBody,
    };
    let (hold, twin) = if let Some(claim) = claims.newest(work).next() {
        let hold = match claim.state {
            AttemptState::InDoubt => Hold::TwinInDoubt,
            _ if claim.message_id == work.id => Hold::SentBefore,
            _ => clash(claim.fingerprint == work.fingerprint),
        };
        (hold, claim.message_id)
    } else if let Some(twin) = work.discarded_twin {
        (Hold::TwinDiscarded, twin)
    } else if let Some(twin) = work.edited_twin {
        (Hold::TwinEdited, twin)
    } else if let Some((twin, is_alike)) = ahead.rival_of(work) {
        (clash(is_alike), twin)
    } else if work.may_be_retrying {
        (Hold::MayBeRetrying, work.id)
    } else {
        return Ruling::Send;
    };
    Ruling::Held(vec![(hold, Some(twin))])
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: Digest = [1; 16];

    fn work(id: MessageId, body: u8) -> Work {
        Work {
            id,
            keys: vec![KEY],
            fingerprint: [body; 16],
            identified: true,
            has_origin: true,
            ..Work::default()
        }
    }

    /// The claim of message 1, with body 1, made when message 5 was the newest.
    fn claimed(state: AttemptState) -> Claims {
        let claim = Claim {
            key: KEY,
            turn: 0,
            fingerprint: [1; 16],
            message_id: 1,
            operation_id: 1,
            state,
            written_at: at(100),
            last_message_id: 5,
            last_operation_id: 1,
        };
        [claim].into_iter().collect()
    }

    fn at(micros: i64) -> Timestamp {
        Timestamp::from_micros(micros).unwrap()
    }

    fn held(hold: Hold, twin: MessageId) -> Ruling {
        Ruling::Held(vec![(hold, Some(twin))])
    }

    #[test]
    fn a_claim_makes_a_duplicate_only_of_an_exact_twin_captured_before_it() {
        use AttemptState::*;
        let within = |start, work| Work { window_start: Some(at(start)), ..work };
        let anonymous = Work { identified: false, ..work(2, 1) };
        let duplicate = Ruling::Duplicate { twin: 1, in_plan: false };
        for (work, state, expected) in [
            (work(5, 1), Confirmed, duplicate.clone()),
            (work(5, 1), Pending, duplicate.clone()),
            (work(1, 1), Proved, held(Hold::SentBefore, 1)),
            (within(100, work(6, 1)), Confirmed, held(Hold::FailedAfterTwin, 1)),
            (within(101, work(6, 1)), Confirmed, Ruling::Send),
            (within(101, work(6, 1)), InDoubt, held(Hold::TwinInDoubt, 1)),
            (within(101, work(5, 1)), Confirmed, duplicate),
            (work(6, 1), Confirmed, held(Hold::FailedAfterTwin, 1)),
            (work(2, 2), Confirmed, held(Hold::OtherBody, 1)),
            (work(2, 1), InDoubt, held(Hold::TwinInDoubt, 1)),
            (Work { has_origin: false, ..work(2, 1) }, Confirmed, held(Hold::UnknownOrigin, 1)),
            (
                Work { keys: Vec::new(), may_be_retrying: true, ..work(2, 1) },
                Confirmed,
                held(Hold::MayBeRetrying, 2),
            ),
            (anonymous, Confirmed, held(Hold::SameBodyOnly, 1)),
            (Work { keys: vec![[2; 16]], ..work(2, 1) }, Confirmed, Ruling::Send),
        ] {
            assert_eq!(judge(&work, &claimed(state), &Ahead::default()), expected, "{work:?}");
        }
    }

    #[test]
    fn a_twin_of_a_forced_message_in_the_same_plan_is_a_duplicate() {
        let mut ahead = Ahead::default();
        ahead.add(&work(1, 1));
        ahead.add(&work(2, 2));
        let judge = |work| judge(&work, &Claims::default(), &ahead);
        assert_eq!(judge(work(3, 1)), Ruling::Duplicate { twin: 1, in_plan: true });
        assert_eq!(judge(work(3, 2)), Ruling::Duplicate { twin: 2, in_plan: true });
        assert_eq!(judge(work(3, 3)), held(Hold::OtherBody, 1));
    }

    #[test]
    fn what_a_person_did_to_a_twin_holds_the_message() {
        let judge = |work| judge(&work, &Claims::default(), &Ahead::default());
        let discarded = Work { discarded_twin: Some(7), ..work(1, 1) };
        let edited = Work { edited_twin: Some(8), ..work(1, 1) };
        assert_eq!(judge(discarded), held(Hold::TwinDiscarded, 7));
        assert_eq!(judge(edited), held(Hold::TwinEdited, 8));
    }
}
