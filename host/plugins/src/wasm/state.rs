//! All that a guest can reach: the facts, and a WASI with no files, network or environment.

use std::sync::Arc;
use std::sync::mpsc::{Sender, SyncSender};
use std::time::{Duration, Instant};

use wasmtime::component::{Component, HasSelf, InstancePre, Linker, Resource, ResourceTable};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::ENGINE;
use crate::Facts;
use crate::contract::{
    AdapterHost, Circumstances, Finding, Interruption, NoteKind, RatedFinding, Report, Trial,
    TrialResult,
};

pub const MAX_MEMORY_BYTES: usize = 256 << 20;
pub const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_HANDLES: usize = 10_000;

/// The most messages that a guest may send in one call.
const MAX_MESSAGES: usize = 20_000;

/// What a guest's thread tells the thread that waits for it.
pub enum Message {
    Done,
    Note(NoteKind, Finding),
    Rated(RatedFinding),
    Tested(Vec<String>),
    Report(Report),
    Interrupted(Interruption),
    PublicHosts(bool),
    NeedsPerson,
    Reason(String),
    Run(Trial, SyncSender<Result<TrialResult, String>>),
}

pub struct State {
    pub caller: Option<Sender<Message>>,
    /// Messages sent during this call.
    pub told: usize,
    pub adapter_host: Option<Arc<dyn AdapterHost>>,
    pub circumstances: Option<Arc<dyn Fn() -> Circumstances + Send + Sync>>,
    pub deadline: Instant,
    pub ran_out_of_memory: bool,
    memory_bytes: usize,
    pub facts: Option<Arc<dyn Facts>>,
    printed: MemoryOutputPipe,
    /// Created on first use, since a Rust guest never needs it.
    wasi: Option<WasiCtx>,
    table: ResourceTable,
}

pub fn store(facts: Option<Arc<dyn Facts>>, printed: MemoryOutputPipe) -> Store<State> {
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_HANDLES);
    let state = State {
        caller: None,
        told: 0,
        adapter_host: None,
        circumstances: None,
        deadline: Instant::now(),
        ran_out_of_memory: false,
        memory_bytes: 0,
        facts,
        printed,
        wasi: None,
        table,
    };
    let mut store = Store::new(&ENGINE, state);
    store.limiter(|state| state);
    store.set_hostcall_fuel(MAX_ANSWER_BYTES);
    // The epoch is shared, and advances when any guest's time is up, so each guest checks its own deadline.
    store.epoch_deadline_callback(|store| {
        store.data().check_time_for(Duration::ZERO)?;
        Ok(UpdateDeadline::Continue(1))
    });
    store
}

pub fn link(component: &Component) -> wasmtime::Result<InstancePre<State>> {
    let mut linker = Linker::new(&ENGINE);
    let shape = component.component_type();
    if shape
        .imports(&ENGINE)
        .any(|(name, _)| name.starts_with("wasi:"))
    {
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        linker.allow_shadowing(true);
        monotonic_clock::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    }
    super::imports::add_to(&mut linker)?;
    linker.instantiate_pre(component)
}

impl State {
    pub fn tell(&mut self, message: Message) -> wasmtime::Result<()> {
        self.told += 1;
        wasmtime::ensure!(
            self.told <= MAX_MESSAGES,
            "it told the host more than {MAX_MESSAGES} things in one call"
        );
        self.caller
            .iter()
            .zip([message])
            .for_each(|(caller, message)| drop(caller.send(message)));
        Ok(())
    }

    fn check_time_for(&self, wait: Duration) -> wasmtime::Result<()> {
        if self.deadline.saturating_duration_since(Instant::now()) <= wait {
            return Err(Trap::Interrupt.into());
        }
        Ok(())
    }

    /// One allowance covers all of a component's memories and tables.
    fn take_memory(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory_bytes = self.memory_bytes.saturating_add(bytes);
        self.ran_out_of_memory = self.memory_bytes > MAX_MEMORY_BYTES;
        wasmtime::ensure!(!self.ran_out_of_memory, "out of memory");
        Ok(true)
    }
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take_memory(desired.saturating_sub(current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take_memory(
            desired
                .saturating_sub(current)
                .saturating_mul(size_of::<usize>()),
        )
    }

    /// Limits the number of memories, since each reserves address space however little it holds.
    fn memories(&self) -> usize {
        16
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut empty = WasiCtx::builder();
            empty
                .stdout(self.printed.clone())
                .stderr(self.printed.clone());
            empty
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false);
            empty.max_random_size(1 << 20).build()
        });
        WasiCtxView {
            ctx,
            table: &mut self.table,
        }
    }
}

/// An epoch cannot interrupt a sleep, so a sleep that would outlast the deadline ends the call at once.
impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.check_time_for(Duration::from_nanos(nanoseconds))?;
        self.clocks().subscribe_duration(nanoseconds)
    }
}
