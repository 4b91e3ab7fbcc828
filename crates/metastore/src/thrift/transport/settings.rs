//! Hive's settings for the way to a metastore.

use std::ops::Deref;
#[cfg(feature = "kerberos")]
use std::sync::OnceLock;

use lakeway_core::{Error, Properties, Result};
use pilota::FastStr;

use super::tls::Tls;

pub(super) const SASL: &str = "hive.metastore.sasl.enabled";
pub(super) const TLS: &str = "hive.metastore.use.SSL";
const FRAMED: &str = "hive.metastore.thrift.framed.transport.enabled";

/// Settings of which only one value is supported.
const FIXED: [(&str, &str); 3] = [
    ("hive.metastore.thrift.compact.protocol.enabled", "false"),
    ("hive.metastore.client.transport.mode", "binary"),
    ("hive.metastore.client.auth.mode", "NOSASL"),
];

#[derive(Debug, Clone)]
pub(super) enum Framing {
    Buffered,
    Framed,
    #[cfg(feature = "kerberos")]
    Kerberos(super::sasl::Kerberos),
}

#[derive(Debug, Clone)]
pub(crate) struct TransportSettings {
    pub(super) tls: Option<Tls>,
    pub(super) framing: Framing,
}

impl TransportSettings {
    pub(crate) fn read(properties: &Properties) -> Result<Self> {
        let is_on = |key| properties.parse(key).map(|value| value == Some(true));
        for (key, only) in FIXED {
            let means_sasl = |value: &str| value.eq_ignore_ascii_case("KERBEROS");
            let other =
                properties.get(key).filter(|v| !v.eq_ignore_ascii_case(only) && !means_sasl(v));
            if let Some(value) = other {
                return Err(Error::unsupported(format!("`{key}` = `{value}` is not supported")));
            }
        }
        let framing = match (is_on(SASL)?, is_on(FRAMED)?) {
            (false, false) => Framing::Buffered,
            (false, true) => Framing::Framed,
            (true, true) => return Err(Error::invalid(format!("`{SASL}` rules out `{FRAMED}`"))),
            #[cfg(feature = "kerberos")]
            (true, false) => Framing::Kerberos(super::sasl::Kerberos::read(properties)?),
            #[cfg(not(feature = "kerberos"))]
            (true, false) => {
                return Err(Error::unsupported(format!("`{SASL}` needs the feature `kerberos`")));
            }
        };
        Ok(Self { tls: is_on(TLS)?.then(|| Tls::read(properties)), framing })
    }

    /// Whether the server learns who calls from the handshake.
    pub(crate) fn authenticates(&self) -> bool {
        !matches!(self.framing, Framing::Buffered | Framing::Framed)
    }

    /// What to look at when a server does not answer the first call.
    pub(crate) fn hint() -> String {
        format!("check `{FRAMED}`, `{TLS}` and `{SASL}`")
    }
}

/// The name that tables and locks are owned by.
#[derive(Debug, Clone)]
pub(crate) struct User {
    name: String,
    /// The ticket's owner, looked up on first use since that can ask the KDC.
    #[cfg(feature = "kerberos")]
    principal: Option<OnceLock<String>>,
}

impl User {
    pub(crate) fn new(given: Option<&str>, transport: &TransportSettings) -> Result<Self> {
        if given.is_some() && transport.authenticates() {
            return Err(Error::invalid(
                "with Kerberos the ticket names the user; unset `metastore.user`",
            ));
        }
        Ok(Self {
            name: given.map_or_else(lakeway_storage::hadoop_user, str::to_owned),
            #[cfg(feature = "kerberos")]
            principal: transport.authenticates().then(OnceLock::new),
        })
    }
}

impl Deref for User {
    type Target = str;

    fn deref(&self) -> &str {
        #[cfg(feature = "kerberos")]
        if let Some(known) = &self.principal {
            if let Some(name) = known.get() {
                return name;
            }
            // Without a ticket, the call that needs this name fails and says so.
            if let Ok(principal) = super::gssapi::own_principal() {
                return known.get_or_init(|| principal.split(['/', '@']).take(1).collect());
            }
        }
        &self.name
    }
}

impl From<User> for FastStr {
    fn from(user: User) -> Self {
        Self::new(&*user)
    }
}
