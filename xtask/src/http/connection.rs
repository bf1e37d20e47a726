//! A keep-alive HTTP/1.1 connection over a plain socket.
//!
//! A client library would not do. The fault tests must know exactly which bytes were sent and must
//! never retry by themselves, and in an unoptimised build a library takes several times as long as
//! the board does, which would hide what the sweep measures.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Request;
use crate::server::WAIT_TIMEOUT;

/// The board closes a connection that has been idle for twice this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Connection {
    address: SocketAddr,
    stream: BufReader<TcpStream>,
    /// After this the server may have closed the socket, so the next request opens another.
    reusable_until: Instant,
    /// The rest of a longer body is only counted.
    max_body_bytes: u64,
}

#[derive(Debug, Default)]
pub struct Response {
    pub status: u16,
    /// Bytes that are not UTF-8 are replaced.
    pub body: String,
    /// The length of the whole body.
    pub bytes: u64,
    /// From sending the request to the end of the body.
    pub time: Duration,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Turns any status but 2xx into an error.
    pub fn success(self) -> Result<Self> {
        ensure!(self.is_success(), "status {}: {:.1000}", self.status, self.body);
        Ok(self)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// The code of an error, or nothing.
    pub fn code(&self) -> String {
        self.json()["error"]["code"].as_str().unwrap_or_default().to_owned()
    }
}

impl Connection {
    pub fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(WAIT_TIMEOUT))?;
        Ok(Self {
            address,
            stream: BufReader::with_capacity(1 << 16, stream),
            reusable_until: Instant::now() + IDLE_TIMEOUT,
            max_body_bytes: u64::MAX,
        })
    }

    pub fn keeping_at_most(self, max_body_bytes: u64) -> Self {
        Self { max_body_bytes, ..self }
    }

    pub fn send(&mut self, request: &Request) -> Result<Response> {
        if Instant::now() >= self.reusable_until {
            self.stream = Self::open(self.address)?.stream;
        }
        let request = request.wire_format();
        let sent = Instant::now();
        // Until a whole response has arrived, the socket is in no state for another request.
        self.reusable_until = sent;
        self.write(request.as_bytes())?;
        let response = self.read_response()?;
        Ok(Response { time: sent.elapsed(), ..response })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    /// The next whole response. An event stream is read as far as its first event.
    pub fn read_response(&mut self) -> Result<Response> {
        let status =
            self.read_line()?.split(' ').nth(1).context("not an HTTP response")?.parse()?;
        let (mut length, mut is_stream, mut closes) = ((status == 204).then_some(0), false, false);
        while let Some((name, value)) = self.read_line()?.to_ascii_lowercase().split_once(':') {
            match name {
                "content-length" => length = Some(value.trim().parse()?),
                "content-type" => is_stream = value.contains("event-stream"),
                "connection" => closes = value.contains("close"),
                _ => {}
            }
        }

        let (mut body, mut bytes) = (Vec::new(), 0);
        if let Some(length) = length {
            bytes = self.read_into(&mut body, length)?;
        } else {
            while let length @ 1.. = self.read_chunk(&mut body)? {
                bytes += length;
                if is_stream && String::from_utf8_lossy(&body).contains("data:") {
                    break;
                }
            }
        }
        let idle = if is_stream || closes { Duration::ZERO } else { IDLE_TIMEOUT };
        self.reusable_until = Instant::now() + idle;
        let body = String::from_utf8(body)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Response { status, body, bytes, time: Duration::ZERO })
    }

    /// The next whole line, with its ending.
    pub fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn read_chunk(&mut self, body: &mut Vec<u8>) -> Result<u64> {
        let line = self.read_line().context("the response was cut short")?;
        let length = u64::from_str_radix(line.trim(), 16).context("the body is not chunked")?;
        self.read_into(body, length)?;
        self.read_line()?;
        Ok(length)
    }

    fn read_into(&mut self, body: &mut Vec<u8>, length: u64) -> Result<u64> {
        let (start, kept) = (body.len(), length.min(self.max_body_bytes - body.len() as u64));
        body.extend_from_slice(&vec![0; kept as usize]);
        self.stream.read_exact(&mut body[start..]).context("the response was cut short")?;
        let skipped = io::copy(&mut self.stream.by_ref().take(length - kept), &mut io::sink())?;
        ensure!(kept + skipped == length, "the response was cut short");
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Shutdown, TcpListener};

    use super::*;

    /// What a client that keeps six bytes makes of a server that sends `rest` of a 200 and closes.
    fn read(rest: &str) -> Result<(String, u64)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mut client = Connection::open(listener.local_addr()?)?.keeping_at_most(6);
        let (mut server, _) = listener.accept()?;
        write!(server, "HTTP/1.1 200 OK\r\n{rest}")?;
        server.shutdown(Shutdown::Write)?;
        client.read_response().map(|response| (response.body, response.bytes))
    }

    #[test]
    fn a_body_is_read_by_either_framing_and_every_truncation_is_an_error() {
        for whole in [
            "Content-Length: 8\r\n\r\nabcdefgh",
            "transfer-encoding: chunked\r\n\r\n3\r\nabc\r\n5\r\ndefgh\r\n0\r\n\r\n",
        ] {
            assert_eq!(read(whole).unwrap(), ("abcdef".into(), 8));
            for end in 0..whole.len() {
                assert!(read(&whole[..end]).is_err(), "{:?}", &whole[..end]);
            }
        }
    }
}
