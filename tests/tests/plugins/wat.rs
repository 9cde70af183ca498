//! Evaluators in the text format, which need no compiler.

use alp_tests::World;

/// Asks WASI for a clock that rings after `$nanoseconds`, and blocks on it.
const SLEEP: &str = r#"
  (import "wasi:io/poll@0.2.0" (instance $poll
    (export "pollable" (type $p (sub resource)))
    (export "[method]pollable.block" (func (param "self" (borrow $p))))))
  (alias export $poll "pollable" (type $pollable))
  (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
    (alias outer 1 $pollable (type $outer))
    (export "pollable" (type $p (eq $outer)))
    (export "subscribe-duration" (func (param "when" u64) (result (own $p))))))
  (core func $ring (canon lower (func $clock "subscribe-duration")))
  (core func $block (canon lower (func $poll "[method]pollable.block")))
  (core instance $wasi (export "ring" (func $ring)) (export "block" (func $block)))"#;

/// An evaluator that runs `body`, then answers with the bytes at address 0. Left as zeros, they
/// spell a pass with no findings.
pub fn evaluator(body: &str) -> String {
    format!(
        r#"(component {SLEEP}
  (core module $code
    (import "wasi" "ring" (func $ring (param i64) (result i32)))
    (import "wasi" "block" (func $block (param i32)))
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
    (func $evaluate (export "evaluate") (param i32 i32) (result i32) {body} i32.const 0))
  (core instance $code (instantiate $code (with "wasi" (instance $wasi))))
  (type $v (enum "pass" "fail" "hard-stop" "unknown"))
  (export $verdict "verdict" (type $v))
  (type $f (record (field "path" (option string)) (field "line" (option u32)) (field "message" string)))
  (export $finding "finding" (type $f))
  (type $j (record (field "verdict" $verdict) (field "findings" (list $finding))))
  (export $judgement "judgement" (type $j))
  (func (export "evaluate") (param "config" string) (result (result $judgement (error string)))
    (canon lift (core func $code "evaluate") (memory (core memory $code "memory")) (realloc (core func $code "realloc")))))"#
    )
}

pub fn passing() -> Vec<u8> {
    ::wat::parse_str(evaluator("")).unwrap()
}

/// Writes a plugin's directory outside the repository. `more` is added to its manifest.
pub fn project(world: &World, name: &str, kind: &str, wasm: &[u8], more: &str) -> String {
    let directory = world.root.join(name);
    let manifest = format!("name = \"{name}\"\nversion = \"1.0.0\"\nkind = \"{kind}\"\n{more}");
    world.write(directory.join("plugin.toml"), manifest);
    world.write(directory.join("plugin.wasm"), wasm);
    crate::support::text(&directory)
}
