//! Who may ask: the bearer token, and on loopback the `Host` header.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use sha2::{Digest, Sha256};

use crate::problem::{Code, Problem};
use crate::route::Route;
use crate::{Settings, StartError, Token};

pub(crate) struct Access {
    /// Digests are compared, so the time that takes tells nothing of the token.
    tokens: Vec<([u8; 32], Option<Arc<str>>)>,
    metrics_token_digest: Option<[u8; 32]>,
    /// Present on loopback, where a web site could otherwise point its own name at us.
    allowed_hosts: Option<Vec<String>>,
}

impl Access {
    pub(crate) fn new(settings: &Settings) -> Result<Self, StartError> {
        let on_loopback = is_loopback(settings.listen.ip());
        if settings.tokens.is_empty() && !on_loopback {
            return Err(StartError::Settings(format!(
                "{} can be reached from other machines, so it needs a bearer token: \
                 set HBPAGE_TOKEN or pass --token-file",
                settings.listen
            )));
        }
        let known = |token: &Token| Ok((digest(&token.secret)?, token.name.clone()));
        Ok(Self {
            tokens: settings
                .tokens
                .iter()
                .map(known)
                .collect::<Result<_, _>>()?,
            metrics_token_digest: settings.metrics_token.as_deref().map(digest).transpose()?,
            allowed_hosts: on_loopback.then(|| settings.allowed_hosts.clone()),
        })
    }

    pub(crate) fn is_scraper(&self, headers: &HeaderMap) -> bool {
        self.metrics_token_digest.is_some()
            && presented_digest(headers) == self.metrics_token_digest
    }

    /// Gives the name of the caller's token, if it has one.
    pub(crate) fn check(
        &self,
        route: Route,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<str>>, Problem> {
        if let Some(allowed) = &self.allowed_hosts {
            check_host(allowed, headers)?;
        }
        if self.tokens.is_empty()
            || route.is_public()
            || route == Route::Metrics && self.is_scraper(headers)
        {
            return Ok(None);
        }
        let presented = presented_digest(headers);
        match self.tokens.iter().find(|it| Some(it.0) == presented) {
            Some((_, name)) => Ok(name.clone()),
            None => Err(Problem::new(
                Code::Unauthorized,
                "send this server's token as `Authorization: Bearer TOKEN`",
            )),
        }
    }
}

fn digest(token: &str) -> Result<[u8; 32], StartError> {
    if token.is_empty() || !token.bytes().all(|b| b.is_ascii_graphic()) {
        return Err(StartError::Settings(
            "the bearer token must be one word of printable ASCII; \
             `openssl rand -hex 32` makes a good one"
                .into(),
        ));
    }
    Ok(Sha256::digest(token).into())
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn presented_digest(headers: &HeaderMap) -> Option<[u8; 32]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let is_bearer = scheme.eq_ignore_ascii_case("bearer");
    is_bearer.then(|| Sha256::digest(token.trim()).into())
}

fn check_host(allowed: &[String], headers: &HeaderMap) -> Result<(), Problem> {
    let header = headers.get(HOST);
    let authority = header.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = authority.as_ref().map_or("", Authority::host);
    let accepted = host.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
        || host.eq_ignore_ascii_case("localhost")
        || allowed.iter().any(|name| name.eq_ignore_ascii_case(host));
    if accepted {
        return Ok(());
    }
    Err(Problem::new(
        Code::HostNotAllowed,
        format!(
            "this server does not answer to the Host `{host}`; \
             use localhost, or start it with --allow-host"
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(listen: &str, token: Option<&str>) -> Result<Access, StartError> {
        Access::new(&Settings {
            listen: listen.parse().unwrap(),
            tokens: Vec::from_iter(token.map(Token::new)),
            ..Settings::default()
        })
    }

    #[test]
    fn only_loopback_goes_without_a_token() {
        for open in ["0.0.0.0:80", "[::]:80", "192.0.2.7:80"] {
            let refusal = access(open, None).err().unwrap().to_string();
            assert!(refusal.contains("HBPAGE_TOKEN"), "{refusal}");
            assert!(access(open, Some("")).is_err());
            assert!(access(open, Some("secret")).is_ok());
        }
        for local in ["127.0.0.1:80", "127.8.0.1:80", "[::1]:80"] {
            assert!(access(local, None).is_ok());
        }
    }

    #[test]
    fn off_loopback_any_host_will_do_but_not_any_token() {
        let access = access("0.0.0.0:80", Some("secret")).unwrap();
        let mut headers = HeaderMap::new();
        headers.insert(HOST, "orders.example".parse().unwrap());
        assert!(access.check(Route::Page, &headers).is_err());
        headers.insert(AUTHORIZATION, "Bearer secret".parse().unwrap());
        assert!(access.check(Route::Page, &headers).is_ok());
    }
}
