//! One suite for both databases.

use std::time::Duration;

use nixie_api::{Action, MessageState, OperationRequest, Target, Timestamp};
use proptest::{
    collection::vec, prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner,
};
use strum::VariantArray;
use uuid::Uuid;

use super::{sql::sql, testing::on_both_databases, *};
use crate::{
    message::{Content, dedup::Work, facts::Facts, state::Event},
    payload::Decoder,
    query::{self, Document, Sieve, Text},
    search::Search,
};

on_both_databases!(
    a_full_batch_is_stored_whole_or_not_at_all,
    each_event_moves_exactly_the_states_in_its_row,
    a_key_is_claimed_once_until_its_attempt_certainly_fails,
    a_lease_that_changed_hands_is_never_held_again,
    sql_agrees_with_the_evaluator,
    searches_are_exact_wherever_the_index_stands,
);

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_micros(0).unwrap() + Duration::from_secs(seconds)
}

/// Stores a message for each of the facts, with every byte in its body.
async fn capture(writer: &mut Writer, facts: impl Iterator<Item = Facts>) -> Content {
    let content = Content { body: (0..=255).collect(), ..Content::default() };
    capture_content(writer, facts, &content).await;
    content
}

async fn capture_content(
    writer: &mut Writer,
    facts: impl Iterator<Item = Facts>,
    content: &Content,
) {
    let facts = Vec::from_iter(facts);
    let queue = Target { broker: "b".into(), vhost: "/".into(), queue: "dlq".into() };
    let queue = writer.register_queue(&queue).await.unwrap();
    let new = |facts| NewMessage {
        arrival: Arrival::new(queue, "host", at(100)),
        content,
        derived: Derived {
            facts,
            routing_key: "",
            group_key: Facts::group_key(facts, "b", "/"),
            dedup_key: [0; 16],
            twin_key: [0; 16],
            order_key: None,
            business_key: None,
        },
        parent: None,
    };
    writer
        .insert_messages(&facts.iter().map(new).collect::<Vec<_>>(), Some(at(100)))
        .await
        .unwrap();
}

fn plain(count: usize) -> impl Iterator<Item = Facts> {
    std::iter::repeat_n(Facts::default(), count)
}

async fn a_full_batch_is_stored_whole_or_not_at_all(store: Store) {
    capture(&mut store.write().await.unwrap(), plain(BATCH)).await;
    assert_eq!(store.read().await.unwrap().message(1).await.unwrap(), None);

    let mut writer = store.write().await.unwrap();
    let content = capture(&mut writer, plain(BATCH)).await;
    writer.commit().await.unwrap();
    let wanted: Vec<_> = (1..=BATCH as i64).map(|id| (id, 0)).collect();
    assert_eq!(
        store.read().await.unwrap().first_contents(&wanted, HELD_BYTES).await.unwrap(),
        vec![content; BATCH]
    );
}

async fn each_event_moves_exactly_the_states_in_its_row(store: Store) {
    use MessageState::*;
    let mut writer = store.write().await.unwrap();
    capture(&mut writer, plain(1)).await;
    for (event, from, to) in [
        (Event::AttemptWritten, &[Open][..], Replaying),
        (Event::Confirmed, &[Replaying], Replayed),
        (Event::Refused, &[Replaying], Open),
        (Event::OutcomeUnknown, &[Replaying], InDoubt),
        (Event::SettledSent, &[InDoubt], Replayed),
        (Event::SettledNotSent, &[InDoubt], Open),
        (Event::DiedAgain, &[Replaying, InDoubt, Replayed], FailedAgain),
        (Event::Discard, &[Open], Discarded),
        (Event::ClosedAsDuplicate, &[Open], Duplicate),
        (Event::Proved, &[Open, Replaying, InDoubt, Replayed], Processed),
        (Event::PutBack, &[Replaying, InDoubt], Returned),
        (Event::Restore, &[Discarded, Duplicate, Processed, Returned], Open),
    ] {
        for &before in MessageState::VARIANTS {
            writer.run(sql!("UPDATE messages SET state = ?", before)).await.unwrap();
            writer.apply(event, &[1]).await.unwrap();
            let after = writer.message(1).await.unwrap().unwrap().state;
            assert_eq!(
                after,
                if from.contains(&before) { to } else { before },
                "{event:?} on {before}"
            );
        }
    }
}

async fn a_key_is_claimed_once_until_its_attempt_certainly_fails(store: Store) {
    let attempt = async |message_id, events: &[Event]| {
        let (id, fingerprint) = (Uuid::now_v7(), [0; 16]);
        let attempt = NewAttempt {
            body_sha256: [0; 32],
            id,
            message_id,
            revision: 0,
            target: "q",
            sent_key: [0; 16],
            sent_payload: [0; 16],
            fingerprint,
            is_return: false,
            check_at: None,
        };
        let claim = NewClaim { key: [7; 16], turn: 0, attempt_id: id, fingerprint };
        let mut writer = store.write().await?;
        writer.insert_attempts(1, &[attempt], &[claim], at(0)).await?;
        for event in [Event::AttemptWritten].iter().chain(events) {
            writer.apply(*event, &[message_id]).await?;
        }
        writer.commit().await
    };
    let mut writer = store.write().await.unwrap();
    capture(&mut writer, plain(3)).await;
    let request = &OperationRequest::new(Action::Replay);
    writer
        .insert_operation(NewOperation { person: "test", sight: &Sight::default(), request }, at(0))
        .await
        .unwrap();
    writer.commit().await.unwrap();

    attempt(1, &[Event::Refused]).await.unwrap();
    attempt(1, &[Event::OutcomeUnknown, Event::SettledNotSent]).await.unwrap();
    // A second death often beats the confirm, which then changes nothing.
    attempt(1, &[Event::DiedAgain, Event::Confirmed]).await.unwrap();
    attempt(2, &[Event::OutcomeUnknown]).await.unwrap();
    let refused = attempt(3, &[]).await.unwrap_err();
    assert!(refused.as_database_error().unwrap().is_unique_violation(), "{refused}");

    let work = Work { keys: vec![[7; 16]], ..Work::default() };
    let mut reader = store.read().await.unwrap();
    assert_eq!(reader.claims(&[&work]).await.unwrap().next_turn(&[7; 16]), 1);
    let states: Vec<_> =
        reader.messages(&[1, 2, 3]).await.unwrap().iter().map(|message| message.state).collect();
    assert_eq!(states, [MessageState::FailedAgain, MessageState::InDoubt, MessageState::Open]);
}

async fn a_lease_that_changed_hands_is_never_held_again(store: Store) {
    let (first, second) = (Uuid::from_u128(1), Uuid::from_u128(2));
    let mut writer = store.write().await.unwrap();
    let old = writer.acquire_lease("job", &first, at(1), at(10)).await.unwrap().unwrap();
    writer.renew_leases(&first, &["job".into()], at(20)).await.unwrap();
    assert!(writer.acquire_lease("job", &second, at(19), at(29)).await.unwrap().is_none());
    let new = writer.acquire_lease("job", &second, at(20), at(30)).await.unwrap().unwrap();

    writer.release_lease(&old).await.unwrap();
    assert!(writer.is_held_by_another("job", &first, at(21)).await.unwrap());
    writer.release_lease(&new).await.unwrap();
    let again = writer.acquire_lease("job", &first, at(21), at(31)).await.unwrap().unwrap();
    for (lease, held) in [(old, false), (new, false), (again, true)] {
        assert_eq!(writer.holds(&lease).await.unwrap(), held);
    }
}

async fn sql_agrees_with_the_evaluator(store: Store) {
    let origins = [None, Some("pay"), Some("Pay"), Some("p%y")];
    let facts = (0..24).map(|number| Facts {
        origin: origins[number % 4].map(String::from),
        reason: (number % 3 == 0).then(|| "expired".into()),
        failed_at: (number % 2 == 0).then(|| at(number as u64 * 10)),
        ..Facts::default()
    });
    let mut writer = store.write().await.unwrap();
    let content = capture(&mut writer, facts).await;
    writer.apply(Event::Discard, &[2, 3, 5, 7, 11]).await.unwrap();
    let all = writer.messages(&Vec::from_iter(1..=24)).await.unwrap();

    let terms = "origin:pay origin:p%y origin:p* reason:expired state:open id:>9 id:<=4 group:1 group:3 queue:dlq \
                 vhost:x failed:>-100s captured:<-1s error:x abc";
    let queries = queries_of(terms);
    let mut runner = TestRunner::deterministic();
    for _ in 0..300 {
        let text = queries.new_tree(&mut runner).unwrap().current();
        let query = query::parse(&text, at(250)).unwrap();
        let matches = all.iter().filter(|message| {
            query.matches(&Document::new(message, Decoder::default().show(&content)))
        });
        let expected: Vec<_> = matches.map(|message| message.id).collect();

        let (filter, span) = (Filter::new(&query), Span::Range { after: 0, through: 24 });
        let mut found = writer.filtered_ids(&filter, span).await.unwrap();
        found.retain(|id| filter.is_exact() || expected.contains(id));
        assert_eq!(found, expected, "{text}");
        if filter.is_exact() {
            let page = writer.newest(&filter, 20, 4).await.unwrap();
            let newest = expected.iter().rev().filter(|id| **id < 20).take(4);
            assert!(page.iter().map(|message| &message.id).eq(newest), "{text}");
            assert_eq!(writer.count(&filter).await.unwrap(), expected.len() as i64, "{text}");
        }
    }
}

async fn searches_are_exact_wherever_the_index_stands(store: Store) {
    let spellings = r#""ORD-1" "ord-12" 12 12.0 "012" 1.2e1 -1.20 "\u0031\u0032" 10000000000000001 10000000000000000
        "订单审批" "\u8ba2\u5355" "ΟΔΟΣ" "İx" "a\"12" true null {"b":12} [1,"ORD-1"] "and" "0anyword0""#;
    let value = select(Vec::from_iter(spellings.split_whitespace()));
    let contents = (value.clone(), value.clone(), value).prop_map(|(a, b, header)| {
        let mut content =
            Content { body: format!(r#"{{"a":{a},"b":{b}}}"#).into(), ..Content::default() };
        content.envelope.headers.set("h", header.trim_matches('"').into());
        content
    });
    let terms = r#"ord-1 ORD-12 12 订单 审 οδοσ ΟΔΟΣ İx and ord* body.a:12 body.b:1.2e1 body.a:-1.2 body.a:"012" body.b:ORD-1
        body.a:10000000000000001 body.a.b:12 body.b:true body.a:ΟΔΟΣ body.b:>5 header.h:12 header.h:订单审批 id:>20"#;
    let queries = queries_of(terms);
    let mut runner = TestRunner::deterministic();
    let mut next_content = || contents.new_tree(&mut runner).unwrap().current();

    // Of 60 messages 40 are indexed, and every third of those is then edited again.
    let mut writer = store.write().await.unwrap();
    capture(&mut writer, plain(60)).await;
    let mut current = Vec::new();
    for id in 1..=60 {
        let mut content = Content::default();
        for number in 1..=if id <= 40 && id % 3 == 0 { 2 } else { 1 } {
            content = next_content();
            let revision = NewRevision {
                message_id: id,
                number,
                content: &content,
                actor: None,
                note: None,
                at: at(0),
            };
            writer.insert_revisions(&[revision]).await.unwrap();
            if id <= 40 && (number == 1 || id % 2 == 0) {
                let words = Document::new(
                    &writer.message(id).await.unwrap().unwrap(),
                    Decoder::default().show(&content),
                )
                .text
                .words();
                writer
                    .index(&[IndexEntry { id, revision: number, words, sieve: None }])
                    .await
                    .unwrap();
            }
        }
        current.push((writer.message(id).await.unwrap().unwrap(), content));
    }
    // Sieves cover 36 to 140, and then 151 to 250 behind a gap.
    let mut sifted = Vec::from_iter(current[35..].iter().map(|(_, content)| content.clone()));
    for id in 61..=250 {
        let content = next_content();
        capture_content(&mut writer, plain(1), &content).await;
        current.push((writer.message(id).await.unwrap().unwrap(), content.clone()));
        sifted.push(content);
    }
    let (facts, decoder) = (Default::default(), Decoder::default());
    for (first, last) in [(36, 60), (61, 140), (151, 250)] {
        let batch = &sifted[first - 36..=last - 36];
        let sieve = Sieve::of(batch, |content| Text::of(content, &facts, &decoder), || true);
        assert!(sieve.passing(&["ord 1".into()]).count() < (last - first) * 3 / 4);
        writer.insert_sieve(first as i64, &sieve).await.unwrap();
    }
    assert_eq!(writer.unindexed().await.unwrap(), [3, 9, 15, 21, 27, 33, 39]);
    writer.commit().await.unwrap();

    let (mut narrowed, mask) = (0, Default::default());
    for text in terms
        .split_whitespace()
        .map(String::from)
        .chain((0..200).map(|_| queries.new_tree(&mut runner).unwrap().current()))
    {
        let query = query::parse(&text, at(0)).unwrap();
        let matches = current.iter().rev().filter(|(message, content)| {
            query.matches(&Document::new(message, Decoder::default().show(content)))
        });
        let expected: Vec<_> = matches.map(|(message, _)| message.clone()).collect();
        assert_eq!(
            Search { store: &store, decoder: &Decoder::default(), mask: &mask }
                .messages(&query, i64::MAX, 250)
                .await
                .unwrap()
                .items,
            expected,
            "{text}"
        );
        narrowed += usize::from(query.lookups().is_some() && !expected.is_empty());
    }
    assert!(narrowed > 40, "only {narrowed} searches used the index");
    assert!(store.read().await.unwrap().with_words("ord 12").await.unwrap().len() < 20);
}

fn queries_of(terms: &str) -> impl Strategy<Value = String> + use<> {
    let term = select(Vec::from_iter(terms.split_whitespace().map(String::from)));
    term.prop_recursive(3, 12, 3, |inner| {
        let joined = |operator| {
            vec(inner.clone(), 2..4).prop_map(move |parts| format!("({})", parts.join(operator)))
        };
        prop_oneof![
            joined(" "),
            joined(" OR "),
            inner.clone().prop_map(|query| format!("-{query}"))
        ]
    })
}
