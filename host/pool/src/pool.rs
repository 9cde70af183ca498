//! Limits how many jobs run at once, and retries a job that is lost.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use alp_model::{Code, Error};
use alp_sandbox::Stop;
use alp_settings::{Environment, PoolSettings, Settings, StateHome, nearest};
use anyhow::{Result, bail, ensure};

use crate::link::VERSION;
use crate::process::Process;
use crate::{Link, Lost};

/// How often a job is tried. Once the pool has worked, tries that never reach `alp job` may go on until the start timeout.
const TRIES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const USUAL_START_SECONDS: u32 = 3600;
/// How long the pool's command may take to exit after its job is done, for example to delete a pod.
const TIME_TO_END: Duration = Duration::from_secs(60);

pub struct Pool {
    pub name: String,
    settings: PoolSettings,
    variables: BTreeMap<OsString, OsString>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    urgent_waiting: usize,
    /// At least one job has started, so the pool's command is known to work.
    has_worked: bool,
    /// The error that made alp give up on the pool. No job starts once this is set.
    trouble: Option<Error>,
}

pub struct JobOptions<'a> {
    /// Urgent jobs get a slot first. Checks are urgent, because finished work waits for them.
    pub is_urgent: bool,
    pub tries_again: bool,
    /// Variables to remove from the environment of the pool's command, because a scheduler may store them with the job.
    pub withheld: &'a [String],
    pub stop: &'a Stop,
    pub warn: &'a dyn Fn(String),
}

struct Slot<'a>(&'a Pool);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state().running -= 1;
        self.0.changed.notify_all();
    }
}

impl Pool {
    pub fn named(
        name: &str,
        settings: &Settings,
        home: &StateHome,
        env: &Environment,
    ) -> Result<Self, Error> {
        let found = settings.pools.get(name).ok_or_else(|| {
            let hint = match nearest(name, settings.pools.keys()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    r#"add "pools": {{"{name}": {{"command": ["ssh", "HOST"], "slots": 4}}}} to {}"#,
                    home.settings_file().display()
                ),
            };
            Error::new(Code::PoolNotFound, format!("there is no pool `{name}`")).hint(hint)
        })?;
        Ok(Self {
            name: name.to_owned(),
            settings: found.clone(),
            variables: env.variables.clone(),
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    pub fn slots(&self) -> usize {
        self.settings.slots.get().into()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why alp gave up on the pool, if it did. Failures since then are not the work's fault.
    pub fn trouble(&self) -> Option<Error> {
        self.state().trouble.clone()
    }

    fn take_slot(&self, options: &JobOptions) -> Result<Slot<'_>> {
        let mut state = self.state();
        let urgency = usize::from(options.is_urgent);
        state.urgent_waiting += urgency;
        let is_blocked = |state: &State| {
            state.running >= self.slots() || (!options.is_urgent && state.urgent_waiting > 0)
        };
        while is_blocked(&state) && state.trouble.is_none() && !options.stop.is_triggered() {
            let woken = self.changed.wait_timeout(state, Duration::from_millis(200));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.urgent_waiting -= urgency;
        self.changed.notify_all();
        ensure!(!options.stop.is_triggered(), "it was cancelled");
        if let Some(trouble) = &state.trouble {
            bail!(trouble.clone());
        }
        state.running += 1;
        Ok(Slot(self))
    }

    /// Starts `alp job` on the pool, and has `talk` give it its work. If the job is lost, `talk` is called again.
    pub fn run<T>(
        &self,
        options: &JobOptions,
        talk: &mut dyn FnMut(&Link) -> Result<T>,
    ) -> Result<T> {
        let name = &self.name;
        let _slot = self.take_slot(options)?;
        let mut tries = 0;
        let mut starts = 0;
        let mut waiting_since = Instant::now();
        loop {
            let tried = self.try_once(options, &mut |link| {
                self.state().has_worked = true;
                starts += 1;
                let talked = talk(link);
                waiting_since = Instant::now();
                talked
            });
            let Err(error) = tried else { return tried };
            ensure!(!options.stop.is_triggered(), "it was cancelled");
            let Some(Lost(why)) = error.downcast_ref() else {
                bail!(self.name_in(Error::of(error.as_ref())));
            };
            tries += 1;
            // Keep trying for a while: a scheduler needs minutes to notice a dead node, and a machine needs minutes to restart.
            let may_mend =
                self.state().has_worked && waiting_since.elapsed() < self.start_timeout();
            if !options.tries_again || starts >= TRIES || (tries >= TRIES && !may_mend) {
                bail!(self.name_in(Error::new(
                    Code::PoolFailed,
                    format!("a job could not be done: {why}")
                )));
            }
            (options.warn)(format!(
                "a job on the pool {name} was lost, and runs again: {why}"
            ));
            let pause = Duration::from_millis(250 << tries.min(10)).min(LONGEST_PAUSE);
            ensure!(!options.stop.is_triggered_within(pause), "it was cancelled");
        }
    }

    fn start_timeout(&self) -> Duration {
        let seconds = self.settings.start_timeout.map(Into::into);
        Duration::from_secs(seconds.unwrap_or(USUAL_START_SECONDS).into())
    }

    /// Adds the pool's name to `error`. Also gives up on the pool if every job would meet the same error.
    fn name_in(&self, error: Error) -> Error {
        let name = &self.name;
        let error = Error {
            message: format!("on the pool {name}, {}", error.message),
            ..error
        };
        if !matches!(
            error.code,
            Code::PoolFailed | Code::PoolUnfit | Code::SandboxUnavailable
        ) {
            return error;
        }
        let hint = error.hint.clone();
        let error = error.hint(hint.unwrap_or(format!("`alp doctor --on {name}` tries one job")));
        self.state().trouble.get_or_insert(error.clone());
        self.changed.notify_all();
        error
    }

    fn try_once<T>(
        &self,
        options: &JobOptions,
        talk: &mut dyn FnMut(&Link) -> Result<T>,
    ) -> Result<T> {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| !options.withheld.iter().any(|withheld| name == &**withheld));
        let start = self.start_timeout();
        let (mut process, link) =
            Process::start(&self.settings.command, &variables, start, options.stop)?;
        let talked = link
            .say_version()
            .and_then(|()| link.hear_version())
            .and_then(|version| {
                let other = Error::new(
                    Code::PoolUnfit,
                    format!("alp is {version}, and here it is {VERSION}"),
                );
                ensure!(
                    version == VERSION,
                    other.hint("install the same version on both")
                );
                talk(&link)
            });
        drop(link);
        // A scheduler that cancels a job may kill its checks first, so trust the result only if the command did not fail.
        let talked = talked.and_then(|done| match process.wait(TIME_TO_END) {
            Some(status) if !status.success() => {
                bail!(Lost(format!("its command ended with {status}")))
            }
            _ => Ok(done),
        });
        talked.map_err(|error| match error.downcast::<Lost>() {
            Ok(Lost(why)) => match process.last_words() {
                said if said.is_empty() => Lost(why).into(),
                said => Lost(format!("{why} ({said})")).into(),
            },
            Err(error) => {
                // Give the job time to remove its files.
                if !options.stop.is_triggered() {
                    process.wait(TIME_TO_END / 6);
                }
                error
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::path::Path;

    use super::*;

    /// `script` stands for the pool's command and for alp behind it. It finds `directory` as `$0`.
    fn pool(script: &str, directory: &Path) -> Pool {
        let script = format!("greet() {{ read -r line; echo \"$line\"; }}; {script}");
        let settings = serde_json::json!({"command": ["sh", "-c", script, directory], "slots": 2, "startTimeout": 2});
        let variables = [
            ("PATH", "/usr/bin:/bin"),
            ("KEY", "secret"),
            ("OTHER", "plain"),
        ];
        Pool {
            name: "test".to_owned(),
            settings: serde_json::from_value(settings).unwrap(),
            variables: variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    /// Gives the number that the job says, and the warnings.
    fn ask(pool: &Pool, tries_again: bool) -> (Result<u32, Error>, Vec<String>) {
        let warnings = RefCell::new(Vec::new());
        let options = JobOptions {
            is_urgent: false,
            tries_again,
            withheld: &["KEY".to_owned()],
            stop: &Stop::new().unwrap(),
            warn: &|text| warnings.borrow_mut().push(text),
        };
        let said = pool.run(&options, &mut |link| link.receive());
        (
            said.map_err(|error| Error::of(error.as_ref())),
            warnings.take(),
        )
    }

    #[test]
    fn a_job_that_breaks_off_or_whose_command_fails_runs_again() {
        for first in [
            "echo node down >&2",
            r"greet; printf '1 0\n1\n'; echo node down >&2; exit 1",
        ] {
            let directory = tempfile::tempdir().unwrap();
            let script = format!(
                r#"if mkdir "$0/once" 2>&-; then {first}; else greet; printf '1 0\n2\n'; fi"#
            );
            let pool = pool(&script, directory.path());
            let (said, warnings) = ask(&pool, true);
            assert_eq!((said, pool.trouble()), (Ok(2), None));
            assert!(
                matches!(&warnings[..], [one] if one.contains("node down")),
                "{warnings:?}"
            );
        }
    }

    #[test]
    fn a_job_that_never_starts_is_taken_back_and_the_pool_is_given_up() {
        let directory = tempfile::tempdir().unwrap();
        let script =
            r#"echo >>"$0/tries"; trap 'echo taken back >&2; exit' TERM; sleep 600 & wait"#;
        let pool = pool(script, directory.path());
        let error = ask(&pool, false).0.unwrap_err();
        assert_eq!(error.code, Code::PoolFailed);
        assert!(error.message.ends_with("for 2 s (taken back)"), "{error}");
        assert_eq!(ask(&pool, true).0, Err(error));
        assert_eq!(
            std::fs::read(directory.path().join("tries")).unwrap(),
            b"\n"
        );
    }

    #[test]
    fn another_version_is_refused_by_name() {
        let (said, warnings) = ask(&pool("echo alp-job 99.0.1", "".as_ref()), true);
        let error = said.unwrap_err();
        assert_eq!((&error.code, warnings.len()), (&Code::PoolUnfit, 0));
        assert!(error.message.contains("99.0.1") && error.message.contains(VERSION));
    }

    #[test]
    fn no_more_jobs_run_than_it_has_slots_and_none_has_a_withheld_variable() {
        let directory = tempfile::tempdir().unwrap();
        let script = r#"greet; test "$KEY$OTHER $*" = "plain alp job" && cd "$0" && touch $$ && sleep 0.1 &&
            printf '1 0\n%s\n' "$(ls | wc -l)"; rm $$"#;
        let pool = pool(script, directory.path());
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert!(ask(&pool, false).0.unwrap() <= 2));
            }
        });
    }
}
