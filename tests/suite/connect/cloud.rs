//! What GCS and Azure are sent, as a loopback server sees it, and what their refusals become.

use lakeway_core::{ErrorKind, Properties};
use lakeway_storage::Storage;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// Reads `file` from a server that answers `status`. Returns the request, and the outcome.
async fn read(
    properties: Properties,
    file: &str,
    status: &str,
) -> (String, lakeway::Result<bytes::Bytes>) {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    let properties =
        properties.with("gcs-endpoint", &endpoint).with("azure-storage-endpoint", endpoint);
    let storage = Storage::new(&properties).unwrap();
    let serve = async {
        let (mut stream, mut request) =
            (BufReader::new(socket.accept().await.unwrap().0), String::new());
        while stream.read_line(&mut request).await.unwrap() > 2 {}
        let headers =
            "ETag: 1\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\nContent-Length: 4";
        stream
            .write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\nrows").as_bytes())
            .await
            .unwrap();
        request
    };
    let file = storage.locate(file).unwrap();
    tokio::join!(serve, storage.read(&file))
}

#[tokio::test]
async fn each_kind_of_credential_signs_requests_and_stays_out_of_errors() {
    let (abfs, wasb) =
        ("abfss://lake@mine.dfs.core.windows.net/f", "wasbs://lake@mine.blob.core.windows.net/f");
    let hadoop_key = "fs.azure.account.key.mine.blob.core.windows.net";
    for (key, value, file, signature) in [
        ("gcs-token", "hunter2", "gs://lake/f", "authorization: Bearer hunter2"),
        ("adls-sas-token", "?sv=1&sig=hunter2", abfs, "?sv=1&sig=hunter2 "),
        ("azure-storage-account-key", "hunter2A", abfs, "authorization: SharedKey mine:"),
        (hadoop_key, "hunter2A", wasb, "authorization: SharedKey mine:"),
    ] {
        let properties = || Properties::from([(key, value)]);
        let (request, content) = read(properties(), file, "200 OK").await;
        assert!(request.starts_with("GET /lake/f") && request.contains(signature), "{request}");
        assert_eq!(content.unwrap(), "rows");
        for (status, kind) in [("403 Forbidden", ErrorKind::Denied), ("400 Bad", ErrorKind::Failed)]
        {
            let error = read(properties(), file, status).await.1.unwrap_err();
            assert_eq!(error.kind(), kind, "{error}");
            assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }
}
