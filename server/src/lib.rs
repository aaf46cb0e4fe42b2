//! Nixie's server. Imports point down these rows, never up.

// The doors: extract, authorise, call one function, reply.
pub mod cli;
pub mod http;

// The work. It owns the rules and the transactions.
mod access;
mod alarm;
mod audit;
mod capture;
mod claims;
mod config;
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
mod restore;
mod retention;
mod search;
mod status;

// The outside world.
mod broker;
mod checks;
mod oidc;
mod store;

// Pure: no I/O, no clock.
mod chain;
mod credentials;
mod frameworks;
mod masking;
mod message;
mod payload;
mod query;
mod repair;
mod topology;

use error::{Error, Result};
use nixie::{Nixie, now};
