//! Getting the model: from a folder, or once from a hub.

use std::{collections::BTreeMap, fs, process::Stdio, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::{WITH_MODEL, board_with, tiny_model};
use crate::harness::{Folder, NO_PLUGINS};

#[tokio::test]
async fn a_missing_or_wrong_model_stops_the_start_and_says_what_to_do() {
    let mut board = board_with(NO_PLUGINS).await;
    board.stop().await;
    let config = String::from_utf8(tiny_model::files(0)["config.json"].clone()).unwrap();
    let faults = [
        ("config.json", None, "there is no config.json"),
        ("config.json", Some(config.replace("\"bert\"", "\"mpnet\"")), "model_type \"mpnet\""),
        ("config.json", Some(config.replace("size\":32", "size\":64")), "has the shape"),
        ("config.json", Some(config.replace("heads\":2", "heads\":0")), "do not fit together"),
        ("1_Pooling/config.json", Some(r#"{"pooling_mode":"max"}"#.into()), "only mean or cls"),
        ("modules.json", Some(r#"[{"type":"models.Dense"}]"#.into()), "\"Dense\" step"),
        ("tokenizer.json", Some("{}".into()), "cannot use tokenizer.json"),
        ("model.safetensors", None, "cannot read model.safetensors"),
        ("model.safetensors", Some("version https://git-lfs".into()), "another kind of file"),
    ];
    let model = board.folder().path("model");
    for (file, contents, cause) in faults {
        fs::remove_dir_all(&model).unwrap();
        tiny_model::write(&model, 0);
        match contents {
            Some(contents) => fs::write(model.join(file), contents).unwrap(),
            None => fs::remove_file(model.join(file)).unwrap(),
        }

        let error = format!("{:#}", board.resume().await.unwrap_err());

        assert!(error.contains(cause) && error.contains("Set search.model to"), "{error}");
    }

    fs::remove_dir_all(&model).unwrap();
    let error = format!("{:#}", board.resume().await.unwrap_err());
    assert!(error.contains("there is no folder"), "{error}");
    board.folder().configure(&format!("{NO_PLUGINS}{}", WITH_MODEL.replace("'model'", "''")));
    board.resume().await.unwrap();
}

#[tokio::test]
async fn a_named_model_is_downloaded_whole_and_once() {
    let hub = Hub::start().await;
    let folder = Folder::new(&format!("{NO_PLUGINS}search.model = 'acme/tiny'"));
    let saved = || fs::read_dir(folder.path("data/models")).map_or(0, Iterator::count);

    let unknown = hub.serve_board(&folder).await.unwrap_err();
    assert!(unknown.contains("has no config.json for a model of this name"), "{unknown}");

    *hub.state.lock() = State { files: tiny_model::files(0), cuts_weights: true };
    let cut = hub.serve_board(&folder).await.unwrap_err();
    assert!(cut.contains("cannot download model.safetensors") && !cut.contains("hunter2"), "{cut}");
    assert_eq!(saved(), 0);

    hub.state.lock().cuts_weights = false;
    hub.serve_board(&folder).await.unwrap();
    assert!(folder.path("data/models/acme/tiny/1_Pooling/config.json").exists());

    hub.state.lock().files.clear();
    hub.serve_board(&folder).await.unwrap();
    let mut check = folder.command(&["config", "check"]);
    let checked = check.env("HF_ENDPOINT", &hub.endpoint).output().await.unwrap();
    assert!(checked.status.success(), "{checked:?}");
}

/// Serves the model `acme/tiny` as Hugging Face would.
struct Hub {
    endpoint: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    files: BTreeMap<&'static str, Vec<u8>>,
    cuts_weights: bool,
}

impl Hub {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://ada:hunter2@{}/mirror/", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let served = state.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (mut socket, mut head) = (BufReader::new(socket), String::new());
                while socket.read_line(&mut head).await.unwrap() > "\r\n".len() {}
                let response = served.lock().respond(head.split(' ').nth(1).unwrap());
                socket.write_all(&response).await.unwrap();
            }
        });
        Self { endpoint, state }
    }

    /// Starts the real binary and stops it again. The error is what it logged.
    async fn serve_board(&self, folder: &Folder) -> Result<(), String> {
        let mut serve = folder.command(&["serve"]);
        serve.env("HF_ENDPOINT", &self.endpoint).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = serve.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        if output.next_line().await.unwrap().is_some() {
            child.kill().await.unwrap();
            return Ok(());
        }
        Err(String::from_utf8(child.wait_with_output().await.unwrap().stderr).unwrap())
    }
}

impl State {
    fn respond(&self, path: &str) -> Vec<u8> {
        let name = path.strip_prefix("/mirror/acme/tiny/resolve/main/").unwrap();
        let (status, body) = self.files.get(name).map_or((404, &[][..]), |body| (200, body));
        let length = body.len();
        let sent =
            if self.cuts_weights && name == "model.safetensors" { length / 2 } else { length };
        let head =
            format!("HTTP/1.1 {status} \r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
        [head.as_bytes(), &body[..sent]].concat()
    }
}
