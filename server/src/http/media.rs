//! The content types of requests and replies.

pub const BYTES: &str = "application/octet-stream";
pub const CSV: &str = "text/csv; charset=utf-8";
pub const EVENTS: &str = "text/event-stream";
pub const HTML: &str = "text/html; charset=utf-8";
pub const JSON: &str = "application/json";
pub const JSON_LINES: &str = "application/jsonl";
pub const METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
pub const PROBLEM: &str = "application/problem+json";
pub const TEXT: &str = "text/plain; charset=utf-8";
