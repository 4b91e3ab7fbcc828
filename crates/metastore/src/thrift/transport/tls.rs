//! TLS, trusting the system's authorities or those of a trust store.

use std::io::Read;
use std::sync::Arc;

use lakeway_core::{Error, Properties, Result, ResultExt, io};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};

const TRUST_STORE: &str = "hive.metastore.truststore.path";
const MAX_STORE_BYTES: u64 = 16 << 20;

const JKS_VERSION_2: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const JKS_PRIVATE_KEY: usize = 1;

#[derive(Debug, Clone)]
pub(super) struct Tls {
    trust_store: Option<String>,
    config: OnceCell<Arc<ClientConfig>>,
}

impl Tls {
    pub(super) fn read(properties: &Properties) -> Self {
        Self {
            trust_store: properties.get(TRUST_STORE).map(str::to_owned),
            config: OnceCell::new(),
        }
    }

    pub(super) async fn connect(&self, host: &str, tcp: TcpStream) -> Result<TlsStream<TcpStream>> {
        let store = self.trust_store.clone();
        let config = self.config.get_or_try_init(|| io::run_blocking(|| configure(store))).await?;
        let name = ServerName::try_from(host.to_owned()).map_err(Error::invalid)?;
        TlsConnector::from(Arc::clone(config)).connect(name, tcp).await.map_err(|error| match error
            .get_ref()
            .and_then(|cause| cause.downcast_ref())
        {
            Some(rustls::Error::InvalidCertificate(_)) => {
                Error::denied(format!("{error}; check the host's name and `{TRUST_STORE}`"))
            }
            _ => Error::unreachable(format!("it does not speak TLS: {error}")),
        })
    }
}

fn configure(trust_store: Option<String>) -> Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &trust_store {
        Some(path) => certificates(path).context(|| format!("trust store {path}"))?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    // Named, since rustls panics on choosing when the application links a second provider.
    let builder =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::failed)?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(Error::invalid)?;
    file.take(MAX_STORE_BYTES).read_to_end(&mut bytes).map_err(Error::invalid)?;
    let found = match bytes.strip_prefix(&JKS_VERSION_2) {
        Some(entries) => Jks(entries).certificates(),
        None => CertificateDer::pem_slice_iter(&bytes).map(Result::ok).collect(),
    };
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        Error::invalid("it has no certificates in PEM or JKS; `keytool -list -rfc` prints PEM")
    })
}

/// The unread part of a Java key store, whose certificates are not encrypted.
struct Jks<'a>(&'a [u8]);

impl<'a> Jks<'a> {
    fn certificates(mut self) -> Option<Vec<CertificateDer<'static>>> {
        let mut found = Vec::new();
        for _ in 0..self.number(4)? {
            let (kind, _alias, _time) = (self.number(4)?, self.sized(2)?, self.0.split_off(..8)?);
            let mut chain_length = 1;
            if kind == JKS_PRIVATE_KEY {
                self.sized(4)?;
                chain_length = self.number(4)?;
            }
            for position in 0..chain_length {
                let (_format, certificate) = (self.sized(2)?, self.sized(4)?);
                // Of a key's chain, Java trusts only the first.
                found.extend((position == 0).then(|| certificate.to_vec().into()));
            }
        }
        Some(found)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.0.split_off(..width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
    }

    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.0.split_off(..length)
    }
}
