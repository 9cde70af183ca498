//! What the proxy reads by itself: a DNS question, a TLS greeting, and a host's name.
#![no_main]

use alp_model::network::HostPattern;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(answer) = alp_proxy::dns::answer(bytes, |_| Some(alp_proxy::ADDRESS)) {
        assert_eq!(answer[..2], bytes[..2]);
    }
    let _ = alp_proxy::server_name(bytes);
    let text = String::from_utf8_lossy(bytes);
    HostPattern::of_url(&text);
    // The line that the user is told to add allows that very host.
    if let Ok(pattern) = text.parse::<HostPattern>() {
        assert!(
            pattern
                .to_string()
                .parse::<HostPattern>()
                .is_ok_and(|again| again == pattern)
        );
    }
});
