//! downwind for the toy build system. This is all the wiring that a build system needs.

use downwind_testkit::toy::ToyBackend;

fn main() -> std::process::ExitCode {
    downwind::run(&[&ToyBackend])
}
