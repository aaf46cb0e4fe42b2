//! Whether a plan needs a second person.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nixie_api::{Action, PlanLine, Target, Verdict};

use super::words;
use crate::{
    Nixie,
    message::approval::{Guarded, Threshold},
    store::Share,
};

/// One sentence for each rule that it meets. A rule for a pattern counts all its origins together.
pub fn reasons(nixie: &Nixie, action: Action, lines: &[PlanLine], shares: &[Share]) -> Vec<String> {
    let lines: HashMap<_, _> = lines.iter().map(|line| (line.id, line)).collect();
    let mut counts = BTreeMap::<_, i64>::new();
    for Share { line, origin, count, .. } in shares {
        let Some(line) =
            lines.get(line).filter(|line| matches!(line.verdict, Verdict::Send | Verdict::Apply))
        else {
            continue;
        };
        // Of a send, only a forced one has a reason.
        let mut kinds = Guarded::of(action, line.reason.is_some()).to_vec();
        let redirected = nixie
            .vhost(&origin.broker, &origin.vhost)
            .map(|vhost| vhost.redirected(&origin.queue).clone());
        let usual_target =
            Target { queue: redirected.unwrap_or_else(|| origin.queue.clone()), ..origin.clone() };
        // Sent elsewhere, a message is closed and its work is not done.
        let goes_elsewhere = line
            .target
            .as_ref()
            .is_some_and(|target| *target != usual_target && !origin.queue.is_empty());
        kinds.extend(goes_elsewhere.then_some(Guarded::Discard));
        // Naming another target must not shed the origin's rules, nor dodge the target's.
        let targets =
            line.target.iter().filter(|_| action == Action::Replay).chain([&usual_target]);
        let mut rules = BTreeSet::new();
        for entries in targets.filter_map(|target| nixie.origins.of(target, Some(&origin.queue))) {
            for (name, approval) in entries.approvals() {
                rules.extend(
                    kinds
                        .iter()
                        .filter_map(|kind| Some((name.to_owned(), *kind, *approval.get(kind)?))),
                );
            }
        }
        rules.into_iter().for_each(|rule| *counts.entry(rule).or_default() += count);
    }
    let reason = |((name, kind, Threshold(free)), count): ((String, Guarded, _), i64)| {
        let above = if free == 0 {
            "any message".into()
        } else {
            format!("more than {}", words::messages(free))
        };
        let of = if name == "*" { String::new() } else { format!(" of {name}") };
        (count > free).then(|| format!("It takes a second person to {kind} {above}{of}."))
    };
    counts.into_iter().filter_map(reason).collect()
}
