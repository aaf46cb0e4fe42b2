//! Every error leaves as RFC 9457.

use axum::{
    Json,
    body::to_bytes,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use nixie_api::Problem;

use super::media;
use crate::Error;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, position) = match &self {
            Self::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, None),
            Self::Query(error) => (StatusCode::BAD_REQUEST, Some(error.position)),
            Self::NotSignedIn(_) => (StatusCode::UNAUTHORIZED, None),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, None),
            Self::Throttled(seconds) => {
                let wait = [(header::RETRY_AFTER, seconds.to_string())];
                return (wait, problem(StatusCode::TOO_MANY_REQUESTS, self.to_string(), None))
                    .into_response();
            }
            Self::NotFound(..) | Self::Unknown(..) => (StatusCode::NOT_FOUND, None),
            Self::Conflict(_) | Self::Interrupted => (StatusCode::CONFLICT, None),
            Self::Stale(_) => (StatusCode::PRECONDITION_FAILED, None),
            Self::Store(error) => {
                tracing::error!(error = error.to_string(), "A request failed in the database");
                let detail = "Nixie cannot use its database. The server's log says why.";
                return problem(StatusCode::SERVICE_UNAVAILABLE, detail.into(), None);
            }
        };
        problem(status, self.to_string(), position)
    }
}

fn problem(status: StatusCode, detail: String, position: Option<usize>) -> Response {
    let title = status.canonical_reason().unwrap_or_default().to_owned();
    let problem = Problem { status: status.as_u16(), title, detail, position };
    let mut response =
        (status, [(header::CONTENT_TYPE, media::PROBLEM)], Json(problem)).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

pub async fn no_such_route() -> (StatusCode, &'static str) {
    (StatusCode::NOT_FOUND, "There is no such route. The API is under /api/v1.")
}

/// axum and its layers say what is wrong with a request in plain text.
pub async fn from_plain_text(response: Response) -> Response {
    let status = response.status();
    let is_problem =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == media::PROBLEM);
    if is_problem || !(status.is_client_error() || status.is_server_error()) {
        return response;
    }
    let text = to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    let detail = match status {
        StatusCode::METHOD_NOT_ALLOWED => "This route does not take that method.".into(),
        StatusCode::PAYLOAD_TOO_LARGE => {
            "A request takes at most 1 MiB, or 128 MiB with a message's body. An import takes 64 GiB."
                .into()
        }
        _ if text.is_empty() => "The request is malformed.".into(),
        _ => String::from_utf8_lossy(&text).into_owned(),
    };
    problem(status, detail, None)
}
