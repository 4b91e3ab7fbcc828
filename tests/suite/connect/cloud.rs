//! What object stores are sent, as a loopback server sees it, and what their refusals become.

use lakeway_core::spark::from_hadoop;
use lakeway_core::{ErrorKind, Properties};
use lakeway_storage::Storage;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// Runs `work` against a server that answers `status`. Returns its request, and its outcome.
async fn watch<T>(
    mut properties: Properties,
    status: &str,
    work: impl AsyncFnOnce(&Storage) -> T,
) -> (String, T) {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    properties.extend(
        ["s3-endpoint", "gcs-endpoint", "azure-storage-endpoint"].map(|key| (key, &endpoint)),
    );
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
    tokio::join!(serve, work(&storage))
}

async fn read(
    properties: Properties,
    file: &str,
    status: &str,
) -> (String, lakeway::Result<bytes::Bytes>) {
    watch(properties, status, async |storage| storage.read(&storage.locate(file)?).await).await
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

#[tokio::test]
async fn hadoops_s3_encryption_is_asked_for_or_refused() {
    let properties = |method| {
        from_hadoop(&Properties::from([
            ("fs.s3a.endpoint", "http://127.0.0.1:1"),
            ("fs.s3a.access.key", "id"),
            ("fs.s3a.secret.key", "secret"),
            ("fs.s3a.encryption.algorithm", method),
            ("fs.s3a.encryption.key", "alias/lake"),
        ]))
    };
    let write = async |storage: &Storage| storage.write(&storage.locate("s3a://lake/f")?, "").await;
    for (method, header, has_key) in [
        ("AES256", "AES256", false),
        ("SSE-KMS", "aws:kms", true),
        ("DSSE-KMS", "aws:kms:dsse", true),
    ] {
        let (request, outcome) = watch(properties(method), "200 OK", write).await;
        outcome.unwrap();
        assert!(
            request.contains(&format!("x-amz-server-side-encryption: {header}\r")),
            "{request}"
        );
        assert_eq!(request.contains("kms-key-id: alias/lake"), has_key, "{request}");
    }
    let refused = write(&Storage::new(&properties("CSE-KMS")).unwrap()).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unsupported);
}
