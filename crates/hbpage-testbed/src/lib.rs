//! Test support: drives the real HBase that the testbed starts.
