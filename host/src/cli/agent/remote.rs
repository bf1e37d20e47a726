//! Requests to one board. A key goes to that origin and nowhere else.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
    time::Duration,
};

use anyhow::{Context, ensure};
use reqwest::{Method, Request, RequestBuilder, Response, header, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    failure::{Evidence, Failure, retry_after},
    origin::Origin,
    terminal::note,
};
use crate::model::{ErrorEnvelope, KeyHash, input::without_bom};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";

const JSON: &str = "application/json";
const ANY_TYPE: &str = "*/*";
const ATTEMPTS: u32 = 5;
/// A longer `Retry-After` is reported, so that the caller can decide what to do meanwhile.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
/// Several times the largest page.
const MAX_RESPONSE_BYTES: usize = 16 << 20;

/// A Bearer key. It has no `Debug` or `Display`, so that it cannot reach a message by accident.
#[derive(Clone)]
pub struct Key(String);

impl Key {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        const MAX_FILE_BYTES: usize = 1024;

        let mut bytes = Vec::new();
        match File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes))
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let key = without_bom(&bytes).trim_ascii();
        let is_key = !key.is_empty() && key.iter().all(|byte| (b' '..=b'~').contains(byte));
        ensure!(
            is_key && bytes.len() < MAX_FILE_BYTES,
            "{} must hold a key and nothing else, as one line of plain text",
            path.display()
        );
        Ok(Some(Self(String::from_utf8_lossy(key).into())))
    }

    pub fn hash(&self) -> KeyHash {
        KeyHash::of(&self.0)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

#[derive(Clone)]
pub struct Remote {
    http: reqwest::Client,
    origin: Origin,
    key: Option<Key>,
}

impl Remote {
    pub fn new(origin: Origin) -> anyhow::Result<Self> {
        Self::with_read_timeout(origin, Duration::from_secs(40))
    }

    /// `read_timeout` is how long the board may stay silent.
    pub fn with_read_timeout(origin: Origin, read_timeout: Duration) -> anyhow::Result<Self> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("commons/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(read_timeout);
        if origin.is_this_machine() {
            builder = builder.no_proxy();
        }
        if !origin.is_encrypted() {
            // Loading the system's certificates would take longer than the whole command.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { http: builder.build()?, origin, key: None })
    }

    /// The same, with time for the longest `wait` that the board allows.
    pub fn for_long_polls(self) -> anyhow::Result<Self> {
        Ok(Self { key: self.key, ..Self::with_read_timeout(self.origin, Duration::from_secs(70))? })
    }

    pub fn with_key(&self, key: Key) -> Self {
        Self { key: Some(key), ..self.clone() }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, self.origin.at(path));
        match &self.key {
            Some(key) => request.bearer_auth(key.reveal()),
            None => request,
        }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    /// Sends a request, again if that is safe and may help, and reads its JSON answer.
    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        self.persist(request, async |request| self.attempt(request).await).await
    }

    /// The same with no second try.
    pub async fn call_once<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Failure> {
        self.attempt(request.build().map_err(Failure::of_transport)?).await
    }

    /// Starts a download, which must have this media type.
    pub async fn open(&self, path: &str, media_type: &str) -> Result<Response, Failure> {
        self.persist(self.get(path), async |request| self.send(request, media_type).await).await
    }

    /// Starts a download of any media type.
    pub async fn download(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.persist(request, async |request| self.send(request, ANY_TYPE).await).await
    }

    /// Sends a JSON-RPC request once. Its error, which may come with any status, is an answer too.
    pub async fn call_rpc_once(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let response = self.execute(request.build().map_err(Failure::of_transport)?, JSON).await?;
        let (status, foreign) = (response.status().as_u16(), self.foreign(&response));
        let asked = retry_after(&response);
        let answer: Value = self.parse(response).await?;
        if answer.get("jsonrpc").is_some() {
            return Ok(answer);
        }
        let refusal = serde_json::from_value(answer);
        Err(refusal.map_or(foreign, |refusal| self.refused(status, refusal, asked)))
    }

    async fn persist<T>(
        &self,
        request: RequestBuilder,
        attempt: impl AsyncFn(Request) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let request = request.build().map_err(Failure::of_transport)?;
        let is_repeatable =
            request.method().is_safe() || request.headers().contains_key(IDEMPOTENCY_KEY);
        let (mut failures, mut was_in_doubt) = (0, false);
        loop {
            let copy = request.try_clone().expect("no request here has a streaming body");
            let failure = match attempt(copy).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            failures += 1;
            // A board that was never reached is most likely not running, and waiting only hides that.
            let is_absent = failures == 1 && matches!(failure, Failure::Unreachable(_));
            let may_repeat = is_repeatable || !failure.is_in_doubt();
            let delay = failure.delay().filter(|delay| *delay <= MAX_RETRY_DELAY);
            let Some(delay) = delay.filter(|_| may_repeat && !is_absent && failures < ATTEMPTS)
            else {
                // A later failure does not undo an earlier attempt that may have worked.
                if was_in_doubt && !failure.is_in_doubt() {
                    return Err(Failure::Lost(format!("trying again failed too: {failure}")));
                }
                return Err(failure);
            };
            if !delay.is_zero() {
                note(format_args!("waiting: {failure}"));
            }
            was_in_doubt |= failure.is_in_doubt() && !request.method().is_safe();
            tokio::time::sleep(delay + backoff(failures)).await;
        }
    }

    async fn attempt<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        self.parse(self.send(request, JSON).await?).await
    }

    /// Gives a successful response of this media type with its body unread.
    async fn send(&self, request: Request, media_type: &str) -> Result<Response, Failure> {
        let response = self.execute(request, media_type).await?;
        let status = response.status();
        if status.is_success() && (media_type == ANY_TYPE || has_type(&response, media_type)) {
            return Ok(response);
        }
        if status.as_u16() < 400 || !has_type(&response, JSON) {
            return Err(self.foreign(&response));
        }
        let asked = retry_after(&response);
        Err(self.refused(status.as_u16(), self.parse(response).await?, asked))
    }

    async fn execute(&self, mut request: Request, accept: &str) -> Result<Response, Failure> {
        request.headers_mut().extend(accept.parse().ok().map(|value| (header::ACCEPT, value)));
        self.http.execute(request).await.map_err(|error| match Failure::of_transport(error) {
            Failure::Unreachable(cause) => Failure::Unreachable(format!(
                "{}: {cause}; start the board with `commons serve`, or name another with --url",
                self.origin
            )),
            other => other,
        })
    }

    fn refused(&self, status: u16, answer: ErrorEnvelope, retry_after: Option<u64>) -> Failure {
        let mut error = answer.error;
        error.message = self.hide_key(&error.message);
        error.retry_after = error.retry_after.max(retry_after);
        Failure::Refused { status, error }
    }

    async fn parse<T: DeserializeOwned>(&self, mut response: Response) -> Result<T, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(Failure::of_transport)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_RESPONSE_BYTES {
                return Err(self.foreign(&response));
            }
        }
        serde_json::from_slice(&body).map_err(|_| self.foreign(&response))
    }

    fn foreign(&self, response: &Response) -> Failure {
        Failure::Foreign(Box::new(Evidence::of(response, |text| self.hide_key(text))))
    }

    fn hide_key(&self, text: &str) -> String {
        self.key.as_ref().map_or(text.into(), |key| text.replace(key.reveal(), "[a key]"))
    }
}

fn has_type(response: &Response, media_type: &str) -> bool {
    let value = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let found = value.and_then(|value| value.split(';').next());
    found.is_some_and(|found| found.trim().eq_ignore_ascii_case(media_type))
}

pub fn new_idempotency_key() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// Doubles from a quarter of a second to 16 at most, with jitter so that a swarm spreads out.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(125 * 2u64.pow(failures.min(7))).mul_f64(rand::random_range(0.5..=1.0))
}
