//! Where a request comes from, for the throttle and the audit.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{StatusCode, request::Parts},
};
use ipnet::IpNet;

use super::gate::Gate;

/// Only such a proxy's word on whom it forwards for counts, since anyone can send the header.
#[derive(Clone)]
pub struct TrustedProxy(IpNet);

impl FromStr for TrustedProxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network =
            text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network
            .map(Self)
            .map_err(|_| "give an address such as 127.0.0.1, or a network such as 10.0.0.0/8")
    }
}

pub struct Client(pub IpAddr);

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let known = request
            .extensions
            .get::<Gate>()
            .zip(request.extensions.get::<ConnectInfo<SocketAddr>>());
        let (gate, ConnectInfo(peer)) = known.ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
        let lists = request
            .headers
            .get_all("x-forwarded-for")
            .iter()
            .map(|list| list.to_str().unwrap_or_default());
        // Each proxy adds its own client at the end, and some add its port.
        let address = |hop: &str| {
            hop.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()
        };
        let mut hops =
            lists.flat_map(|list| list.split(',')).rev().map_while(|hop| address(hop.trim()));
        let mut client = peer.ip().to_canonical();
        while gate.settings.trusted_proxies.iter().any(|proxy| proxy.0.contains(&client))
            && let Some(hop) = hops.next()
        {
            client = hop.to_canonical();
        }
        Ok(Self(client))
    }
}
