//! The `ticklake` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: ticklake::Metered<mimalloc::MiMalloc> = ticklake::Metered(mimalloc::MiMalloc);

fn main() -> ExitCode {
    ticklake_cli::run(std::env::args_os()).into()
}
