//! The console's files, which the build script puts inside the binary.

use axum::{
    Router,
    http::Uri,
    response::Html,
    routing::{any, get},
};
use memory_serve::{Asset, CacheControl, MemoryServe};

use super::problem;

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/console.rs"));
const PAGE: &str = include_str!(concat!(env!("OUT_DIR"), "/index.html"));

pub fn routes() -> Router {
    MemoryServe::new(ASSETS)
        // Checked by ETag each time, so that an upgrade never meets an old console.
        .cache_control(CacheControl::NoCache)
        .into_router()
        .route("/api/{version}/{*rest}", any(problem::no_such_route))
        .route("/api/{rest}", any(problem::no_such_route))
        // The console routes its own pages.
        .fallback(get(page))
}

/// Its links are relative, so that it works under any path that a proxy strips.
async fn page(uri: Uri) -> Html<String> {
    let depth = uri.path().matches('/').count().clamp(1, 16) - 1;
    Html(PAGE.replace("=\"/", &format!("=\"./{}", "../".repeat(depth))))
}
