//! Compiling components and calling them within limits.

mod cache;
mod config;
mod guest;
mod imports;
mod state;

use alp_model::Code;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre};

use self::cache::Cache;
pub use self::guest::{Guest, no_trials};
use self::state::State;
use crate::plugin::Wasm;
use crate::{Kind, Plugin};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    Engine::new(&config::config()).expect("the configuration is fixed, and valid")
});

/// Components that this process has linked, by digest.
static LINKED: LazyLock<Mutex<HashMap<String, InstancePre<State>>>> = LazyLock::new(Mutex::default);

/// Remembered answers that this process has used, by cache key.
static ANSWERS: LazyLock<Mutex<HashMap<String, Vec<u8>>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Debug)]
pub struct Loader {
    cache: Cache,
}

impl Loader {
    pub fn new(cache_directory: PathBuf) -> Self {
        Self {
            cache: Cache::new(cache_directory),
        }
    }

    fn linked(&self, plugin: &Plugin) -> Result<InstancePre<State>> {
        let linked = || LINKED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = linked().get(&plugin.sha256) {
            return Ok(known.clone());
        }
        let ready = state::link(&self.component(plugin)?).map_err(|error| {
            let problem = format!("needs something that alp does not give plugins: {error:#}");
            plugin.error(Code::PluginWrongWorld, problem).hint(REBUILD)
        })?;
        linked().insert(plugin.sha256.clone(), ready.clone());
        Ok(ready)
    }

    fn component(&self, plugin: &Plugin) -> Result<Component> {
        if let Wasm::Embedded { native, .. } = plugin.code
            && let Some(component) = load(native)
        {
            return Ok(component);
        }
        let wasm = plugin.wasm()?;
        let key = native_key(plugin);
        let cached = || {
            anyhow::Ok(
                self.cache
                    .get(plugin, &key)?
                    .and_then(|native| load(&native)),
            )
        };
        if let Some(component) = cached()? {
            return Ok(component);
        }
        let mut stderr = std::io::stderr();
        if stderr.is_terminal() {
            let _ = writeln!(
                stderr,
                "compiling plugin `{}`, once ({} KB)",
                alp_model::text::excerpt(plugin.name(), 64),
                wasm.len() / 1000
            );
        }
        // If another process is compiling this plugin, wait and use its result.
        let _compiling = self.cache.lock(&key);
        if let Some(component) = cached()? {
            return Ok(component);
        }
        let component = compile(plugin, &wasm)?;
        if let Ok(native) = component.serialize() {
            self.cache.put(&key, &native);
        }
        Ok(component)
    }

    /// The world that the component's exports belong to, and the interfaces that it imports.
    pub fn world(&self, plugin: &Plugin) -> Result<(Option<Kind>, Vec<String>)> {
        let linked = self.linked(plugin)?;
        let shape = linked.component().component_type();
        let imports = shape.imports(&ENGINE).map(|(name, _)| name.to_owned());
        let imports = imports.filter(|name| name.contains(':')).collect();
        Ok((guest::kind_of(linked.component()), imports))
    }

    /// Caches the answer to a question that depends only on the component and `question`. A cache hit loads no Wasm.
    pub fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        plugin: &Plugin,
        question: &str,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let question = alp_model::text::sha256(question);
        let key = format!("{}-{}.json", plugin.sha256, &question[..32]);
        let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
        let known = answers().get(&key).cloned();
        let stored = match known {
            None => self.cache.get(plugin, &key)?,
            known => known,
        };
        let read = stored.and_then(|json| Some((serde_json::from_slice(&json).ok()?, json)));
        let (answer, json) = match read {
            Some(both) => both,
            None => {
                let answer = ask()?;
                let json = serde_json::to_vec(&answer)?;
                self.cache.put(&key, &json);
                (answer, json)
            }
        };
        answers().insert(key, json);
        Ok(answer)
    }

    pub fn forget(&self, sha256: &str) {
        self.cache.remove(|key, _| key.starts_with(sha256));
    }
}

/// Loads precompiled code. It copies the code instead of mapping a file, so the cache may be on a `noexec` file system.
#[allow(unsafe_code)]
fn load(native: &[u8]) -> Option<Component> {
    // SAFETY: the bytes are Wasmtime's own: a part of this program, or a cache entry whose seal
    // holds, and no sandbox can reach the cache to forge one.
    unsafe { Component::deserialize(&ENGINE, native) }.ok()
}

fn native_key(plugin: &Plugin) -> String {
    let mut compiler = DefaultHasher::new();
    ENGINE.precompile_compatibility_hash().hash(&mut compiler);
    format!("{}-{:016x}.cwasm", plugin.sha256, compiler.finish())
}

const REBUILD: &str = "build it for one world of alp:plugin@0.1.2 with `alp plugin build`";

fn compile(plugin: &Plugin, wasm: &[u8]) -> Result<Component> {
    let problem = if wasm.starts_with(b"\0asm\x01\0\0\0") {
        "is a core WebAssembly module, not a component".to_owned()
    } else if !wasm.starts_with(b"\0asm") {
        "is not WebAssembly".to_owned()
    } else {
        match Component::from_binary(&ENGINE, wasm) {
            Ok(component) => return Ok(component),
            Err(error) => format!("is damaged or cut short: {}", error.root_cause()),
        }
    };
    Err(plugin
        .error(Code::PluginInvalid, problem)
        .hint(REBUILD)
        .into())
}
