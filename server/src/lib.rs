//! Nixie's server. Imports point down these rows, never up.

// The doors: extract, authorise, call one function, reply.
pub mod cli;
mod http;

// The work. It owns the rules and the transactions.
mod access;
mod audit;
mod capture;
mod claims;
mod config;
mod edits;
mod error;
mod groups;
mod inspect;
mod leases;
mod nixie;
mod operations;
mod origins;
mod proofs;
mod search;
mod status;

// The outside world.
mod broker;
mod checks;
mod store;

// Pure: no I/O, no clock.
mod credentials;
mod frameworks;
mod message;
mod payload;
mod query;
mod repair;
mod topology;

use error::{Error, Result};
use nixie::{Nixie, now};
