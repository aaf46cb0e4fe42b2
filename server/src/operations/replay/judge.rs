//! Gives a message that could be sent its verdict. A plan and its run both judge here.

use std::collections::HashMap;

use nixie_api::{MessageId, OperationId, Verdict};

use super::ready::Ready;
use crate::{
    Result,
    checks::{Asker, Status},
    message::{
        dedup::{self, Ahead, Claims},
        verdict::{Hold, Holds, Ruling},
    },
    store::{Reader, Standing},
};

/// Has the consumers' records answer for those of the messages whose origin has a check.
pub async fn ask(asker: &mut Asker, batch: Vec<&mut Ready>) {
    let slots = batch.into_iter().flat_map(|ready| {
        [
            (&ready.question, &mut ready.answer),
            (&ready.original_question, &mut ready.original_answer),
        ]
    });
    let (questions, slots): (Vec<_>, Vec<_>) =
        slots.filter_map(|(question, slot)| Some((question.as_ref()?, slot))).unzip();
    let answers = asker.ask(&questions).await;
    slots.into_iter().zip(answers).for_each(|(slot, answer)| *slot = Some(answer));
}

/// What the database knows that bears on a batch.
pub struct Evidence {
    pub standings: Vec<Standing>,
    pub claims: Claims,
    /// For a message that must wait for another with its ordering key: that one.
    pub earlier: HashMap<MessageId, MessageId>,
}

impl Evidence {
    /// In a run, the duplicates of its own plan hold nothing up.
    pub async fn gather(
        reader: &mut Reader,
        ids: &[MessageId],
        batch: &[&Ready],
        run: Option<OperationId>,
    ) -> Result<Self> {
        let ordered = batch.iter().filter(|ready| ready.order_key.is_some());
        let ordered: Vec<_> = ordered.map(|ready| ready.work.id).collect();
        Ok(Self {
            standings: reader.standings(ids).await?,
            claims: reader.claims(&Vec::from_iter(batch.iter().map(|ready| &ready.work))).await?,
            earlier: match ordered.is_empty() {
                true => HashMap::new(),
                false => reader.unfinished_before(&ordered, run).await?,
            },
        })
    }

    /// Puts the message ahead of those that follow if it is to be sent.
    pub fn rule(
        &self,
        ready: &mut Ready,
        ahead: &mut Ahead,
        force: impl FnOnce(&Holds) -> bool,
    ) -> Ruling {
        let work = &mut ready.work;
        if ready.answer == Some(Ok(Status::Done)) {
            return Ruling::Processed;
        }
        let standing = self
            .standings
            .binary_search_by_key(&work.id, |one| one.id)
            .ok()
            .map(|index| &self.standings[index]);
        // Even `not_done` does not tell that it is not waiting in its target.
        let is_suspect = standing.is_some_and(|one| one.is_suspect);
        let doubts = [
            is_suspect.then_some(Hold::Unrecorded),
            ready.has_doubtful_values.then_some(Hold::DoubtfulValues),
        ];
        let by_suspicion = Holds::from_iter(doubts.into_iter().flatten().map(|hold| (hold, None)));
        // A return claims nothing, so no twin bears on it.
        if work.keys.is_empty() {
            return Ruling::of(by_suspicion, force);
        }
        if let Some(&Standing { discarded_twin, edited_twin, .. }) = standing {
            (work.discarded_twin, work.edited_twin) = (discarded_twin, edited_twin);
        }
        let mut holds = match dedup::judge(work, &self.claims, ahead) {
            duplicate @ Ruling::Duplicate { .. } => return duplicate,
            Ruling::Held(holds) => holds,
            _ => Holds::new(),
        };
        holds.extend(self.earlier.get(&work.id).map(|earlier| (Hold::Behind, Some(*earlier))));
        holds.extend(by_suspicion);
        holds.extend(ready.has_two_configs.then_some((Hold::TwoConfigs, None)));
        // No answer is no sign: what was edited was often malformed.
        if let Some(Ok(Status::Done | Status::InProgress)) = ready.original_answer {
            holds.push((Hold::OriginalRecorded, None));
        }
        let by_records = match &ready.answer {
            Some(Ok(Status::InProgress)) => Some(Hold::InProgress),
            Some(Err(problem)) => Some(Hold::Unanswered(problem.clone())),
            _ => None,
        };
        let is_final = ready.is_strict && by_records.is_some();
        let by_records = by_records.into_iter().chain(is_final.then_some(Hold::Strict));
        holds.extend(by_records.map(|hold| (hold, None)));

        let ruling = Ruling::of(holds, |holds| !is_final && force(holds));
        if ruling.verdict() == Verdict::Send {
            ahead.add(work);
        }
        ruling
    }
}
