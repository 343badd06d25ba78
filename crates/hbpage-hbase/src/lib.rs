//! A native, asynchronous HBase client that needs no JVM or gateway.
