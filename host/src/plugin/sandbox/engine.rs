//! The wasmtime engine and the components that it has compiled. Any number of boards can share one.

use std::{
    collections::VecDeque,
    fs,
    num::NonZero,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use bytesize::ByteSize;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmtime::{
    Cache, CacheConfig, Config, Enabled, PoolingAllocationConfig,
    component::{Component, HasSelf, Linker},
};

use super::{
    bindings::{self, PluginPre},
    compiler::Compiler,
    instance::Call,
};
use crate::store::create_private_dir;

const PACKAGE: &str = "commons:plugin/";
const VERSION: &str = "0.1.1";
/// The linker serves these too, since each version only adds to the one before.
const EARLIER_VERSIONS: [&str; 1] = ["0.1.0"];

/// How long a busy guest holds a worker thread before other requests get a turn.
const TICK: Duration = Duration::from_millis(4);
/// Each slot reserves 4 GiB of address space, though no memory.
const SLOTS: u32 = 128;
/// A Python component is about fifteen core instances, two of them with tables.
const CORE_INSTANCES_PER_SLOT: u32 = 32;
const TABLES_PER_SLOT: u32 = 4;
pub(in crate::plugin) const MAX_MEMORY: u64 = 1 << 30;
/// Resetting pages by copying is several times faster than unmapping them and faulting them in.
const KEEP_RESIDENT: usize = 2 << 20;
/// Unoptimised host calls run on the guest's stack, above its own 512 KiB.
const STACK: usize = 4 << 20;
const COMPILED_COMPONENTS: usize = 24;
/// Marks a folder as a cache that this program made. Backup tools know the first line.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55
# Agent Commons keeps compiled plugins here, and deletes anything else that is put in `wasmtime`.
";

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    linker: Linker<Call>,
    /// `None` with no cache on disk.
    compiler: Option<Compiler>,
    /// By hash, the most recently used last.
    compiled: Mutex<VecDeque<([u8; 32], Slot)>>,
}

/// Boards that ask for the same component at once wait for one compilation.
type Slot = Arc<OnceLock<Result<PluginPre<Call>, String>>>;

impl Engine {
    /// With a folder, compiled code is kept there across restarts.
    pub fn new(cache_folder: Option<&Path>) -> anyhow::Result<Self> {
        #[cfg(unix)]
        require_address_space()?;
        let mut config = Config::new();
        config.epoch_interruption(true).async_stack_size(STACK);
        config.cache(cache_folder.map(disk_cache).transpose()?);
        let engine =
            wasmtime::Engine::new(config.clone().allocation_strategy(pool())).or_else(|error| {
                tracing::warn!(
                    "plugins will run slower, with no room for an instance pool: {error:#}"
                );
                config
                    .memory_reservation(MAX_MEMORY / 16)
                    .memory_reservation_for_growth(MAX_MEMORY / 16);
                wasmtime::Engine::new(&config)
            });
        let engine = engine.map_err(plain)?;

        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).map_err(plain)?;
        bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)
            .map_err(plain)?;

        let ticked = engine.weak();
        std::thread::Builder::new().name("plugin-epochs".into()).spawn(move || {
            while ticked.upgrade().inspect(wasmtime::Engine::increment_epoch).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        let compiler = cache_folder.map(|_| Compiler::new(config));
        Ok(Self(Arc::new(Shared { linker, compiler, compiled: Mutex::default() })))
    }

    pub(in crate::plugin) async fn compile(
        &self,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> anyhow::Result<PluginPre<Call>> {
        let shared = self.0.clone();
        let compile = move || {
            let bytes = bytes.as_ref();
            let link = || shared.link(bytes).map_err(|error| format!("{error:#}"));
            shared.slot(Sha256::digest(bytes).into()).get_or_init(link).clone()
        };
        tokio::task::spawn_blocking(compile).await?.map_err(anyhow::Error::msg)
    }
}

impl Shared {
    fn slot(&self, hash: [u8; 32]) -> Slot {
        let mut compiled = self.compiled.lock();
        let known = compiled.iter().position(|(known, _)| *known == hash);
        let (_, slot) = known.and_then(|place| compiled.remove(place)).unwrap_or_default();
        if compiled.len() == COMPILED_COMPONENTS {
            compiled.pop_front();
        }
        compiled.push_back((hash, slot.clone()));
        slot
    }

    fn link(&self, bytes: &[u8]) -> anyhow::Result<PluginPre<Call>> {
        match bytes {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', ..] => bail!(
                "the file is a core WebAssembly module, not a component; \
                 build it with `cargo build --release --target wasm32-wasip2`"
            ),
            _ => bail!("the file is not WebAssembly; set `path` to the built .wasm component"),
        }
        let engine = self.linker.engine();
        let cached = self.compiler.as_ref().map_or(Ok(()), |compiler| compiler.fill_cache(bytes));
        let component = cached
            .and_then(|()| Component::from_binary(engine, bytes))
            .map_err(plain)
            .context("the component cannot be compiled; build it again")?;
        for (import, _) in component.component_type().imports(engine) {
            if let Some((_, version)) =
                import.strip_prefix(PACKAGE).and_then(|rest| rest.split_once('@'))
                && version != VERSION
                && !EARLIER_VERSIONS.contains(&version)
            {
                bail!(
                    "it was built for plugin interface {version} and this board has {VERSION}; \
                     build it again with the SDK that `commons plugin new` unpacks"
                );
            }
        }
        self.linker.instantiate_pre(&component).and_then(PluginPre::new).map_err(|error| {
            anyhow!(
                "the component does not fit the world {PACKAGE}plugin@{VERSION} ({error:#}); \
                 start from `commons plugin new`"
            )
        })
    }
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_memories(SLOTS)
        .total_stacks(SLOTS)
        .total_core_instances(SLOTS * CORE_INSTANCES_PER_SLOT)
        .total_tables(SLOTS * TABLES_PER_SLOT)
        .max_tables_per_module(TABLES_PER_SLOT)
        .max_memory_size(MAX_MEMORY as usize)
        .linear_memory_keep_resident(KEEP_RESIDENT)
        .table_keep_resident(KEEP_RESIDENT)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// Short of address space, a thread fails to start or an allocation aborts, at any later moment.
#[cfg(unix)]
fn require_address_space() -> anyhow::Result<()> {
    // The allocators reserve a large arena, and a smaller one and a stack for each thread.
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    let needed = ByteSize::mib(3584 + 256 * cores);
    let limit = ByteSize(rlimit::Resource::AS.get_soft()?);
    ensure!(
        limit >= needed,
        "the address space is limited to {limit} (`ulimit -v`, or LimitAS= in systemd), and the \
         board reserves {needed}, though it uses far less; raise the limit, or cap memory with \
         MemoryMax= instead"
    );
    Ok(())
}

/// wasmtime deletes whatever it does not recognise in its folder, so that is never the one that the
/// operator named, nor one that was there before.
fn disk_cache(parent: &Path) -> anyhow::Result<Cache> {
    let own = std::path::absolute(parent.join("agent-commons-cache"))?;
    let (tag, folder) = (own.join("CACHEDIR.TAG"), own.join("wasmtime"));
    // An earlier version that runs on the same `parent` deletes the tag, and leaves wasmtime's files.
    let is_wasmtimes = |name: &str| name == "modules" || name.starts_with(".cleanup");
    let mut entries = fs::read_dir(&folder).into_iter().flatten().flatten();
    let is_own = tag.exists() || entries.all(|it| is_wasmtimes(&it.file_name().to_string_lossy()));
    ensure!(
        !folder.is_symlink() && is_own,
        "the board did not make {}; move it, or set storage.compiled_dir to another folder",
        folder.display()
    );
    // Whoever can write here can run native code as the board.
    let created = create_private_dir(&own)
        .and_then(|()| if tag.exists() { Ok(()) } else { fs::write(&tag, CACHE_TAG) })
        .and_then(|()| create_private_dir(&folder));
    created.with_context(|| format!("cannot create {}", folder.display()))?;
    let mut config = CacheConfig::new();
    config.with_directory(&folder);
    Cache::new(config)
        .map_err(plain)
        .with_context(|| format!("cannot keep compiled plugins in {}", folder.display()))
}

fn plain(error: wasmtime::Error) -> anyhow::Error {
    anyhow!("{error:#}")
}
