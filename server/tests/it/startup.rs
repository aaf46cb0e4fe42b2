//! A start that cannot work names its cause, shows no password and takes no message.

use std::process::Stdio;

use nixie_api::Health;

use crate::support::*;

const SECRET: &str = "s3cret-word";

async fn assert_refused(arguments: &[&str], words: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = nixie(&[&["serve"], arguments].concat());
    let mut child =
        command.current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    until(&format!("it refuses {arguments:?}"), async || child.try_wait().unwrap().is_some()).await;
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        !output.status.success() && said.contains(words),
        "{arguments:?} should say {words:?}, not: {said}"
    );
    assert!(!said.contains("s3cret") && !said.contains("word@"), "{said}");
}

#[tokio::test]
async fn a_broker_that_refuses_says_why() {
    let broker = Broker::new().await;
    broker.publish("dlq", &numbered(1)).await;
    let (url, port) = (broker.user(".*", ".*", ".*").await, setting("AMQP_PORT"));
    let over_tls = format!("amqps://guest:{SECRET}@localhost:{}/%2f", setting("AMQPS_PORT"));
    let management = Broker::management_url();
    for (url, more, words) in [
        (
            &broker.url_at(&format!("guest:{SECRET}"), &port),
            &[][..],
            "refused the login of the user \"guest\"",
        ),
        (&format!("{url}-typo"), &[], "refused the virtual host"),
        (&url, &["--queue", "dql"], "There is no queue \"dql\""),
        (&broker.user(".*", ".*", "^$").await, &[], "Grant it the read permission"),
        (&url, &["--management", &management], "give the user the tag \"management\""),
        (&url, &["--queue", "*.dlq"], "needs the management API"),
        (&over_tls, &[], "--broker-ca"),
        (&over_tls, &["--broker-ca", "missing.pem"], "cannot read missing.pem"),
        (&format!("amqp://guest:12/{SECRET}@127.0.0.1:{port}"), &[], "percent-encode"),
    ] {
        assert_refused(&[&["--broker", url, "--queue", "dlq"], more].concat(), words).await;
    }
    broker.declare("log", &[("x-queue-type", text("stream"))]).await;
    assert_refused(
        &["--broker", &broker.url(), "--queue", "log", "--management", &management],
        "is a stream",
    )
    .await;
    assert_refused(&[&url], "unexpected argument").await;
    assert_refused(&[], "no broker is given").await;

    let untouched = broker.take_all("dlq").await;
    assert_eq!(untouched.iter().map(|delivery| delivery.redelivered).collect::<Vec<_>>(), [false]);
}

#[tokio::test]
async fn a_database_that_cannot_keep_messages_is_refused() {
    let (broker, sqlite, read_only) =
        (Broker::new().await, Database::sqlite(), Database::postgres().await);
    let _first = Server::start(&broker.url(), &sqlite, &[]).await;
    let not_a_database = sqlite.folder.path().join("notes.txt");
    std::fs::write(&not_a_database, "Not a database. ".repeat(100)).unwrap();
    read_only.execute("DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', current_database()); END $$").await;
    let unknown = format!("{}_typo", read_only.url.replace("nixie@", &format!("nixie:{SECRET}@")));
    for (database, words) in [
        ("sqlite::memory:", "in-memory"),
        ("sqlite://file?mode=memory", "in-memory"),
        ("sqlite://no/such/folder/nixie.db", "check that its folder exists"),
        (&format!("sqlite://{}", not_a_database.display()), "not a database"),
        (&sqlite.url, "another nixie is serving it"),
        (&format!("mysql://root:{SECRET}@localhost"), "sqlite:// or postgres://"),
        (&unknown, "does not exist"),
        (&read_only.url, "read-only"),
    ] {
        assert_refused(
            &["--broker", &broker.url(), "--queue", "dlq", "--database", database],
            words,
        )
        .await;
    }
}

#[tokio::test]
async fn a_mistake_in_the_config_file_is_named_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("nixie.toml");
    let entry = |port| format!("[[brokers]]\nurl = \"amqp://app:{SECRET}@127.0.0.1:{port}\"\n");
    for (config, words) in [
        (
            format!("{}queue = [\"dlq\"]", entry(1)),
            "line 3: unknown field `queue`, expected one of",
        ),
        (entry(1).replace("\"\n", "\n"), "line 2"),
        (format!("brokers = [\"amqp://app:{SECRET}@localhost\"]"), "line 1: invalid type"),
        (entry(1) + &entry(1), "given twice"),
        (entry(1) + &entry(2), "give each its own `name`"),
    ] {
        std::fs::write(&path, config).unwrap();
        assert_refused(&["--config", path.to_str().unwrap()], words).await;
    }
}

#[tokio::test]
async fn a_broker_that_is_down_at_the_start_is_waited_for() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let proxy = Proxy::to(&setting("AMQP_PORT")).await;
    proxy.cut();
    let mut command = nixie(&["serve"]);
    let url = broker
        .user(".*", ".*", ".*")
        .await
        .replace(&format!(":{}/", setting("AMQP_PORT")), &format!(":{}/", proxy.port));
    command.envs([
        ("NIXIE_BROKER", &*url),
        ("NIXIE_QUEUE", "dlq"),
        ("NIXIE_DATABASE", &database.url),
        ("NIXIE_LOG", "trace"),
    ]);
    let server = Server::run(command).await;
    let problem = eventually("it says why", async || server.queue().await.problem).await;
    assert!(problem.starts_with("Cannot connect to the broker at 127.0.0.1"), "{problem}");

    proxy.restore();
    dead_letters(&broker, &server, &numbered(1)).await;
    assert_eq!(server.queue().await.health, Health::Capturing);
    assert!(!server.output().contains(SECRET) && !problem.contains(SECRET));
}

#[tokio::test]
async fn a_safeguard_that_could_not_work_is_refused_with_the_cause() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let config = database.folder.path().join("nixie.toml");
    let sql =
        |query| format!("queue = 'work'\ncheck = {{ url = 'sqlite://x', query = \"{query}\" }}");
    for (entry, cause) in [
        ("queue = 'dlq'".into(), "is a dead-letter queue"),
        ("queue = 'work'\nvhost = 'other'".into(), "not configured"),
        ("queue = 'work'\nstrict = true".into(), "needs a `business_key`"),
        ("queue = 'work'\nbusiness_key = ['order']".into(), "is not body.PATH"),
        ("queue = 'work'\nschema = 'missing.json'".into(), "missing.json"),
        (sql("SELECT 'done' WHERE id = '{message_id}'"), "inside quotes"),
        (sql("SELECT 'done' WHERE id = ?"), "names no value"),
    ] {
        std::fs::write(&config, format!("[[origins]]\n{entry}")).unwrap();
        let (url, path) = (broker.url(), config.to_str().unwrap());
        let arguments =
            ["--broker", &url, "--queue", "dlq", "--database", &database.url, "--config", path];
        assert_refused(&arguments, cause).await;
    }
}
