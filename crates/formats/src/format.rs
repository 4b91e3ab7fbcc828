//! The encodings of data files.

/// How a data file is encoded.
#[derive(Debug, Clone, PartialEq)]
pub enum FileFormat {
    /// Apache Parquet.
    Parquet,
    /// Apache ORC.
    Orc,
    /// An Apache Avro container.
    Avro,
}
