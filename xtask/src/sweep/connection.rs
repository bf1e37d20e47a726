//! A kept-alive HTTP connection that does next to nothing itself. In an unoptimised build a full
//! client takes several times as long as the board does, and would hide a read's growth.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::http::Request;

/// Long enough to purge an agent from a board of many millions.
const PATIENCE: Duration = Duration::from_secs(300);
/// The board closes a connection that has been idle for twice this long.
const MOST_IDLE: Duration = Duration::from_secs(5);
/// The rest of a download or an export is only counted.
const KEPT_BYTES: u64 = 1 << 20;

pub struct Connection {
    address: SocketAddr,
    stream: BufReader<TcpStream>,
    last_used: Instant,
}

pub struct Answer {
    pub text: String,
    pub bytes: u64,
    pub time: Duration,
}

impl Connection {
    pub fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self {
            address,
            stream: BufReader::with_capacity(1 << 16, stream),
            last_used: Instant::now(),
        })
    }

    /// Any status but 2xx is an error. An event stream is read as far as its first event.
    pub fn send(&mut self, request: &Request) -> Result<Answer> {
        if self.last_used.elapsed() > MOST_IDLE {
            *self = Self::open(self.address)?;
        }
        let request = request.wire_format();
        let sent = Instant::now();
        self.stream.get_mut().write_all(request.as_bytes())?;

        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.stream.read_line(&mut head)? > 0, "the board closed the connection");
        }
        let header = |name: &str| {
            let mut fields = head.split('\n').filter_map(|line| line.strip_prefix(name));
            fields.next().map(str::trim)
        };
        let (mut body, mut bytes, mut is_endless) = (Vec::new(), 0, false);
        if let Some(length) = header("content-length:") {
            bytes = self.read_into(&mut body, length.parse()?)?;
        } else {
            is_endless = header("content-type:").is_some_and(|it| it.contains("event-stream"));
            while let length @ 1.. = self.read_chunk(&mut body)? {
                bytes += length;
                if is_endless && String::from_utf8_lossy(&body).contains("data:") {
                    break;
                }
            }
        }
        let time = sent.elapsed();
        self.last_used = Instant::now();

        if is_endless {
            *self = Self::open(self.address)?;
        }
        let text = String::from_utf8_lossy(&body).into_owned();
        let status = head.lines().next().unwrap_or_default();
        ensure!(status.starts_with("HTTP/1.1 2"), "{status}: {text:.400}");
        Ok(Answer { text, bytes, time })
    }

    fn read_chunk(&mut self, body: &mut Vec<u8>) -> Result<u64> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim(), 16).context("the answer was cut short")?;
        self.read_into(body, length)?;
        self.stream.read_line(&mut line)?;
        Ok(length)
    }

    fn read_into(&mut self, body: &mut Vec<u8>, length: u64) -> Result<u64> {
        let (start, kept) = (body.len(), length.min(KEPT_BYTES - body.len() as u64));
        body.extend_from_slice(&vec![0; kept as usize]);
        self.stream.read_exact(&mut body[start..])?;
        let passed = io::copy(&mut self.stream.by_ref().take(length - kept), &mut io::sink())?;
        ensure!(kept + passed == length, "the answer was cut short");
        Ok(length)
    }
}
