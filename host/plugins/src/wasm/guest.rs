//! One instance of a plugin, on a thread of its own.
//!
//! The caller waits for each answer no longer than the deadline, whatever the guest is blocked in.
//! The thread also keeps WASI's blocking calls out of any async runtime that the caller is in.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Instant;

use alp_model::text::{excerpt, tail};
use alp_model::{Code, Error};
use anyhow::Result;
use wasmtime::component::{Component, ComponentNamedList, Instance, InstancePre, Lift, Lower};
use wasmtime::{Store, Trap};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

use super::state::{self, MAX_ANSWER_BYTES, MAX_MEMORY_BYTES, Message, State};
use super::{ENGINE, Loader, REBUILD};
use crate::contract::{
    AdapterHost, Circumstances, Finding, Interruption, NoteKind, RatedFinding, Report, RunTrial,
};
use crate::{Facts, Kind, Plugin, contract};

const MAX_NOTES: usize = 1000;
const MAX_PRINTED_BYTES: usize = 1 << 20;

type Job = Box<dyn FnOnce(&mut Running) + Send>;

pub struct Guest {
    pub plugin: Plugin,
    jobs: Sender<Job>,
    printed: MemoryOutputPipe,
    component: Component,
    pub notes: Vec<(NoteKind, Finding)>,
    pub rated: Vec<RatedFinding>,
    pub tested: Vec<String>,
    pub reports: Vec<Report>,
    pub interruption: Option<Interruption>,
    pub public_hosts: Option<bool>,
    pub needs_person: bool,
    pub reason: Option<String>,
    /// The first fault. The instance is unusable after it, so every later call returns this error.
    fault: Option<Error>,
}

struct Running {
    linked: InstancePre<State>,
    store: Store<State>,
    instance: Option<Instance>,
}

enum Fault {
    WrongType(wasmtime::Error),
    Time,
    Memory,
    Size,
    Crash(String),
}

pub fn kind_of(component: &Component) -> Option<Kind> {
    let exports = |kind: &Kind| match kind {
        Kind::Router => &["route"][..],
        Kind::Toolchain => &["names", "resolve"],
        Kind::Evaluator => &["evaluate"],
        Kind::RuntimeAdapter => &["describe", "wanted-files", "launch", "read", "finish"],
        Kind::Backlog => &["formats", "list-tasks", "mark-done"],
    };
    let has = |name: &&str| component.get_export_index(None, *name).is_some();
    Kind::ALL
        .into_iter()
        .find(|kind| exports(kind).iter().all(has))
}

impl Loader {
    pub fn start(&self, plugin: &Plugin, facts: Option<Arc<dyn Facts>>) -> Result<Guest> {
        let linked = self.linked(plugin)?;
        let problem = match kind_of(linked.component()) {
            Some(kind) if kind == plugin.manifest.kind => None,
            Some(other) => Some(format!("is built for the world `{other}`")),
            None => Some(format!("exports no world of {}", contract::VERSION)),
        };
        if let Some(problem) = problem {
            return Err(plugin
                .error(Code::PluginWrongWorld, problem)
                .hint(REBUILD)
                .into());
        }
        let printed = MemoryOutputPipe::new(MAX_PRINTED_BYTES);
        let store = state::store(facts, printed.clone());
        let component = linked.component().clone();
        let mut running = Running {
            linked,
            store,
            instance: None,
        };
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::Builder::new()
            .name("plugin".into())
            .spawn(move || queue.into_iter().for_each(|job| job(&mut running)))?;
        Ok(Guest {
            plugin: plugin.clone(),
            jobs,
            printed,
            component,
            notes: Vec::new(),
            rated: Vec::new(),
            tested: Vec::new(),
            reports: Vec::new(),
            interruption: None,
            public_hosts: None,
            needs_person: false,
            reason: None,
            fault: None,
        })
    }
}

pub fn no_trials(_: contract::Trial) -> Result<contract::TrialResult> {
    anyhow::bail!("no check can be run here")
}

impl Guest {
    pub fn call<P, R>(&mut self, export: &'static str, arguments: P) -> Result<R>
    where
        P: ComponentNamedList + Lower + Send + 'static,
        R: Lift + Send + 'static,
    {
        self.call_with(export, arguments, &mut no_trials)
    }

    pub fn call_with<P, R>(
        &mut self,
        export: &'static str,
        arguments: P,
        trials: RunTrial,
    ) -> Result<R>
    where
        P: ComponentNamedList + Lower + Send + 'static,
        R: Lift + Send + 'static,
    {
        self.on_thread(trials, move |running| {
            let function = running.function::<P, R>(export)?;
            let answer = function.call(&mut running.store, arguments);
            Ok(answer.map_err(|error| running.fault(&error))?.0)
        })
    }

    pub fn set_host(&self, adapter_host: Arc<dyn AdapterHost>) {
        let _ = self.jobs.send(Box::new(|running| {
            running.store.data_mut().adapter_host = Some(adapter_host)
        }));
    }

    pub fn inform(&self, circumstances: Arc<dyn Fn() -> Circumstances + Send + Sync>) {
        let _ = self.jobs.send(Box::new(|running| {
            running.store.data_mut().circumstances = Some(circumstances)
        }));
    }

    /// Whether it has an export that the contract leaves optional.
    pub fn has(&self, export: &str) -> bool {
        self.component.get_export_index(None, export).is_some()
    }

    /// Checks an export's type without calling it.
    pub fn expect<P, R>(&mut self, export: &'static str) -> Result<()>
    where
        P: ComponentNamedList + Lower + 'static,
        R: Lift + 'static,
    {
        self.on_thread(&mut no_trials, move |running| {
            running.function::<P, R>(export).map(drop)
        })
    }

    /// What the plugin has written to stdout and stderr.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.contents()).into_owned()
    }

    fn on_thread<T: Send + 'static>(
        &mut self,
        trials: RunTrial,
        work: impl FnOnce(&mut Running) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone().into());
        }
        let timeout = self.plugin.manifest.timeout();
        let mut deadline = Instant::now() + timeout;
        let (reply, answer) = mpsc::sync_channel(1);
        let (caller, messages) = mpsc::channel();
        // If the thread has died, the job is dropped, which disconnects `messages`.
        let _ = self.jobs.send(Box::new(move |running| {
            let state = running.store.data_mut();
            state.deadline = deadline;
            state.caller = Some(caller.clone());
            state.told = 0;
            // An epoch deadline of zero makes the guest check its time limit at once, in case the job waited too long.
            running.store.set_epoch_deadline(0);
            let _ = reply.send(work(running));
            let _ = caller.send(Message::Done);
        }));
        let fault = loop {
            match messages.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Message::Done) => match answer.recv()? {
                    Ok(answer) => return Ok(answer),
                    Err(fault) => break fault,
                },
                Ok(Message::Note(kind, note)) => self
                    .notes
                    .extend((self.notes.len() < MAX_NOTES).then_some((kind, note))),
                Ok(Message::Rated(rated)) => self
                    .rated
                    .extend((self.rated.len() < 2 * MAX_NOTES).then_some(rated)),
                Ok(Message::Tested(tests)) => {
                    let room = MAX_NOTES - self.tested.len();
                    self.tested
                        .extend(tests.iter().take(room).map(|test| excerpt(test, 300)));
                }
                Ok(Message::Report(report)) => self.reports.push(report),
                Ok(Message::Interrupted(why)) => {
                    self.interruption = self.interruption.or(Some(why))
                }
                Ok(Message::PublicHosts(allowed)) => self.public_hosts = Some(allowed),
                Ok(Message::NeedsPerson) => self.needs_person = true,
                Ok(Message::Reason(reason)) => self.reason = Some(excerpt(&reason, 500)),
                Ok(Message::Run(trial, reply)) => {
                    let began = Instant::now();
                    let _ = reply.send(trials(trial).map_err(|error| format!("{error:#}")));
                    deadline += began.elapsed();
                }
                Err(RecvTimeoutError::Timeout) => {
                    ENGINE.increment_epoch();
                    // A guest checks its deadline only when the epoch advances, and its deadline may be slightly later than this
                    // one. So advance the epoch again in a second.
                    std::thread::spawn(|| {
                        std::thread::sleep(std::time::Duration::from_secs(1));
                        ENGINE.increment_epoch()
                    });
                    break Fault::Time;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break Fault::Crash("its thread ended".into());
                }
            }
        };
        let error = self.explain(fault);
        Err(self.fault.insert(error).clone().into())
    }

    fn explain(&self, fault: Fault) -> Error {
        let plugin = &self.plugin;
        match fault {
            Fault::WrongType(error) => {
                let problem = format!("does not match {}: {error:#}", contract::VERSION);
                plugin.error(Code::PluginWrongWorld, problem).hint(REBUILD)
            }
            Fault::Time => {
                let limit = plugin.manifest.timeout().as_millis();
                plugin
                    .error(
                        Code::PluginTimeout,
                        format!("gives no answer within {limit} ms"),
                    )
                    .hint("if it needs longer, raise timeout_ms in its plugin.toml")
            }
            Fault::Memory => {
                let limit = MAX_MEMORY_BYTES >> 20;
                plugin.error(
                    Code::PluginOutOfMemory,
                    format!("asked for more than {limit} MiB of memory"),
                )
            }
            Fault::Size => {
                let limit = MAX_ANSWER_BYTES >> 20;
                plugin.error(
                    Code::PluginBadAnswer,
                    format!("gave an answer of more than {limit} MiB"),
                )
            }
            Fault::Crash(cause) => {
                let printed = self.printed();
                let problem = format!(
                    "crashed: {}\n{}",
                    excerpt(&cause, 300),
                    tail(&printed, 2000)
                );
                plugin.error(Code::PluginCrashed, problem.trim_end())
            }
        }
    }
}

impl Running {
    fn function<P, R>(
        &mut self,
        export: &str,
    ) -> Result<wasmtime::component::TypedFunc<P, (R,)>, Fault>
    where
        P: ComponentNamedList + Lower + 'static,
        R: Lift + 'static,
    {
        let instance = match self.instance {
            Some(instance) => instance,
            None => {
                let made = self.linked.instantiate(&mut self.store);
                let made = made.map_err(|error| self.fault(&error))?;
                *self.instance.insert(made)
            }
        };
        instance
            .get_typed_func(&mut self.store, export)
            .map_err(Fault::WrongType)
    }

    fn fault(&self, error: &wasmtime::Error) -> Fault {
        let cause = error.root_cause().to_string();
        if self.store.data().ran_out_of_memory {
            Fault::Memory
        } else if error.downcast_ref() == Some(&Trap::Interrupt) {
            Fault::Time
        } else if cause.contains("fuel") {
            // Only the size limit on answers uses fuel. Match on the text, since Wasmtime keeps the error's type private.
            Fault::Size
        } else {
            Fault::Crash(cause)
        }
    }
}
