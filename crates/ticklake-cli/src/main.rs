//! The `ticklake` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: ticklake::Metered<mimalloc::MiMalloc> =
    ticklake::Metered { inner: mimalloc::MiMalloc, release: || mimalloc::collect(true) };

fn main() -> ExitCode {
    ticklake_cli::run(std::env::args_os()).into()
}
