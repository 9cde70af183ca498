//! `alp doctor --on`.

use alp_engine::Engine;
use alp_judge::Job;
use alp_model::Error;
use alp_pool::{JobOptions, Pool};
use alp_settings::Environment;
use anyhow::Result;

use super::report::{Report, Status};
use crate::shared::interrupt::Interrupt;

pub fn check(env: &Environment, name: &str) -> Result<Report> {
    let engine = Engine::open(env, &env.cwd)?;
    let pool = Pool::named(name, &engine.settings, &engine.home, env)?;
    let options = JobOptions {
        is_urgent: false,
        tries_again: false,
        withheld: &engine.withheld_from_pool(&engine.job_settings(&Default::default(), None))?,
        stop: &Interrupt::catch()?.stop,
        warn: &drop,
    };
    let asked = pool.run(&options, &mut |link| {
        link.send(&Job::Doctor)?;
        link.receive()
    });
    Ok(asked.unwrap_or_else(|error| {
        let cure = format!(
            "with `alp --version` added, pools.{name}.command must print `alp {}`, with no prompt and no terminal",
            env!("CARGO_PKG_VERSION")
        );
        let mut report = Report::default();
        report.add(Status::Finding, "pool", Error::of(error.as_ref()), cure);
        report
    }))
}
