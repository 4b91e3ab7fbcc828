//! A company's whole lake in Apache DataFusion.
