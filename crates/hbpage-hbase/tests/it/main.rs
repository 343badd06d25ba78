//! The client against a real HBase, whose rows Apache's Java client writes and reads.

mod connecting;
mod faults;
mod filters;
mod scans;
mod support;
mod writes;
