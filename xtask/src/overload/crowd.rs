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
const LONGEST: Duration = Duration::from_secs(90);
/// Descriptors that the store may open meanwhile.
const SLACK: usize = 10;

pub struct Crowd {
    /// What each connection sends as fast as the board takes it.
    pub openings: Vec<Rc<str>>,
    /// Whether each then sends a byte every two seconds.
    pub trickles: bool,
}

struct Member<'a> {
    stream: TcpStream,
    unsent: &'a [u8],
}

impl Member<'_> {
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

impl Crowd {
    pub fn besiege(&self, board: &Server) -> Result<Outcome> {
        let (at_rest, began) = (board.open_descriptors()?, Instant::now());
        let mut members = Vec::new();
        for opening in &self.openings {
            let stream = TcpStream::connect(board.address)?;
            stream.set_nonblocking(true)?;
            members.push_mut(Member { stream, unsent: opening.as_bytes() }).push();
        }

        let (mut probes, mut most_held) = (Vec::new(), 0);
        for tick in 1.. {
            probes.push(probe(board, &read_as(members.len() + tick, "/api/messages?limit=1"))?);
            let held = board.open_descriptors()?.saturating_sub(at_rest);
            most_held = most_held.max(held);
            if held <= SLACK {
                break;
            }
            ensure!(began.elapsed() < LONGEST, "{held} connections outlasted {LONGEST:?}");
            for member in &mut members {
                if self.trickles && tick % TICKS_PER_BYTE == 0 && member.unsent.is_empty() {
                    member.unsent = b"a";
                }
                member.push();
            }
            sleep(TICK);
        }
        let (count, seconds) = (members.len(), began.elapsed().as_secs_f64());
        let summary =
            format!("{count} clients took {most_held} descriptors, all back in {seconds:.0} s");
        Ok(Outcome { probes, summary })
    }
}
