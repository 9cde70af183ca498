//! The criterion lint reads any command without a panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = String::from_utf8_lossy(bytes);
    alp_shell::comparisons::comparisons(&script);
    let _ = alp_shell::commands(&script);
});
