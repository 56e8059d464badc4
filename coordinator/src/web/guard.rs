//! Who may see the pages, and what a browser may not reach.

use std::net::IpAddr;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, StatusCode, Version, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::Access;

/// Any site can have a browser post to a loopback port, but only by HTTP/1.
pub(super) async fn only_http2(request: Request, next: Next) -> Response {
    match request.version() {
        Version::HTTP_2 => next.run(request).await,
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

pub(super) async fn only_clients(
    State(access): State<Access>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = if access.is_open() && !is_for_loopback(&request) {
        (
            StatusCode::FORBIDDEN,
            "With no token, the pages answer only as localhost.",
        )
            .into_response()
    } else if !access.admits_client(&token(&request).unwrap_or_default()) {
        let challenge = [(
            header::WWW_AUTHENTICATE,
            r#"Basic realm="skilltrial", charset="UTF-8""#,
        )];
        let advice = "Give the clients' token as the password, with any user name.";
        (StatusCode::UNAUTHORIZED, challenge, advice).into_response()
    } else {
        next.run(request).await
    };
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A bearer's token, or the password that a browser asked for.
fn token(request: &Request) -> Option<Vec<u8>> {
    let (scheme, value) = request
        .headers()
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.into());
    }
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    let pair = BASE64_STANDARD.decode(value).ok()?;
    pair.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
}

/// Another site can point its own name at this machine, and would then be let in as a local user.
fn is_for_loopback(request: &Request) -> bool {
    let Some(authority) = authority_of(request) else {
        return false;
    };
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

fn authority_of(request: &Request) -> Option<Authority> {
    if let Some(authority) = request.uri().authority() {
        return Some(authority.clone());
    }
    Authority::try_from(request.headers().get(header::HOST)?.as_bytes()).ok()
}
