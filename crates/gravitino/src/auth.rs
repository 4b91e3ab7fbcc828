//! Who the caller is: simple, basic and OAuth2 authentication.

use std::fmt;
use std::sync::Arc;

use lakeway_core::{Error, Renewal, Result};
use lakeway_http::{TOKEN, TokenServer, Transport, parse_address};
use reqwest::RequestBuilder;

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
        let system = || whoami::username().unwrap_or_else(|_| "anonymous".to_owned());
        match (auth, user) {
            // The server wants a password here, and does not look at it.
            (Auth::Simple, _) => Self::password(&user.map_or_else(system, str::to_owned), "dummy"),
            (Auth::Basic { user: own, password }, _) if user.is_none_or(|user| user == own) => {
                Self::password(own, password)
            }
            (Auth::OAuth2 { token_uri, credential, scope }, None) => {
                let address = parse_address("token server's", token_uri)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_name_cannot_pass_for_another() {
        assert!(Identity::password("admin:x", "p").is_err());
        assert!(Identity::password(" ", "p").is_err());
    }
}
