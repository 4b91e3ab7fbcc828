//! File sources and partitioned writers that Lakeway's table formats share.
