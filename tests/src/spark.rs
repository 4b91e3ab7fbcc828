//! The test Spark, as the independent writer and reader.

use serde_json::{Value, json};

use crate::{lines, server};

/// Runs `statements` in a session of their own, and returns the last one's rows as [`lines`].
pub async fn try_run(statements: &[&str]) -> Result<Vec<String>, String> {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(format!("{}/sql", server("SPARK")));
    let response = request.json(&json!({ "statements": statements })).send().await.unwrap();
    let answer: Value = response.json().await.unwrap();
    let rows = answer["rows"].as_array().ok_or_else(|| answer["error"].to_string())?;
    let cell = |cell: &Value| cell.as_str().unwrap_or("NULL").to_owned();
    Ok(lines(rows.iter().map(|row| row.as_array().unwrap().iter().map(cell).collect()).collect()))
}

/// Like [`try_run`], for statements that must succeed.
pub async fn run(statements: &[&str]) -> Vec<String> {
    try_run(statements).await.unwrap_or_else(|error| panic!("Spark: {statements:?}: {error}"))
}
