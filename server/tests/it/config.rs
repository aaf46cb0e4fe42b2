//! The example config, secrets, and `nixie check-config`.

use std::fs;

use crate::support::*;

const EXAMPLE: &str = include_str!("../../../nixie.example.toml");

async fn check(config: &str, variables: &[(&str, &str)]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("nixie.toml"), config).unwrap();
    let mut command = nixie(&["check-config", "--config", "nixie.toml"]);
    command.current_dir(&folder).envs(variables.iter().copied());
    let ran = run(command, "").await;
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "it made a file");
    ran
}

#[tokio::test]
async fn the_example_loads_as_it_is_and_with_every_line_in_use() {
    assert!(check(EXAMPLE, &[]).await.exits(0).contains("only the queues that are picked"));

    let secret = "a".repeat(32);
    let variables = Vec::from_iter(
        EXAMPLE.split("${").skip(1).filter_map(|rest| Some((rest.split_once('}')?.0, &*secret))),
    );
    let said = check(&EXAMPLE.replace("\n# ", "\n"), &variables).await.exits(0);
    assert!(
        said.contains("orders.dlq")
            && said.contains("It would reconcile")
            && !said.contains(&secret),
        "{said}"
    );
}

#[tokio::test]
async fn a_mistake_is_named_by_its_line_and_quotes_no_secret() {
    let broker = "[[brokers]]\nurl = 'amqp://nixie:${PASSWORD}@localhost'\n";
    let secret = [("PASSWORD", "hunter2")];
    check(broker, &[]).await.fails_with("line 2: the variable PASSWORD is not set");
    check(&format!("{broker}name = '${{file:gone}}'"), &secret)
        .await
        .fails_with("line 3: cannot read gone");
    check(&format!("{broker}qeues = []"), &secret)
        .await
        .fails_with("line 3: unknown field `qeues`");
    let misplaced = check(&format!("{broker}queues = '${{PASSWORD}}'"), &secret).await;
    assert!(
        misplaced.err.contains("line 3") && !misplaced.err.contains("hunter2"),
        "{misplaced:?}"
    );
    check(broker, &[secret[0], ("NIXIE_ADMIN_TOKEN_FILE", "token")]).await.fails_with("keep one");
    check(broker, &[secret[0], ("NIXIE_QUEUE", "dlq")]).await.fails_with("need --broker");
}

#[tokio::test]
async fn a_server_and_its_client_take_their_secrets_from_files() {
    let (broker, database) = (Broker::new().await, Database::sqlite());
    let file = |name: &str, text: &str| {
        let path = database.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    };
    file("password", "\u{feff}guest\r\n");
    let config = format!(
        "[[brokers]]\nurl = '{}'\nqueues = ['dlq']",
        broker.url().replace(":guest@", ":${file:password}@")
    );
    let (mut serve, token) = (nixie(&["serve"]), file("token", &format!("{TOKEN}\n")));
    serve.env_remove("NIXIE_ADMIN_TOKEN").env("NIXIE_ADMIN_TOKEN_FILE", &token);
    serve
        .env("NIXIE_CONFIG", file("nixie.toml", &config))
        .env("NIXIE_DATABASE_FILE", file("database", &database.url));
    let server = Server::run(serve).await;
    dead_letters(&broker, &server, &numbered(1)).await;
    assert_eq!(database.integer("SELECT count(*) FROM messages").await, 1);

    let mut list = server.client(&["list"]);
    list.env_remove("NIXIE_TOKEN").env("NIXIE_TOKEN_FILE", token);
    assert_eq!(run(list, "").await.exits(0).lines().count(), 1);
}
