//! One fresh instance: its limits, its empty WASI, and how its end is reported.

use std::fmt;

use wasmtime::{
    PoolConcurrencyLimitError, ResourceLimiter, Store, Trap, UpdateDeadline, bail,
    component::ResourceTable,
};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView, p2::pipe::MemoryOutputPipe};

use super::{
    bindings::{
        PluginPre,
        types::{Failure, Level, Request, Response},
    },
    scope::Scope,
};
use crate::{
    model::{Error, text::redact_keys},
    plugin::{PluginLimits, Secrets, manifest::Name},
};

const MAX_LOG_LINES: u32 = 32;
const MAX_LINE: usize = 1000;
const MAX_STDERR: usize = 16 * 1024;
const MAX_HANDLES: usize = 1000;
const MAX_RANDOM_BYTES: u64 = 64 * 1024;

/// The data of one wasmtime store.
pub struct Call {
    name: Name,
    limits: PluginLimits,
    secrets: Secrets,
    /// Absent while the plugin describes itself.
    scope: Option<Scope>,
    memory: u64,
    host_calls: u32,
    log_lines: u32,
    /// Made on first use, since most calls never touch WASI.
    wasi: Option<Box<Wasi>>,
}

struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    stderr: MemoryOutputPipe,
}

#[derive(Clone, Copy)]
pub enum Export<'a> {
    Describe(Option<&'a str>),
    Handle(&'a Request),
    BeforePost(&'a str),
    HandleEvents(&'a str),
}

impl fmt::Display for Export<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Describe(_) => write!(formatter, "while describing itself"),
            Self::Handle(request) => write!(formatter, "in the operation {}", request.operation),
            Self::BeforePost(_) => write!(formatter, "in its before-post hook"),
            Self::HandleEvents(_) => write!(formatter, "while handling events"),
        }
    }
}

/// An export with no answer of its own has an empty body; `describe` has the manifest.
pub type Returned = Result<Response, Failure>;

/// Why a call ended without returning.
pub enum Crash {
    /// The plugin's fault, in words fit for its caller.
    Fault(String),
    /// The board refused something, in a host function that cannot return a failure.
    Refused(Error),
    /// Every slot of the engine's pool stayed in use.
    PoolExhausted,
}

impl Call {
    pub fn new(name: Name, limits: PluginLimits, secrets: Secrets, scope: Option<Scope>) -> Self {
        Self { name, limits, secrets, scope, memory: 0, host_calls: 0, log_lines: 0, wasi: None }
    }

    /// Instantiates the component and calls one export, all within the time limit.
    pub async fn run(
        self,
        component: &PluginPre<Call>,
        export: Export<'_>,
    ) -> Result<(Returned, Option<Scope>), Crash> {
        let PluginLimits { time, output, .. } = self.limits;
        let forwarding = self.scope.as_ref().and_then(|scope| scope.forwarding.clone());
        let mut store = Store::new(component.engine(), self);
        store.limiter(|call| call);
        store.set_hostcall_fuel(output.0 as usize);
        store.set_epoch_deadline(1);
        // Yielding is also what lets the timeout below end a busy loop.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });

        let work = async {
            let guest = component.instantiate_async(&mut store).await?;
            let with_body = |body| Response { body, meta: None };
            let empty = |()| with_body(String::new());
            Ok::<_, wasmtime::Error>(match export {
                Export::Describe(settings) => Ok(with_body(
                    guest.call_describe(&mut store, settings.map(String::from).as_ref()).await?,
                )),
                Export::Handle(request) => guest.call_handle(&mut store, request).await?,
                Export::BeforePost(post) => {
                    guest.call_before_post(&mut store, &post.into()).await?.map(empty)
                }
                Export::HandleEvents(events) => {
                    guest.call_handle_events(&mut store, &events.into()).await?.map(empty)
                }
            })
        };
        let deadline = async {
            tokio::time::sleep(time.0).await;
            // A slow commit is not the plugin's fault, and failing now would deny a stored post.
            if let Some(forwarding) = forwarding.filter(|lock| lock.try_lock().is_err()) {
                drop(forwarding.lock().await);
                tokio::time::sleep(time.0).await;
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            () = deadline => Err(()),
        };
        let call = store.data_mut();
        let fault = match outcome {
            Ok(Ok(output)) => return Ok((output, call.scope.take())),
            Ok(Err(error)) if error.is::<PoolConcurrencyLimitError>() => {
                return Err(Crash::PoolExhausted);
            }
            Ok(Err(error)) => match error.downcast_ref::<Error>() {
                Some(refusal) => return Err(Crash::Refused(refusal.clone())),
                None => one_line(&call.secrets.mask(&cause(&error, &call.limits))),
            },
            Err(_) => format!("it passed its time limit of {}", humantime::format_duration(time.0)),
        };
        if let Some(stderr) = call.wasi.as_ref().map(|wasi| wasi.stderr.contents()) {
            let stderr = redact_keys(call.secrets.mask(&String::from_utf8_lossy(&stderr)));
            if !stderr.trim().is_empty() {
                let stderr = quoted_lines(&stderr);
                tracing::warn!(plugin = %call.name, %stderr, "a plugin crashed");
            }
        }
        Err(Crash::Fault(fault))
    }

    /// Counts one host call.
    pub fn scope(&mut self) -> wasmtime::Result<&mut Scope> {
        self.count_host_call()?;
        match &mut self.scope {
            Some(scope) => Ok(scope),
            None => bail!("describe may use no import but log"),
        }
    }

    pub fn write_log(&mut self, level: Level, line: &str) -> wasmtime::Result<()> {
        self.count_host_call()?;
        self.log_lines += 1;
        if self.log_lines <= MAX_LOG_LINES {
            let (plugin, line) = (self.name.as_str(), one_line(&self.secrets.mask(line)));
            match level {
                Level::Debug => tracing::debug!(plugin, "{line}"),
                Level::Info => tracing::info!(plugin, "{line}"),
                Level::Warn => tracing::warn!(plugin, "{line}"),
                Level::Error => tracing::error!(plugin, "{line}"),
            }
        }
        Ok(())
    }

    fn count_host_call(&mut self) -> wasmtime::Result<()> {
        if self.host_calls == self.limits.host_calls {
            bail!("it passed its host_calls limit of {}", self.limits.host_calls);
        }
        self.host_calls += 1;
        Ok(())
    }
}

/// A plugin's text, made safe for a log line or an error message.
pub fn one_line(text: &str) -> String {
    let visible =
        text.chars().map(|character| if character.is_control() { ' ' } else { character });
    redact_keys(visible.take(MAX_LINE).collect())
}

/// A stack trace with a bar before each line, so that none passes for a line of the log itself.
fn quoted_lines(stderr: &str) -> String {
    // A plugin has no environment, so Rust's advice to set a variable cannot be followed.
    let lines = stderr.trim().lines().filter(|line| !line.contains("`RUST_BACKTRACE=1`"));
    lines.map(|line| format!("\n  | {}", one_line(line))).collect()
}

fn cause(error: &wasmtime::Error, limits: &PluginLimits) -> String {
    // These are how a Rust panic and the SDKs' uncaught exceptions end.
    if error.is::<I32Exit>() || error.downcast_ref() == Some(&Trap::UnreachableCodeReached) {
        return "it crashed".into();
    }
    match error.root_cause().to_string() {
        // Wasmtime has no error type for this.
        cause if cause.contains("fuel allocated for hostcalls") => {
            format!("it passed its output limit of {}", limits.output)
        }
        cause => cause,
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from))
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }
}

impl Call {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes as u64);
        if self.memory > self.limits.memory.0 {
            bail!("it passed its memory limit of {}", self.limits.memory);
        }
        Ok(true)
    }
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| {
            let stderr = MemoryOutputPipe::new(MAX_STDERR);
            let context = WasiCtx::builder()
                .stderr(stderr.clone())
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .max_random_size(MAX_RANDOM_BYTES)
                .build();
            let mut table = ResourceTable::new();
            table.set_max_capacity(MAX_HANDLES);
            Box::new(Wasi { context, table, stderr })
        });
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}
