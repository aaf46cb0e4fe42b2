//! The HTTP door: `/api/v1`, the health checks and the console.

mod audit;
mod base_path;
mod console;
mod groups;
mod messages;
mod operations;
mod paging;
mod problem;
mod publishing;
mod queues;
mod search;
mod session;
mod status;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::get,
    serve::ListenerExt,
};
use tokio::net::TcpListener;
use tower_http::{catch_panic::CatchPanicLayer, csrf::CsrfLayer};

pub use base_path::BasePath;
pub use session::Tokens;

use crate::{Nixie, Result};

/// Enough for the most ids that an operation takes. The routes that take a body set their own.
const MAX_REQUEST_BYTES: usize = 1 << 20;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; \
    form-action 'self'; frame-ancestors 'none'";

type Shared = State<Arc<Nixie>>;
type Routes = Router<Arc<Nixie>>;

pub struct Settings {
    pub name: Option<String>,
    pub base_path: BasePath,
    pub tokens: Tokens,
}

pub async fn serve(listener: TcpListener, nixie: Arc<Nixie>, settings: Settings) {
    let Settings { name, base_path, tokens } = settings;
    let gate = session::Gate::new(nixie.clone(), tokens);
    let api = Router::new()
        .merge(messages::routes())
        .merge(groups::routes())
        .merge(operations::routes())
        .merge(publishing::routes())
        .merge(queues::routes())
        .merge(audit::routes())
        .merge(search::routes())
        .merge(status::routes(name, gate.clone()))
        .merge(session::private_routes())
        // Everything above this line needs a sign-in.
        .route_layer(from_fn_with_state(gate, session::require_sign_in))
        .merge(session::open_routes())
        .fallback(problem::no_such_route);
    let cross_site = |_| {
        (StatusCode::FORBIDDEN, "A page of another site cannot make this request.").into_response()
    };
    let app = Router::new()
        .nest("/api/v1", api)
        .route("/healthz", get("ok"))
        .route("/readyz", get(ready))
        .with_state(nixie.clone())
        .merge(console::routes())
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(CsrfLayer::new().with_rejection_response(cross_site))
        .layer(CatchPanicLayer::new())
        .layer(map_response(problem::from_plain_text))
        .layer(map_response(secure));

    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    // Serving never fails: axum retries a failed accept.
    let _ = axum::serve(listener, base_path.serve(app))
        .with_graceful_shutdown(nixie.shutdown.clone().cancelled_owned())
        .await;
}

/// Ready does not need the broker: the console is most wanted when that is in trouble.
async fn ready(State(nixie): Shared) -> Result<&'static str> {
    nixie.store.read().await?.last_message_id().await?;
    Ok("ok")
}

async fn secure(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
