//! A proxy in front of a board, which records requests and misbehaves on cue. It also keeps one
//! address while the board restarts on another.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::harness::Client;

#[derive(Clone)]
pub enum Mishap {
    /// The board never sees the request.
    LoseRequest,
    /// The board acts, and the caller never hears.
    LoseAnswer,
    /// The caller gets only this many bytes of the answer.
    CutAnswer(usize),
    /// The relay answers in the board's place.
    Answer(String),
}

impl Mishap {
    pub fn answer(status: u16, headers: &[&str], body: &str) -> Self {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let length = body.len();
        Self::Answer(format!(
            "HTTP/1.1 {status} X\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n{body}"
        ))
    }
}

pub struct Relay {
    pub url: String,
    board: Client,
    cues: Mutex<Vec<(&'static str, Mishap)>>,
    requests: watch::Sender<Vec<String>>,
}

impl Relay {
    pub async fn to(board: &Client) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Arc::new(Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            board: board.clone(),
            cues: Mutex::default(),
            requests: watch::Sender::default(),
        });
        let shared = relay.clone();
        tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(shared.clone().pass(caller));
            }
        });
        relay
    }

    /// Happens to the next request that holds this text.
    pub fn cue(&self, text: &'static str, mishap: Mishap) {
        self.cues.lock().push((text, mishap));
    }

    /// The requests so far that hold this text, headers and body included.
    pub fn requests(&self, text: &str) -> Vec<String> {
        self.requests.borrow().iter().filter(|request| request.contains(text)).cloned().collect()
    }

    pub async fn sees(&self, text: &str) {
        let is_seen = |requests: &Vec<String>| requests.iter().any(|it| it.contains(text));
        self.requests.subscribe().wait_for(is_seen).await.unwrap();
    }

    async fn pass(self: Arc<Self>, caller: TcpStream) -> io::Result<()> {
        let mut caller = BufReader::new(caller);
        let request = read_request(&mut caller).await?;
        let mishap = {
            let mut cues = self.cues.lock();
            let cue = cues.iter().position(|(text, _)| request.contains(text));
            cue.map(|index| cues.remove(index).1)
        };
        self.requests.send_modify(|requests| requests.push(request.clone()));
        let answer = match mishap {
            None => self.ask(&request).await?,
            Some(Mishap::LoseRequest) => Vec::new(),
            Some(Mishap::LoseAnswer) => self.ask(&request).await.map(|_| Vec::new())?,
            Some(Mishap::CutAnswer(length)) => self.ask(&request).await?[..length].into(),
            Some(Mishap::Answer(text)) => text.into(),
        };
        caller.write_all(&answer).await
    }

    async fn ask(&self, request: &str) -> io::Result<Vec<u8>> {
        let mut board = TcpStream::connect(self.board.url().trim_start_matches("http://")).await?;
        board
            .write_all(request.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes())
            .await?;
        let mut answer = Vec::new();
        board.read_to_end(&mut answer).await?;
        Ok(answer)
    }
}

async fn read_request(caller: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut request = String::new();
    while caller.read_line(&mut request).await? > "\r\n".len() {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    caller.take(length.unwrap_or(0)).read_to_string(&mut request).await?;
    Ok(request)
}
