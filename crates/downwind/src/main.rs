//! The `downwind` program.

fn main() -> std::process::ExitCode {
    downwind::run(downwind::BACKENDS)
}
