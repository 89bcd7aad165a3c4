//! Compiles the shared libraries that the crate embeds.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    compile("recorder/lib.rs", "recorder")?;
    compile("recorder/real_path.rs", "real_path")
}

fn compile(source: &str, name: &str) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={source}");
    let output = PathBuf::from(env::var("OUT_DIR")?).join(format!("{name}.so"));
    let target = env::var("TARGET")?;
    if !target.starts_with("x86_64-") || env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(std::fs::write(output, "")?);
    }

    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([source, "--edition=2024", "--crate-type=cdylib", "--crate-name", name]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols"]);
    // It needs no C library of its own, so one that is built for musl also loads beside glibc.
    rustc.args(["-Ctarget-feature=-crt-static", "-Clink-arg=-nostdlib"]);
    rustc.args(env::var("RUSTC_LINKER").ok().map(|linker| format!("-Clinker={linker}")));
    let status = rustc.arg("--target").arg(target).arg("-o").arg(output).status()?;
    if !status.success() {
        return Err(format!("rustc could not compile {source}: {status}").into());
    }
    Ok(())
}
