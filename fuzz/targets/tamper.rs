//! The input is a path, a command and a file's diff, on the first, the second and the other lines.
#![no_main]

use alp_evaluator_secrets::Secrets;
use alp_evaluator_tamper::{Config, Tamper};
use alp_sdk::evaluator::{Evaluator, FakeFacts};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.split('\n');
    let (Some(path), Some(command)) = (lines.next(), lines.next()) else {
        return;
    };
    let [before, after] = [('-', '+'), ('+', '-')].map(|(own, other)| {
        let kept = lines.clone().filter(|line| !line.starts_with(other));
        kept.map(|line| format!("{}\n", line.strip_prefix(own).unwrap_or(line)))
            .collect::<String>()
    });
    let judge = |after: &str| {
        let facts = FakeFacts::default().file(path, Some(&before), Some(after));
        let mut config = Config::default();
        config.commands.0.push(command.to_owned());
        Secrets::evaluate(Default::default(), &facts).expect("every file is readable");
        Tamper::evaluate(config, &facts)
            .expect("every file is readable")
            .findings
    };
    judge(&after);
    // A blank line is never tampering.
    if !before.starts_with('\u{feff}') {
        assert_eq!(judge(&format!("\n{before}")), []);
    }
});
