//! Parts of requests and replies that several routes share.

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use nixie_api::Reason;
use serde::Serialize;

use crate::Error;

/// The reason in a body that may be left out.
pub struct Why(pub Option<String>);

impl<S: Send + Sync> FromRequest<S> for Why {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let body =
            Bytes::from_request(request, state).await.map_err(IntoResponse::into_response)?;
        match Json::from_bytes(&body) {
            _ if body.is_empty() => Ok(Self(None)),
            Ok(Json(Reason { reason })) => Ok(Self(reason)),
            Err(mistake) => Err(Error::Invalid(mistake.body_text()).into_response()),
        }
    }
}

pub struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}
