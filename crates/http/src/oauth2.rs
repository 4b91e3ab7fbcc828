//! OAuth2 client credentials.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lakeway_core::{CredentialSource, Credentials, Error, Result, ResultExt};
use serde_json::Value;
use tracing::Instrument;

use crate::{Transport, send};

/// The property that holds a bearer token.
pub const TOKEN: &str = "token";

/// Gives tokens under the key [`TOKEN`], for a [`Renewal`](lakeway_core::Renewal) to keep fresh.
pub struct TokenServer {
    /// The way to its endpoint.
    pub transport: Transport,
    /// `id:secret`, or the secret alone.
    pub credential: String,
    /// The scope to ask for.
    pub scope: String,
}

impl TokenServer {
    async fn ask(&self) -> Result<Credentials> {
        let mut form = vec![("grant_type", "client_credentials"), ("scope", &self.scope)];
        match self.credential.split_once(':') {
            Some((id, secret)) => form.extend([("client_id", id), ("client_secret", secret)]),
            None => form.push(("client_secret", &self.credential)),
        }
        let asked = SystemTime::now();
        // Tokens last long, so no connection is kept for the next.
        let request = self.transport.open()?.post(self.transport.address.clone()).form(&form);
        let (status, body) = send("oauth2", request, true).await?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !status.is_success() {
            // Its description may repeat the secret; the codes of RFC 6749 cannot.
            let standard = |code: &&str| {
                ["invalid_", "unauthorized_", "unsupported_"].iter().any(|s| code.starts_with(s))
            };
            let code = reply["error"].as_str().filter(standard).unwrap_or("no token");
            let message = format!("it answered HTTP {status}: {code}");
            return Err(match status.as_u16() {
                429 | 500.. => Error::unreachable(message),
                _ => Error::denied(message),
            });
        }
        let token = reply["access_token"].as_str();
        let token = token.filter(|token| token.chars().all(|c| c.is_ascii_graphic()));
        let token = token.ok_or_else(|| Error::corrupt("its reply holds no access token"))?;
        let life = reply["expires_in"].as_u64().map(Duration::from_secs);
        let expires = life.and_then(|life| asked.checked_add(life)).or_else(|| jwt_expiry(token));
        Ok(Credentials { properties: [(TOKEN, token)].into(), expires })
    }
}

#[async_trait]
impl CredentialSource for TokenServer {
    async fn fetch(&self) -> Result<Credentials> {
        let asked = self.ask().instrument(tracing::debug_span!("oauth2")).await;
        asked.context(|| format!("the token server at {}", self.transport.address))
    }
}

fn jwt_expiry(token: &str) -> Option<SystemTime> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64()?;
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tokens_own_expiry_is_read() {
        let token = format!("h.{}.s", URL_SAFE_NO_PAD.encode(r#"{"exp":60}"#));
        assert_eq!(jwt_expiry(&token), Some(UNIX_EPOCH + Duration::from_secs(60)));
        assert_eq!(jwt_expiry("opaque"), None);
    }
}
