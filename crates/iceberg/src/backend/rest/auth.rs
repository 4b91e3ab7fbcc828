//! Who the caller is: a token, OAuth2 client credentials, or a user and a password.

use std::sync::Arc;

use lakeway_core::{Error, Properties, Renewal, Result, unknown_key};
use lakeway_http::{TOKEN, TokenServer, Transport, parse_address};
use reqwest::RequestBuilder;

pub(super) const AUTH_TYPE: &str = "rest.auth.type";
pub(super) const USER: &str = "rest.auth.basic.username";
pub(super) const PASSWORD: &str = "rest.auth.basic.password";
pub(super) const CREDENTIAL: &str = "credential";
pub(super) const TOKEN_SERVER: &str = "oauth2-server-uri";
pub(super) const SCOPE: &str = "scope";

pub(super) enum Auth {
    None,
    Basic { user: String, password: String },
    Token(String),
    Renewed(Renewal),
}

impl Auth {
    pub(super) fn new(properties: &Properties, transport: &Transport) -> Result<Self> {
        let auth = match [CREDENTIAL, TOKEN, USER].map(|key| properties.get(key)) {
            [None, None, None] => Self::None,
            [Some(credential), _, None] => {
                let own =
                    format!("{}/v1/oauth/tokens", transport.address.as_str().trim_end_matches('/'));
                let address =
                    parse_address("token server's", properties.get(TOKEN_SERVER).unwrap_or(&own))?;
                Self::Renewed(Renewal::new(Arc::new(TokenServer {
                    transport: Transport { address, ..transport.clone() },
                    credential: credential.to_owned(),
                    scope: properties.get(SCOPE).unwrap_or("catalog").to_owned(),
                })))
            }
            [None, Some(token), None] if token.chars().all(|c| c.is_ascii_graphic()) => {
                Self::Token(token.to_owned())
            }
            [None, Some(_), None] => {
                return Err(Error::invalid(format!("`{TOKEN}` is not a token")));
            }
            [None, None, Some(user)] => {
                let password = properties.get(PASSWORD).unwrap_or_default().to_owned();
                Self::Basic { user: user.to_owned(), password }
            }
            _ => {
                return Err(Error::invalid(format!(
                    "set `{USER}` or an OAuth2 property, not both"
                )));
            }
        };
        let (kind, kinds) = (auth.kind(), ["none", "basic", "oauth2"]);
        match properties.get(AUTH_TYPE).map(str::to_lowercase) {
            Some(named) if !kinds.contains(&named.as_str()) => {
                Err(unknown_key(AUTH_TYPE, &named, kinds))
            }
            Some(named) if named != kind => Err(Error::invalid(format!(
                "`{AUTH_TYPE}` is `{named}`, but the credentials given are for `{kind}`"
            ))),
            _ => Ok(auth),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Basic { .. } => "basic",
            Self::Token(_) | Self::Renewed(_) => "oauth2",
        }
    }

    pub(super) async fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        Ok(match self {
            Self::None => request,
            Self::Basic { user, password } => request.basic_auth(user, Some(password)),
            Self::Token(token) => request.bearer_auth(token),
            Self::Renewed(token) => {
                request.bearer_auth(token.current().await?.get(TOKEN).unwrap_or_default())
            }
        })
    }

    /// After the server has refused a signature: whether the next one can differ.
    pub(super) async fn reset(&self) -> bool {
        let Self::Renewed(token) = self else { return false };
        token.forget().await;
        true
    }
}
