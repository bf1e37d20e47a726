//! A million clients behind one proxy, each of which the limiter must count.

use std::ops::Range;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Outcome, probe, read_as};
use crate::http::Connection;
use crate::server::Server;
use crate::traffic::join_thread;

const ADDRESSES: usize = 1_000_000;
const CONNECTIONS: usize = 4;
/// Requests sent before their answers are read.
const PIPELINE: usize = 100;
/// The default of `limits.reads_per_client`, in a minute.
const READS: usize = 120;
const TARGET: &str = "/api/messages?limit=1";

pub fn flood(board: &Server) -> Result<Outcome> {
    let (began, share) = (Instant::now(), ADDRESSES / CONNECTIONS);
    // The limiter forgets addresses to stay small, but it must not forget this one, which goes on.
    let greedy = read_as(ADDRESSES, TARGET);
    let mut probes = (0..READS).map(|_| probe(board, &greedy)).collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let send =
            |part| scope.spawn(move || read_once_each(board, part * share..(part + 1) * share));
        let senders: Vec<_> = (0..CONNECTIONS).map(send).collect();
        while !senders.iter().all(|sender| sender.is_finished()) {
            probes.push(probe(board, &greedy)?);
            sleep(Duration::from_millis(20));
        }
        senders.into_iter().try_for_each(join_thread)
    })?;
    let seconds = began.elapsed().as_secs();
    let served = probes.iter().filter(|(status, _)| *status == 200).count();
    let allowed = READS * (1 + seconds as usize / 60);
    ensure!(served <= allowed, "one address got {served} reads in {seconds} s, over its budget");
    let summary =
        format!("served {ADDRESSES} addresses in {seconds} s, and held one to its budget");
    Ok(Outcome { probes, summary })
}

fn read_once_each(board: &Server, clients: Range<usize>) -> Result<()> {
    let mut connection = Connection::open(board.address)?;
    for first in clients.step_by(PIPELINE) {
        let requests =
            (first..first + PIPELINE).map(|client| read_as(client, TARGET).wire_format());
        connection.write(requests.collect::<String>().as_bytes())?;
        for _ in 0..PIPELINE {
            let answer = connection.read_response()?;
            ensure!(answer.is_success(), "a new address got {answer:?}");
        }
    }
    Ok(())
}
