//! The HTTP server that REST, MCP and the web pages share. It knows none of their routes.
//!
//! `connection` accepts connections and hands each request to the [`Pipeline`], which does what all
//! requests need and asks a [`Router`] for the response. `request` and `response` help handlers.

mod connection;
pub mod download;
mod memory;
mod pipeline;
pub mod request;
pub mod response;

pub use connection::{Workers, bind, serve};
pub use memory::MemoryBudget;
pub use pipeline::{Pipeline, ResponseFuture, Router, boxed};

type HyperResponse =
    hyper::Response<http_body_util::combinators::BoxBody<bytes::Bytes, std::io::Error>>;
