//! Who the caller is: simple, basic and OAuth2 authentication.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lakeway_core::{CredentialSource, Credentials, Error, Renewal, Result, ResultExt};
use reqwest::RequestBuilder;
use serde_json::Value;
use tracing::Instrument;

use crate::http::{self, Transport};

const TOKEN: &str = "token";

/// How Lakeway proves to Gravitino who it is.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Auth {
    /// A name alone, which the server believes.
    #[default]
    Simple,
    /// A name and a password.
    Basic {
        /// The user's name.
        user: String,
        /// The user's password.
        password: String,
    },
    /// OAuth2 client credentials. The token is renewed before it expires.
    OAuth2 {
        /// The token server's endpoint, such as `https://host/oauth2/token`.
        token_uri: String,
        /// `id:secret`, or the secret alone.
        credential: String,
        /// The scope to ask for.
        scope: String,
    },
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Simple => "Simple",
            Self::Basic { .. } => "Basic",
            Self::OAuth2 { .. } => "OAuth2",
        })
    }
}

/// One session's way to sign requests.
pub(crate) enum Identity {
    Password { user: String, password: String },
    Token(Renewal),
}

impl Identity {
    /// `user` is the name that was asked for, if any.
    pub(crate) fn new(auth: &Auth, user: Option<&str>, transport: &Transport) -> Result<Self> {
        let system = || whoami::fallible::username().unwrap_or_else(|_| "anonymous".to_owned());
        match (auth, user) {
            // The server wants a password here, and does not look at it.
            (Auth::Simple, _) => Self::password(&user.map_or_else(system, str::to_owned), "dummy"),
            (Auth::Basic { user: own, password }, _) if user.is_none_or(|user| user == own) => {
                Self::password(own, password)
            }
            (Auth::OAuth2 { token_uri, credential, scope }, None) => {
                let address = http::parse_address("token server's", token_uri)?;
                Ok(Self::Token(Renewal::new(Arc::new(TokenServer {
                    transport: Transport { address, ..transport.clone() },
                    credential: credential.clone(),
                    scope: scope.clone(),
                }))))
            }
            (_, user) => Err(Error::invalid(format!(
                "cannot act as user `{}`: with {auth:?} authentication, the credentials say who \
                 the user is",
                user.unwrap_or_default()
            ))),
        }
    }

    fn password(user: &str, password: &str) -> Result<Self> {
        // The server would cut the name at the colon, and so take it for someone else's.
        if user.trim().is_empty() || user.contains(':') {
            return Err(Error::invalid("a Gravitino user name cannot be blank or hold a colon"));
        }
        Ok(Self::Password { user: user.to_owned(), password: password.to_owned() })
    }

    /// The user's name, unless only the server knows it.
    pub(crate) fn user(&self) -> Option<&str> {
        match self {
            Self::Password { user, .. } => Some(user),
            Self::Token(_) => None,
        }
    }

    pub(crate) async fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        Ok(match self {
            Self::Password { user, password } => request.basic_auth(user, Some(password)),
            Self::Token(token) => {
                request.bearer_auth(token.current().await?.get(TOKEN).unwrap_or_default())
            }
        })
    }

    /// After the server has refused a signature: whether the next one can differ.
    pub(crate) async fn reset(&self) -> bool {
        let Self::Token(token) = self else { return false };
        token.forget().await;
        true
    }
}

struct TokenServer {
    transport: Transport,
    credential: String,
    scope: String,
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
        let (status, body) = http::send("oauth2", request, true).await?;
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
    fn a_user_name_cannot_pass_for_another() {
        assert!(Identity::password("admin:x", "p").is_err());
        assert!(Identity::password(" ", "p").is_err());
    }

    #[test]
    fn a_tokens_own_expiry_is_read() {
        let token = format!("h.{}.s", URL_SAFE_NO_PAD.encode(r#"{"exp":60}"#));
        assert_eq!(jwt_expiry(&token), Some(UNIX_EPOCH + Duration::from_secs(60)));
        assert_eq!(jwt_expiry("opaque"), None);
    }
}
