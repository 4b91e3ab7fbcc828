//! What a hosted catalog adds in front of the test REST server: OAuth2, a prefix, small pages,
//! and storage keys that expire.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use lakeway_tests::{server, unique};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

pub(super) const KEY_LIFE: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct State {
    /// The tokens that it accepts.
    pub(super) tokens: Vec<String>,
    /// The method and target of each call.
    pub(super) calls: Vec<String>,
    /// Statuses to answer the next `POST`s with, and whether the server carries each out first.
    pub(super) faults: Vec<(u16, bool)>,
}

pub(super) struct Gateway {
    pub(super) uri: String,
    pub(super) state: Arc<Mutex<State>>,
    _listener: JoinSet<()>,
}

impl Gateway {
    pub(super) async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let uri = format!("http://{}/catalog/", socket.local_addr().unwrap());
        let (state, mut listener) = (Arc::<Mutex<State>>::default(), JoinSet::new());
        let shared = Arc::clone(&state);
        listener.spawn(async move {
            let http = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                connections.spawn(serve(client, http.clone(), Arc::clone(&shared)));
            }
        });
        Self { uri, state, _listener: listener }
    }

    pub(super) fn count(&self, words: &str) -> usize {
        self.state.lock().unwrap().calls.iter().filter(|call| call.contains(words)).count()
    }
}

async fn serve(client: TcpStream, http: Client, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > 2 {}
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
    client.read_exact(&mut body).await?;
    let call = head.split(" HTTP/").next().unwrap();
    let is_known = {
        let mut state = state.lock().unwrap();
        state.calls.push(call.to_owned());
        state.tokens.iter().any(|token| token == header("authorization: Bearer "))
    };
    let (method, target) = call.split_once(" /catalog/v1/").unwrap_or_default();
    let (status, reply) = match (target, target.strip_prefix("tenants/a%7Cb/")) {
        ("", _) => (404, Value::Null),
        ("oauth/tokens", _) if body.ends_with(b"client_id=me&client_secret=hunter2") => {
            let token = unique("token");
            state.lock().unwrap().tokens.push(token.clone());
            (200, json!({"access_token": token, "token_type": "bearer", "expires_in": 3600}))
        }
        _ if !is_known => (401, json!({"error": {"message": header("authorization: ")}})),
        ("config?warehouse=sales", _) => {
            let (status, mut config) = forward(&http, "GET", "config", body).await;
            config["overrides"]["prefix"] = "tenants/a%7Cb".into();
            config["defaults"] =
                json!({"s3.endpoint": server("S3_ENDPOINT"), "rest-page-size": "2"});
            config["endpoints"]
                .as_array_mut()
                .unwrap()
                .push("GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials".into());
            (status, config)
        }
        (_, Some(target)) => {
            let fault = if method == "POST" { state.lock().unwrap().faults.pop() } else { None };
            let mut answer = (0, Value::Null);
            if fault.is_none_or(|(_, is_carried_out)| is_carried_out) {
                answer =
                    forward(&http, method, target.trim_end_matches("/credentials"), body).await;
            }
            if let Some(location) = answer.1["metadata"]["location"].as_str()
                && header("x-iceberg-access-delegation: ") == "vended-credentials"
            {
                let wrong = json!({"s3.access-key-id": "for", "s3.secret-access-key": "others"});
                answer.1["storage-credentials"] = json!([
                    {"prefix": "s3", "config": wrong},
                    {"prefix": location.replace("s3a:", "s3:"), "config": temporary_keys(&http).await},
                ]);
            }
            fault.map_or(answer, |(status, _)| (status, Value::Null))
        }
        _ => (404, json!({"error": {"message": "no such warehouse"}})),
    };
    let reply = if status == 204 { String::new() } else { reply.to_string() };
    let head = format!(
        "HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        reply.len()
    );
    client.write_all((head + &reply).as_bytes()).await
}

async fn forward(http: &Client, method: &str, target: &str, body: Vec<u8>) -> (u16, Value) {
    let request =
        http.request(method.parse().unwrap(), format!("{}/v1/{target}", server("ICEBERG_REST")));
    let response =
        request.header("content-type", "application/json").body(body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

/// Keys from the S3 server's token service, whose policy ends them after [`KEY_LIFE`].
async fn temporary_keys(http: &Client) -> Value {
    let end = Utc::now() + KEY_LIFE;
    let condition = json!({"DateLessThan": {"aws:CurrentTime": end.to_rfc3339_opts(SecondsFormat::Secs, true)}});
    let statement = json!({"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"], "Condition": condition});
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let form = [("Action", "AssumeRole"), ("Version", "2011-06-15"), ("Policy", &policy)];
    let mut request = http.post(server("S3_ENDPOINT")).form(&form).build().unwrap();

    let mut signed = HttpRequest::new(request.body().unwrap().as_bytes().unwrap().to_vec().into());
    (*signed.method_mut(), *signed.uri_mut()) =
        (Method::POST, request.url().as_str().parse().unwrap());
    signed.headers_mut().clone_from(request.headers());
    let root = AwsCredential {
        key_id: server("S3_ACCESS_KEY"),
        secret_key: server("S3_SECRET_KEY"),
        token: None,
    };
    AwsAuthorizer::new(&root, "sts", "us-east-1").try_authorize(&mut signed, None).unwrap();
    request.headers_mut().clone_from(signed.headers());

    let reply = http.execute(request).await.unwrap().text().await.unwrap();
    let field = |name| reply.split(&format!("<{name}>")).nth(1).expect(&reply).split('<').next();
    json!({
        "client.region": "us-east-1",
        "s3.access-key-id": field("AccessKeyId"),
        "s3.secret-access-key": field("SecretAccessKey"),
        "s3.session-token": field("SessionToken"),
        "s3.session-token-expires-at-ms": (end.timestamp() * 1000).to_string(),
    })
}
