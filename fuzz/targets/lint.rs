//! The criterion lint reads any command without a panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    alp_settings::comparisons::comparisons(&String::from_utf8_lossy(bytes));
});
