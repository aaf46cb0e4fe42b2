//! The console's files, which the build script puts inside the binary.

use axum::{Router, http::StatusCode, routing::any};
use memory_serve::{Asset, CacheControl, MemoryServe};

use super::problem;

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/console.rs"));

pub fn routes() -> Router {
    MemoryServe::new(ASSETS)
        // The console routes its own pages.
        .fallback(Some("/index.html"))
        .fallback_status(StatusCode::OK)
        // Checked by ETag each time, so that an upgrade never meets an old console.
        .html_cache_control(CacheControl::NoCache)
        .cache_control(CacheControl::NoCache)
        .into_router()
        .route("/api/{version}/{*rest}", any(problem::no_such_route))
        .route("/api/{rest}", any(problem::no_such_route))
}
