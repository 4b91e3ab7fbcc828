//! Spark's meaning for queries in DataFusion.
