//! Wasmtime's configuration. The build script uses it too, to compile the built-in components.

/// Wasmtime would reserve over 4 GiB for each memory, which `ulimit -v` may not allow.
const RESERVED_BYTES: u64 = 64 << 20;

pub fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    config
        .memory_reservation(RESERVED_BYTES)
        .memory_reservation_for_growth(RESERVED_BYTES)
        .memory_guard_size(64 << 10);
    // Turn off backtrace support, which costs time at every load.
    config.native_unwind_info(false).generate_address_map(false);
    config.wasm_backtrace_max_frames(None);
    config
}
