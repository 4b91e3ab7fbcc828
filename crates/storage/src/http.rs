//! How every object store's requests are sent: on Lakeway's threads, counted, and slowed down when
//! the store asks for that.

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use lakeway_core::{Result, io};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService,
    SpawnedReqwestConnector,
};
use object_store::{ClientOptions, RetryConfig};
use tracing::Instrument;

const REQUEST_DEADLINE: Duration = Duration::from_secs(120);

/// About half a minute, for each of the client's own attempts. Those alone end within seconds, which
/// suits a store that is down, but not one that is busy.
const WHEN_THROTTLED: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_times(8)
    .with_jitter();

pub(crate) fn retries() -> RetryConfig {
    RetryConfig { max_retries: 6, retry_timeout: Duration::from_secs(120), ..Default::default() }
}

#[derive(Debug)]
pub(crate) struct Connector {
    service: &'static str,
    inner: SpawnedReqwestConnector,
}

impl Connector {
    /// `service` labels its counters and spans.
    pub(crate) fn new(service: &'static str) -> Result<Self> {
        Ok(Self { service, inner: SpawnedReqwestConnector::new(io::handle()?.clone()) })
    }
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = self.inner.connect(&options.clone().with_timeout(REQUEST_DEADLINE))?;
        Ok(HttpClient::new(Client { service: self.service, inner }))
    }
}

#[derive(Debug)]
struct Client {
    service: &'static str,
    inner: HttpClient,
}

#[async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // The query is left out, since it can hold a signature.
        let (service, path) = (self.service, request.uri().path());
        let span = tracing::debug_span!("storage", service, method = %request.method(), path);
        let mut pauses = WHEN_THROTTLED.build();
        loop {
            metrics::counter!("lakeway_remote_calls", "service" => service).increment(1);
            let response = self.inner.execute(request.clone()).instrument(span.clone()).await?;
            let is_throttled = matches!(response.status().as_u16(), 429 | 503);
            let Some(pause) = pauses.next().filter(|_| is_throttled) else { return Ok(response) };
            drop(response);
            metrics::counter!("lakeway_throttled_calls", "service" => service).increment(1);
            tokio::time::sleep(pause).await;
        }
    }
}
