//! The `commons` command.

/// The store and the HTTP stack allocate at a rate that the system allocator cannot keep up with.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    agent_commons::cli::main()
}
