//! The command line, as a script and a person at a terminal use it.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use nixie_api::{
    AuditAction, AuditEntry, Group, Message, MessageDetail, MessageState::*, Operation,
    OperationState, Status, Verdict,
};
use serde_json::json;

use crate::support::*;

/// Runs it on a pseudo-terminal, and types the input.
async fn on_a_terminal(command: Command, typed: &str) -> Ran {
    let script =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let mut python = Command::new(setting("PYTHON"));
    python
        .args(["-c", script, "sh", "-c", "stty cols 120 rows 40; exec \"$@\"", "sh"])
        .arg(command.get_program())
        .args(command.get_args());
    python.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run(python, typed).await
}

#[tokio::test]
async fn an_incident_is_cleared_from_a_script() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let order = |id: &str| {
        letter(id, &format!(r#"{{"order": "{id}", "currency": "XXX", "amount": 1.10}}"#))
    };
    dead_letters(&broker, &server, &[order("a"), order("b"), order("b"), order("c")]).await;

    let listed = server.cli(&["list", "state:open", "--column", "body.order"]).await.exits(0);
    let rows = Vec::from_iter(listed.lines().map(|line| Vec::from_iter(line.split('\t'))));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| (row[0], row[3], row[6]))),
        [("4", "work", "c"), ("3", "work", "b"), ("2", "work", "b"), ("1", "work", "a")]
    );
    assert_eq!(server.cli(&["groups", "--json"]).await.json::<Vec<Group>>(0)[0].count, 4);
    assert_eq!(server.cli(&["list", "nothing", "--json"]).await.exits(0), "[]\n");
    assert!(server.cli(&["show", "#1"]).await.exits(0).contains("Rejected by a consumer of work"));

    // In the order typed: the rename finds what was just set.
    let repair = [
        "repair",
        "state:open",
        "--set",
        "code=EUR",
        "--remove",
        "currency",
        "--rename",
        "code=currency",
    ];
    let plan = server.cli(&[&repair[..], &["--dry-run", "--yes"]].concat()).await.exits(0);
    assert!(plan.contains("4 to be repaired") && plan.contains("EUR"), "{plan}");
    server.cli(&repair).await.fails_with("--yes");
    assert_eq!(
        (server.count("revision:>0").await, server.get::<Status>("/status").await.plans),
        (0, vec![])
    );
    server.cli(&[&repair[..], &["--yes"]].concat()).await.exits(0);

    let discard: Operation = server
        .cli(&["discard", "--id", "4", "--yes", "--json", "--reason", "A test order"])
        .await
        .json(0);
    let replay: Operation = server.cli(&["replay", "state:open", "--yes", "--json"]).await.json(0);
    assert_eq!((replay.outcome.done, replay.plan[&Verdict::Duplicate]), (2, 1));
    assert_eq!(
        broker.take_bodies("work").await[0],
        r#"{"order": "a", "amount": 1.10, "currency": "EUR"}"#
    );
    server.cli(&["restore", "--operation", &discard.id.to_string(), "--yes"]).await.exits(0);
    assert_eq!(server.states().await, [Replayed, Replayed, Duplicate, Open]);

    let entries: Vec<AuditEntry> =
        server.cli(&["audit", "--action", "discard", "--since", "1h", "--json"]).await.json(0);
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| (entry.action, entry.reason.as_deref()))),
        [(AuditAction::Discard, Some("A test order"))]
    );
    assert_eq!(server.cli(&["operations", "--state", "done"]).await.exits(0).lines().count(), 4);
    assert_eq!(server.cli(&["api", "get", "/status"]).await.json::<Status>(0).count(Open), 1);
}

#[tokio::test]
async fn the_exit_code_tells_complete_from_partial_from_failed() {
    let database = Database::sqlite();
    let (broker, server) = start_with(&database, "approval = { discard = 'always' }").await;
    dead_letters(&broker, &server, &numbered(2)).await;
    broker.publish("dlq", &[letter("of no origin", "x")]).await;
    server.await_count("", 3).await;

    server.cli(&["replay", "nothing", "--yes"]).await.exits(0);
    server.cli(&["replay", "--id", "3", "--yes"]).await.exits(1);
    let partial = server.cli(&["replay", "--id", "1,3", "--yes"]).await.exits(3);
    assert!(
        partial.contains("Choose a target") && partial.contains("1 done, 1 skipped"),
        "{partial}"
    );
    server.cli(&["replay", " ", "--yes"]).await.fails_with("every message");
    server.cli(&["replay", "state:opn", "--yes"]).await.fails_with("opn");
    server
        .token("t", "viewer", &[])
        .await
        .cli(&["replay", "state:open", "--yes"])
        .await
        .fails_with("role operator");
    server.with_token("wrong").cli(&["list"]).await.fails_with("token");
    assert_eq!(broker.take_bodies("work").await, ["0"]);

    let asked: Operation = server.cli(&["discard", "--id", "2", "--yes", "--json"]).await.json(4);
    let (id, grace) = (
        asked.id.to_string(),
        server.user("grace", "operator", &[]).await.token("t", "operator", &[]).await,
    );
    let (waiting, approving) =
        (["operations", "wait", &id], ["operations", "approve", &id, "--yes"]);
    let (waited, approved) = tokio::join!(server.cli(&waiting), grace.cli(&approving));
    assert_eq!((waited.code, approved.code, server.states().await[1]), (0, 0, Discarded));
}

#[tokio::test]
async fn a_terminal_is_asked_and_never_steered_by_a_payload() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    let hostile = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\rX";
    let evil = letter(hostile, hostile)
        .with_header("x-exception-message", text(hostile))
        .with_header(hostile, text(hostile));
    dead_letters(&broker, &server, &[evil]).await;

    for arguments in [
        &["list"][..],
        &["list", "--json"],
        &["groups"],
        &["show", "1"],
        &["show", "1", "--body"],
        &["export"],
        &["api", "get", "/messages/1"],
    ] {
        let shown =
            on_a_terminal(server.client(arguments), "").await.exits(0).replace("\r\n", "\n");
        assert!(
            shown.contains("u001b")
                && !shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
            "{arguments:?}: {shown:?}"
        );
    }
    assert!(on_a_terminal(server.client(&["list"]), "").await.out.starts_with("ID  STATE"));
    assert_eq!(server.cli(&["show", "1", "--body"]).await.exits(0), hostile);
    assert_eq!(
        server
            .cli(&["show", "1", "--json"])
            .await
            .json::<MessageDetail>(0)
            .summary
            .message_id
            .unwrap(),
        hostile
    );

    let declined = on_a_terminal(server.client(&["replay", "state:open"]), "\n").await.exits(1);
    assert!(declined.contains("1 to work") && declined.contains("Replay? [y/N]"), "{declined}");
    assert_eq!(server.states().await, [Open]);
    on_a_terminal(server.client(&["replay", "state:open"]), "y\n").await.exits(0);
    assert_eq!(broker.take_bodies("work").await, [hostile]);
}

#[tokio::test]
async fn an_edit_goes_through_the_editor_and_is_never_lost() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &[letter("a", r#"{"amount": 1.10, "password": "hunter2"}"#)])
        .await;
    let edit = async |editor: &str| {
        let mut command = server.client(&["edit", "1"]);
        command.env("EDITOR", editor).env("TMPDIR", database.folder.path());
        run(command, "").await
    };
    let body = async || server.text("/messages/1/body").await;

    // As editors do, it adds a line break.
    assert!(edit("echo >>").await.exits(0).contains("Nothing changed"));
    edit("false").await.fails_with("nothing was saved");
    let shown = edit("sed -i s/1.10/2.20/").await.exits(0);
    assert!(shown.contains("2.20") && !shown.contains("hunter2"), "{shown}");
    assert_eq!(body().await, r#"{"amount": 2.20, "password": "hunter2"}"#);

    let broken = edit("sed -i s/2.20/3,30/").await;
    broken.fails_with("no longer JSON");
    let kept = broken.err.split_once("Your edit is in ").unwrap().1.split_once(". ").unwrap().0;
    assert!(std::fs::read_to_string(kept).unwrap().contains("3,30"));

    let overtaken =
        format!("{} edit 1 --revert-to 0; sed -i s/2.20/4.40/", env!("CARGO_BIN_EXE_nixie"));
    edit(&overtaken).await.fails_with("now at revision 2");
    assert_eq!(body().await, r#"{"amount": 1.10, "password": "hunter2"}"#);
}

#[tokio::test]
async fn long_output_is_whole_and_a_closed_pipe_is_no_error() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &numbered(2)).await;
    let mut tail = Process::spawn(server.client(&["tail", "-n", "1", "--", "-message_id:7"]));
    tail.line_after("2\t").await;
    dead_letters(&broker, &server, &numbered(1500)).await;
    tail.line_after("1502\t").await;
    let followed = Vec::from_iter(
        tail.output().lines().map(|line| line.split('\t').next().unwrap().parse::<i64>().unwrap()),
    );
    assert_eq!(followed, Vec::from_iter((2..=1502).filter(|id| *id != 10)));
    assert_eq!(server.cli(&["list", "--all", "--json"]).await.json::<Vec<Message>>(0).len(), 1502);
    assert!(server.cli(&["list"]).await.err.contains("there are 1,502"));

    for arguments in
        [&["list", "--all", "--json"][..], &["export"], &["discard", "state:open", "--yes"]]
    {
        let mut child =
            server.client(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().next();
        let ended = child.wait_with_output().unwrap();
        assert_eq!(
            (ended.status.code(), String::from_utf8_lossy(&ended.stderr)),
            (Some(0), "".into()),
            "{arguments:?}"
        );
    }
    assert_eq!(server.count("state:discarded").await, 1502);
}

#[tokio::test]
async fn ctrl_c_pauses_the_replay_that_it_waits_for() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    dead_letters(&broker, &server, &numbered(300)).await;
    let mut replay = Process::spawn(server.client(&[
        "replay",
        "state:open",
        "--rate",
        "2",
        "--no-ramp",
        "--yes",
    ]));
    until("some are sent", async || server.count("state:replayed").await > 1).await;
    replay.signal("INT");
    assert_eq!(replay.end().await.code(), Some(130));
    server.reaches(1, OperationState::Paused).await;

    server
        .cli(&["api", "patch", "/operations/1", &json!({"rate": null}).to_string()])
        .await
        .exits(0);
    server.cli(&["operations", "resume", "1"]).await.exits(0);
    assert_eq!(broker.depth("work").await, 300);
}

#[tokio::test]
async fn an_approval_need_not_wait_for_the_end() {
    let database = Database::sqlite();
    let (broker, server) = start_with(&database, "approval = { replay = 'always' }").await;
    dead_letters(&broker, &server, &numbered(300)).await;
    server.cli(&["replay", "state:open", "--rate", "1", "--yes"]).await.exits(4);
    let mut waiting = Process::spawn(server.client(&["operations", "wait", "1"]));
    waiting.line_after("It awaits approval.").await;
    let grace = server.user("grace", "operator", &[]).await.token("t", "operator", &[]).await;
    let approved: Operation =
        grace.cli(&["operations", "approve", "1", "--yes", "--no-wait", "--json"]).await.json(0);
    assert_eq!(approved.state, OperationState::Running);
}

#[tokio::test]
async fn a_plan_that_nobody_started_is_not_waited_for() {
    let database = Database::sqlite();
    let (broker, server) = start(&database).await;
    server.plan_replay(&dead_letters(&broker, &server, &numbered(1)).await).await;
    let waited = server.cli(&["operations", "wait", "1"]).await;
    assert!(waited.code == 4 && waited.err.contains("nixie operations start 1"), "{waited:?}");
}

#[tokio::test]
async fn bash_completes_a_command() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(nixie repl); COMP_CWORD=1; _nixie nixie repl nixie; echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    bash.args(["-c", script, env!("CARGO_BIN_EXE_nixie")]);
    assert_eq!(run(bash, "").await.exits(0), "replay\n");
}
