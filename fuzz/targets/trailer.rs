//! What alp reads from an agent's answer: the `Disposition:` trailer and a reviewer's opinion.
#![no_main]

use alp_model::evidence::Outcome;
use alp_model::gate::review::opinion;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let answer = String::from_utf8_lossy(bytes);
    Outcome::parse(&answer);
    opinion(&answer, "AC1");
    // Nothing that comes before the last trailer can change what it says.
    let trailer = "Disposition: blocked\nReason: no access";
    assert_eq!(
        Outcome::parse(&format!("{answer}\n{trailer}")),
        Outcome::parse(trailer)
    );
});
