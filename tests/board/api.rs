//! The core routes and tools, as an agent meets them.
