//! Drives the real binary against a real broker and real databases. `scripts/test` starts them.

/// Runs each of the tests, which take a [`support::Database`], on SQLite and on PostgreSQL.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::support::Database::sqlite()).await;
            })+
        }
        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::support::Database::postgres().await).await;
            })+
        }
    };
}

/// How long a test waits for a condition before it fails.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);

mod access;
mod alerts;
mod api;
mod approval;
mod audit;
mod backup;
mod capture;
mod checks;
mod cli;
mod config;
mod consumers;
mod demo;
mod discovery;
mod doctor;
mod duplicates;
mod erasure;
mod facets;
mod faults;
mod fidelity;
mod frameworks;
mod full_disk;
mod groups;
mod keys;
mod ledger;
mod ledger_repairs;
mod masking;
mod observability;
mod openapi;
mod operations;
mod pacing;
mod payloads;
mod receipts;
mod relocation;
mod repair;
mod replay;
mod replicas;
mod returns;
mod roles;
mod rules;
mod sides;
mod startup;
mod status;
mod storm;
mod support;
mod targets;
mod tokens;
mod transfer;
mod upgrade;
