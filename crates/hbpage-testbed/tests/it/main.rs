//! The testbed's own tests: other tests prove nothing if these tools do nothing.

mod proxy;
mod tables;
