//! Puts a batch of questions, each to its own check.

use std::{collections::HashMap, sync::Arc};

use super::{Answer, Check};
use crate::query::Field;

/// After this many in a row, a million messages do not go on to wait for a timeout each.
const MOST_FAILURES: u32 = 2;

pub struct Question {
    pub check: Arc<Check>,
    pub fields: Vec<Field>,
    pub values: Vec<String>,
}

#[derive(Default)]
pub struct Asker {
    /// By the address of the check: how often in a row it has failed, and why.
    failures: HashMap<usize, (u32, String)>,
}

impl Asker {
    /// One answer for each, in order.
    pub async fn ask(&mut self, questions: &[&Question]) -> Vec<Answer> {
        let mut by_check = HashMap::<_, Vec<_>>::new();
        for (position, question) in questions.iter().enumerate() {
            by_check.entry(Arc::as_ptr(&question.check).addr()).or_default().push(position);
        }
        let mut answers = vec![Err(String::new()); questions.len()];
        for (address, positions) in by_check {
            let own: Vec<_> = positions.iter().map(|at| questions[*at]).collect();
            let (failures, problem) = self.failures.remove(&address).unwrap_or_default();
            let answered = match failures {
                ..MOST_FAILURES => own[0].check.ask(&own).await,
                _ => Err(problem),
            };
            let answered = answered.unwrap_or_else(|problem| {
                self.failures.insert(address, (failures + 1, problem.clone()));
                vec![Err(problem); positions.len()]
            });
            positions.into_iter().zip(answered).for_each(|(at, answer)| answers[at] = answer);
        }
        answers
    }

    /// Why some check failed when it was last asked.
    pub fn problem(&self) -> Option<&str> {
        self.failures.values().next().map(|(_, problem)| problem.as_str())
    }
}
