//! The soonest that a post could reach its readers: one synced append, and then one write to each
//! socket from a thread for each core. It has no store, key, filter or care for slow readers.
//!
//! `fan-out ADDRESS FILE`, started by `cargo xtask bench`. A GET opens a stream, and a POST's body
//! is sent to every stream as an event.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, thread};

use anyhow::{Result, bail};

const STREAM: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
const POSTED: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [address, file] = arguments.as_slice() else { bail!("usage: fan-out ADDRESS FILE") };
    let (mut log, mut readers) = (File::create(file)?, Vec::new());
    let cores = thread::available_parallelism()?.get();
    for connection in TcpListener::bind(address)?.incoming() {
        let mut connection = connection?;
        connection.set_nodelay(true)?;
        let (head, body) = read_request(&connection)?;
        if head.starts_with("GET") {
            connection.write_all(STREAM.as_bytes())?;
            readers.push(connection);
        } else if head.starts_with("POST") {
            log.write_all(body.as_bytes())?;
            log.sync_all()?;
            let event = format!("data: {body}\n\n");
            send_to_all(&readers, cores, &format!("{:x}\r\n{event}\r\n", event.len()))?;
            connection.write_all(POSTED.as_bytes())?;
        }
    }
    Ok(())
}

fn read_request(connection: &TcpStream) -> Result<(String, String)> {
    let (mut reader, mut head, mut body) =
        (BufReader::new(connection), String::new(), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
    let headers = head.to_ascii_lowercase();
    if let Some(length) = headers.lines().find_map(|line| line.strip_prefix("content-length:")) {
        reader.take(length.trim().parse()?).read_to_string(&mut body)?;
    }
    Ok((head, body))
}

fn send_to_all(readers: &[TcpStream], threads: usize, chunk: &str) -> io::Result<()> {
    let send = |readers: &[TcpStream]| {
        readers.iter().try_for_each(|mut reader| reader.write_all(chunk.as_bytes()))
    };
    thread::scope(|scope| {
        let mut shares = readers.chunks(readers.len().div_ceil(threads).max(1));
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares.map(|share| scope.spawn(move || send(share))).collect();
        send(own)?;
        others.into_iter().try_for_each(|other| other.join().expect("writing does not panic"))
    })
}
