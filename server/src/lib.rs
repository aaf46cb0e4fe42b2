//! Nixie's server. Imports point down these rows, never up.

// The doors: extract, authorise, call one function, reply.
pub mod cli;
pub mod http;

// The work. It owns the rules and the transactions.
mod access;
mod alarm;
mod alerts;
mod audit;
mod capture;
mod claims;
mod config;
mod doctor;
mod edits;
mod error;
mod groups;
mod inspect;
mod leases;
mod metrics;
mod nixie;
mod operations;
mod origins;
mod proofs;
mod reasons;
mod reconcile;
mod relocate;
mod restore;
mod retention;
mod rules;
mod search;
mod status;
mod transfer;

// The outside world.
mod broker;
mod checks;
mod clock;
mod destinations;
mod external;
mod oidc;
mod runtime;
mod secrets;
mod sides;
mod store;

// Pure: no I/O, no clock.
mod archive;
mod chain;
mod credentials;
mod frameworks;
mod masking;
mod message;
#[cfg(test)]
mod mutations;
mod payload;
mod query;
mod repair;
mod rows;
mod topology;

use clock::now;
use error::{Error, Result};
use nixie::Nixie;
