//! Nixie's speed beside the broker's own, in one run. `scripts/bench` starts the services.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

mod faults;
mod keys;
mod load;
mod memory;
mod rates;
mod reconciling;
mod scale;
mod shapes;
mod stored;
mod transfer;

use std::time::Duration;

use support::Database;

const PATIENCE: Duration = Duration::from_mins(30);
const SECTIONS: [&str; 8] =
    ["rates", "stored", "scale", "shapes", "keys", "transfer", "memory", "reconciling"];

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    async fn database(self) -> Database {
        match self {
            Self::Sqlite => Database::sqlite(),
            Self::Postgres => Database::postgres().await,
        }
    }
}

#[tokio::main]
async fn main() {
    let arguments =
        Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let (numbers, words): (Vec<_>, Vec<_>) =
        arguments.iter().map(String::as_str).partition(|one| one.parse::<usize>().is_ok());
    let number =
        |index: usize, default| numbers.get(index).map_or(default, |one| one.parse().unwrap());
    let count = number(0, 100_000);

    let all = [("sqlite", Engine::Sqlite), ("postgres", Engine::Postgres)];
    let is_engine = |word: &&str| all.iter().any(|(name, _)| name == word);
    let (engines, sections): (Vec<_>, Vec<_>) = words.into_iter().partition(is_engine);
    for section in if sections.is_empty() { &SECTIONS } else { &sections[..] } {
        if *section == "reconciling" {
            reconciling::run().await;
            continue;
        }
        for (name, engine) in
            all.into_iter().filter(|(name, _)| engines.is_empty() || engines.contains(name))
        {
            println!("\n{section}, on {name}");
            match *section {
                "rates" => rates::run(engine).await,
                "stored" => stored::run(engine, count).await,
                "scale" => scale::run(engine, count).await,
                "shapes" => shapes::run(engine).await,
                "keys" => keys::run(engine, count).await,
                "transfer" => transfer::run(engine, count).await,
                "memory" => memory::run(engine).await,
                "faults" => faults::run(engine, count, number(1, 1) as u64).await,
                _ => panic!("the sections are {SECTIONS:?}, and \"faults\""),
            }
        }
    }
}
