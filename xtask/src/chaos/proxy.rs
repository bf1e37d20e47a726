//! A TCP proxy between hosts and their database, which cuts a connection at a chosen byte.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::Result;

use crate::traffic::wait_until;

/// The bytes that may still pass in one direction, over all connections.
type Allowance = Arc<AtomicUsize>;

const UNLIMITED: usize = usize::MAX;

/// Its threads last as long as the task.
pub struct Proxy {
    pub address: SocketAddr,
    pub requests: Allowance,
    pub answers: Allowance,
}

impl Proxy {
    pub fn start(database: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let allowances @ [requests, answers] = &[(); 2].map(|()| Arc::new(UNLIMITED.into()));
        let (requests, answers) = (Arc::clone(requests), Arc::clone(answers));
        let (address, allowances) = (listener.local_addr()?, allowances.clone());
        thread::spawn(move || {
            for host in listener.incoming().flatten() {
                // While the database is down, the host sees its connection close.
                join(&host, database, &allowances).ok();
            }
        });
        Ok(Self { address, requests, answers })
    }
}

/// Lets `bytes` more through, and waits until the connection that sends the next has been cut.
pub fn cut(allowance: &Allowance, bytes: usize) -> Result<()> {
    allowance.store(bytes, Relaxed);
    wait_until("a connection to cut", || Ok(allowance.load(Relaxed) == UNLIMITED))
}

fn join(host: &TcpStream, database: SocketAddr, allowances: &[Allowance; 2]) -> io::Result<()> {
    let database = &TcpStream::connect(database)?;
    for ((from, to), allowance) in [(host, database), (database, host)].iter().zip(allowances) {
        to.set_nodelay(true)?;
        let (from, to, allowance) = (from.try_clone()?, to.try_clone()?, allowance.clone());
        thread::spawn(move || {
            pump(&from, &to, &allowance).ok();
            for end in [from, to] {
                end.shutdown(Shutdown::Both).ok();
            }
        });
    }
    Ok(())
}

fn pump(mut from: impl Read, mut to: impl Write, allowance: &AtomicUsize) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer)?;
        let allowed = allowance.update(Relaxed, Relaxed, |left| match left {
            UNLIMITED => UNLIMITED,
            _ => left.checked_sub(length).unwrap_or(UNLIMITED),
        });
        to.write_all(&buffer[..length.min(allowed)])?;
        if length == 0 || allowed < length {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_passes_exactly_the_allowed_bytes_and_happens_once() {
        let allowance = AtomicUsize::new(5);
        for expected in ["BEGIN", "BEGIN; COMMIT"] {
            let mut passed = Vec::new();
            pump(b"BEG".chain(&b"IN; COMMIT"[..]), &mut passed, &allowance).unwrap();
            assert_eq!(passed, expected.as_bytes());
        }
    }
}
