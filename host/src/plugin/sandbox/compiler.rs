//! Compiling components into the cache on disk, with an engine that lasts only as long as that takes.
//!
//! An engine keeps its compiler's buffers for ever, and they reach tens of megabytes. So the engine
//! that runs plugins compiles nothing itself, but finds it all in the cache.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use wasmtime::{Config, Engine, component::Component};

pub struct Compiler {
    config: Config,
    running: Mutex<Weak<Running>>,
}

/// Shared by the compilations that overlap.
struct Running {
    engine: Engine,
    /// The allocator keeps what an idle thread has used, so the threads end too.
    threads: ThreadPool,
}

impl Compiler {
    /// The settings are those of the engine that will run the code, its cache included.
    pub fn new(config: Config) -> Self {
        Self { config, running: Mutex::default() }
    }

    pub fn fill_cache(&self, component: &[u8]) -> wasmtime::Result<()> {
        let running = self.start()?;
        running.threads.install(|| Component::from_binary(&running.engine, component).map(drop))
    }

    fn start(&self) -> wasmtime::Result<Arc<Running>> {
        let mut shared = self.running.lock();
        if let Some(running) = shared.upgrade() {
            return Ok(running);
        }
        let threads = ThreadPoolBuilder::new().thread_name(|_| "plugin-compiler".into()).build()?;
        let running = Arc::new(Running { engine: Engine::new(&self.config)?, threads });
        *shared = Arc::downgrade(&running);
        Ok(running)
    }
}
