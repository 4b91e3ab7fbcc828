//! Kerberos through SASL's GSSAPI mechanism (RFC 4752), in Thrift's envelope.

use lakeway_core::{Error, Properties, Result, io};
use tokio::io::AsyncReadExt;

use super::gssapi::Context;
use super::{Layer, Stream, Transport, expect_first, frame, read_frame, send};

const PRINCIPAL: &str = "hive.metastore.kerberos.principal";
const PROTECTION: &str = "hadoop.rpc.protection";

const START: u8 = 1;
const OK: u8 = 2;
const COMPLETE: u8 = 5;
const MAX_TOKEN_BYTES: u32 = 1 << 20;

const AUTHENTICATION: u8 = 1;
const PRIVACY: u8 = 4;
/// Hadoop's name and SASL's bit for each quality of protection, strongest first.
const LEVELS: [(&str, u8); 3] =
    [("privacy", PRIVACY), ("integrity", 2), ("authentication", AUTHENTICATION)];

#[derive(Debug, Clone)]
pub(super) struct Kerberos {
    principal: String,
    /// In order of preference.
    levels: Vec<u8>,
}

impl Kerberos {
    pub(super) fn read(properties: &Properties) -> Result<Self> {
        let principal = properties.get(PRINCIPAL).ok_or_else(|| {
            Error::invalid(format!("Kerberos needs `{PRINCIPAL}`, such as hive/_HOST@EXAMPLE.COM"))
        })?;
        let level = |name: &str| {
            let found = LEVELS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
            let invalid = || Error::invalid(format!("property `{PROTECTION}` cannot be `{name}`"));
            found.map(|(_, bit)| *bit).ok_or_else(invalid)
        };
        let levels = match properties.get(PROTECTION) {
            Some(names) => names.split(',').map(level).collect::<Result<_>>()?,
            None => LEVELS.map(|(_, bit)| bit).into(),
        };
        Ok(Self { principal: principal.to_owned(), levels })
    }

    /// Uses the ticket of this moment, so a renewed one takes effect with the next connection.
    pub(super) async fn authenticate(&self, host: &str, mut stream: Stream) -> Result<Transport> {
        let mut context = Context::new(&self.principal.replace("_HOST", &host.to_lowercase()))?;
        say(&mut stream, START, b"GSSAPI").await?;
        let mut challenge = Vec::new();
        while !context.is_established() {
            let token;
            // The first step asks the KDC.
            let step = move || context.step(&challenge).map(|token| (context, token));
            (context, token) = io::run_blocking(step).await?;
            say(&mut stream, OK, &token).await?;
            challenge = hear(&mut stream).await?;
        }
        let level = self.choose(context.unwrap(&challenge)?.0.first().copied().unwrap_or(0))?;
        // The level, then the largest message that can be received: the most that three bytes hold.
        let size = if level == AUTHENTICATION { 0 } else { u8::MAX };
        say(&mut stream, COMPLETE, &context.wrap(&[level, size, size, size], false)?).await?;
        hear(&mut stream).await?;
        let layer = match level {
            AUTHENTICATION => Layer::Frames,
            _ => Layer::Protected(Protection { context, encrypts: level == PRIVACY }),
        };
        Ok(Transport { stream, layer })
    }

    fn choose(&self, offered: u8) -> Result<u8> {
        self.levels.iter().copied().find(|level| level & offered != 0).ok_or_else(|| {
            let names = LEVELS.iter().filter(|(_, bit)| bit & offered != 0).map(|(name, _)| *name);
            let names = names.collect::<Vec<_>>().join(",");
            Error::denied(format!("it offers only `{names}`, which `{PROTECTION}` does not allow"))
        })
    }
}

async fn say(stream: &mut Stream, status: u8, payload: &[u8]) -> Result<()> {
    send(stream, &[&[status], &frame(payload)?[..]].concat()).await
}

async fn hear(stream: &mut Stream) -> Result<Vec<u8>> {
    let first = expect_first(stream, |status| (OK..=COMPLETE).contains(&status)).await;
    first.map_err(|error| error.context("no answer to Kerberos"))?;
    let status = stream.read_u8().await.map_err(Error::unreachable)?;
    let payload = read_frame(stream, MAX_TOKEN_BYTES).await?;
    if matches!(status, OK | COMPLETE) {
        return Ok(payload);
    }
    let reason: String = String::from_utf8_lossy(&payload).chars().take(200).collect();
    Err(Error::denied(format!("it refused the Kerberos ticket: {reason}")))
}

/// Signs every message, and perhaps encrypts it.
#[derive(Debug)]
pub(super) struct Protection {
    context: Context,
    encrypts: bool,
}

impl Protection {
    pub(super) fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        self.context.wrap(message, self.encrypts)
    }

    pub(super) fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>> {
        match self.context.unwrap(token)? {
            (_, false) if self.encrypts => Err(Error::denied("its reply was not encrypted")),
            (message, _) => Ok(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protection_is_never_weaker_than_asked() {
        let properties = Properties::from([(PRINCIPAL, "hive/_HOST@A")]);
        assert_eq!(Kerberos::read(&properties).unwrap().choose(7).unwrap(), PRIVACY);
        let private = Kerberos::read(&properties.with(PROTECTION, "Privacy")).unwrap();
        assert!(private.choose(3).unwrap_err().to_string().contains("`integrity,authentication`"));
    }
}
