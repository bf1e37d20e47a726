//! Many connections that never read and never close, so that the board must shed them itself.

use std::io::{ErrorKind, Write};
use std::net::TcpStream;
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Outcome, probe, read_as};
use crate::server::Server;

const TICK: Duration = Duration::from_millis(250);
const TICKS_PER_BYTE: usize = 8;
/// Several times `server.stall_timeout`.
const SHED_TIMEOUT: Duration = Duration::from_secs(90);
/// Descriptors that the store may open meanwhile.
const SLACK: usize = 10;

pub struct ConnectionFlood {
    /// What each connection sends as fast as the board takes it.
    pub requests: Vec<Rc<str>>,
    /// Whether each then sends a byte every two seconds.
    pub trickles: bool,
}

struct Client<'a> {
    stream: TcpStream,
    unsent: &'a [u8],
}

impl Client<'_> {
    fn push(&mut self) {
        while !self.unsent.is_empty() {
            match self.stream.write(self.unsent) {
                Ok(length) => self.unsent = &self.unsent[length..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => self.unsent = &[],
            }
        }
    }
}

impl ConnectionFlood {
    pub fn run(&self, board: &Server) -> Result<Outcome> {
        let (idle, began) = (board.open_descriptors()?, Instant::now());
        let mut clients = Vec::new();
        for request in &self.requests {
            let stream = TcpStream::connect(board.address)?;
            stream.set_nonblocking(true)?;
            clients.push_mut(Client { stream, unsent: request.as_bytes() }).push();
        }

        let (mut probes, mut peak_held) = (Vec::new(), 0);
        for tick in 1.. {
            probes.push(probe(board, &read_as(clients.len() + tick, "/api/messages?limit=1"))?);
            let held = board.open_descriptors()?.saturating_sub(idle);
            peak_held = peak_held.max(held);
            if held <= SLACK {
                break;
            }
            ensure!(
                began.elapsed() < SHED_TIMEOUT,
                "{held} connections outlasted {SHED_TIMEOUT:?}"
            );
            for client in &mut clients {
                if self.trickles && tick % TICKS_PER_BYTE == 0 && client.unsent.is_empty() {
                    client.unsent = b"a";
                }
                client.push();
            }
            sleep(TICK);
        }
        let (count, seconds) = (clients.len(), began.elapsed().as_secs_f64());
        let summary =
            format!("{count} clients took {peak_held} descriptors, all back in {seconds:.0} s");
        Ok(Outcome { probes, summary })
    }
}
