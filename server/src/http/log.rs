//! Gives each request an id, which its reply and its lines in the log carry.

use std::time::Instant;

use axum::{
    extract::Request,
    http::{HeaderName, HeaderValue},
    middleware::Next,
    response::Response,
};
use tracing::{Instrument, debug, error_span, field::Empty, info};
use uuid::Uuid;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The query is never logged, since a search holds payload.
pub async fn trace(request: Request, next: Next) -> Response {
    let is_plain = |id: &&str| {
        (1..=64).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_plain);
    let id = given.map_or_else(|| Uuid::now_v7().to_string(), String::from);
    let (method, path, began) = (request.method().clone(), request.uri().path(), Instant::now());
    // At this level, the span stays on whatever lines the log keeps.
    let span = error_span!("request", id, %method, path = &path[..path.floor_char_boundary(200)], actor = Empty);
    let mut response = next.run(request).instrument(span.clone()).await;
    let (status, millis) = (response.status().as_u16(), began.elapsed().as_millis() as u64);
    // An open console reads several times a second.
    span.in_scope(|| match method.is_safe() && status < 400 {
        true => debug!(status, millis, "Answered"),
        false => info!(status, millis, "Answered"),
    });
    response.headers_mut().extend(HeaderValue::try_from(id).map(|id| (REQUEST_ID, id)));
    response
}
