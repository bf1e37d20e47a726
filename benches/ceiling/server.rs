//! The most that a page could reach: poem answering every request with the same ready bytes.
//!
//! `ceiling ADDRESS FILE`, started by `cargo xtask bench`. It is an example of the host's package
//! so that the two share one build of their dependencies.

use std::{env, fs};

use anyhow::{Result, bail};
use bytes::Bytes;
use poem::endpoint::make_sync;
use poem::listener::TcpListener;
use poem::{Response, Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [address, file] = arguments.as_slice() else { bail!("usage: ceiling ADDRESS FILE") };
    let page = Bytes::from(fs::read(file)?);
    let answer =
        make_sync(move |_| Response::builder().content_type("application/json").body(page.clone()));
    Ok(Server::new(TcpListener::bind(address.clone())).run(answer).await?)
}
