//! A page that the server writes whole. It has no script, and loads nothing, so it can be saved.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Html, html};

use super::media;
use crate::message::digest::sha256;

const STYLE: &str = include_str!("page.css");

pub fn opening(title: &str) -> Html {
    html! {
        (DOCTYPE)
        (Html::from_already_escaped_const("<html lang=en>"))
        meta charset="utf-8";
        meta name="viewport" content="width=device-width";
        link rel="icon" href="data:,";
        title { (title) }
        style { (Html::from_already_escaped_const(STYLE)) }
        h1 { (title) }
    }
}

pub fn reply(page: Body) -> Response {
    let style = BASE64_STANDARD.encode(sha256(STYLE.as_bytes()));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    );
    let headers =
        [(header::CONTENT_TYPE, media::HTML.into()), (header::CONTENT_SECURITY_POLICY, policy)];
    (headers, page).into_response()
}
