//! A receiver of webhooks on loopback, which misbehaves in every way that a real one can.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result};

const HUGE_ANSWER: u64 = 1 << 30;

pub struct Listener {
    pub address: SocketAddr,
    pub log: Arc<Mutex<Log>>,
}

#[derive(Default)]
pub struct Log {
    /// The ids that each body came with, whatever the answer.
    pub offered: BTreeMap<String, BTreeSet<String>>,
    /// The bodies that were answered with a 2xx.
    pub accepted: BTreeSet<String>,
    pub answers: BTreeMap<Answer, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Ok,
    Huge,
    ServerError,
    Disconnect,
    Hang,
}

impl Listener {
    /// `answer` is given the count of the requests so far.
    pub fn start(answer: fn(usize) -> Answer) -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let listener = Self { address: socket.local_addr()?, log: Arc::default() };
        let log = listener.log.clone();
        thread::spawn(move || {
            for stream in socket.incoming().flatten() {
                let log = log.clone();
                // A connection fails whenever the board is killed.
                thread::spawn(move || serve(&stream, &log, answer).ok());
            }
        });
        Ok(listener)
    }
}

fn serve(mut stream: &TcpStream, log: &Mutex<Log>, choose: fn(usize) -> Answer) -> Result<()> {
    loop {
        let (id, body) = read_request(&mut BufReader::new(stream))?;
        let answer = {
            let mut log = log.lock().unwrap();
            let answer = choose(log.answers.values().sum());
            *log.answers.entry(answer).or_default() += 1;
            if matches!(answer, Answer::Ok | Answer::Huge) {
                log.accepted.insert(body.clone());
            }
            log.offered.entry(body).or_default().insert(id);
            answer
        };
        let (status, length) = match answer {
            Answer::Ok => ("200 OK", 0),
            Answer::Huge => ("200 OK", HUGE_ANSWER),
            Answer::ServerError => ("500 Internal Server Error", 0),
            Answer::Disconnect => return Ok(()),
            Answer::Hang => return Ok(io::copy(&mut stream, &mut io::sink()).map(drop)?),
        };
        stream.write_all(
            format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n").as_bytes(),
        )?;
        io::copy(&mut io::repeat(b'x').take(length), &mut stream)?;
    }
}

/// Its `webhook-id` and its body.
fn read_request(reader: &mut impl BufRead) -> Result<(String, String)> {
    let mut headers = BTreeMap::new();
    for line in reader.lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        headers.extend(
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())),
        );
    }
    let mut body = vec![0; headers.get("content-length").context("no request")?.parse()?];
    reader.read_exact(&mut body)?;
    Ok((headers.remove("webhook-id").context("no id")?, String::from_utf8(body)?))
}
