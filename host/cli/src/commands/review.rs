use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use alp_gate::{RunSearch, Runs};
use alp_model::queue::Queue;
use alp_review::{Reader, Record, Server};
use alp_settings::Environment;
use anyhow::Result;

use super::gate::open_runs;
use crate::output;
use crate::shared::interrupt::Interrupt;

/// Read each change beside its proof in your browser, send back what is wrong, and merge the rest
///
/// It serves the page on this machine's loopback until you press Ctrl-C. Work that you start from the page goes on after that.
#[derive(clap::Args)]
pub struct Args {
    /// A queue, a run or a task's id; by default this repository's newest queue or run
    name: Option<String>,
    /// Start no browser
    #[arg(long)]
    no_open: bool,
    /// Listen on this port, such as one that ssh forwards; by default any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    let runs = open_runs(env)?;
    let home = runs.home.clone();
    let store = runs.store.clone();
    let read = reader(args.name.as_deref(), env, runs)?;
    let interrupt = Interrupt::catch()?;
    let server = Server::start(&home, &store, args.port.unwrap_or(0), read)?;
    // Print the secret link only to a terminal: other output may go to a file that a sandbox can read.
    match std::io::stdout().is_terminal() {
        true => output::line(server.link())?,
        false => output::line(server.doorway().display())?,
    }
    let has_opened = !args.no_open && open_browser(env, server.doorway());
    output::note(match has_opened {
        true => {
            "If no page has opened, open this in your browser. It works once. Ctrl-C ends the server."
        }
        false => "Open this in your browser. It works once. Ctrl-C ends the server.",
    });
    while !interrupt.stop.is_triggered_within(Duration::from_hours(1)) {}
    Ok(ExitCode::SUCCESS)
}

fn reader(name: Option<&str>, env: &Environment, runs: Runs) -> Result<Reader> {
    let name = name.filter(|name| *name != "last");
    let reach = name.map_or(RunSearch::ThisRepository, |_| RunSearch::Anywhere);
    let queue = alp_queue::find(&runs.store, name, &env.cwd);
    let run = runs.find(Path::new(name.unwrap_or("last")), &env.cwd, reach);
    let env = env.clone();
    match (queue, run) {
        (Ok(queue), run)
            if name.is_some() || !run.as_ref().is_ok_and(|dir| is_later(&runs, dir, &queue)) =>
        {
            Ok(Box::new(move || {
                Ok(Record::Queue(
                    super::queue::read(&env, &runs, &queue)?.into(),
                ))
            }))
        }
        (_, Ok(dir)) => Ok(Box::new(move || Ok(Record::Run(runs.read(&dir)?.0.into())))),
        (Err(error), _) if name.is_none() => Err(error),
        (_, Err(error)) => Err(error),
    }
}

/// Whether the run belongs to no queue, and began after `queue` did.
fn is_later(runs: &Runs, dir: &Path, queue: &Queue) -> bool {
    runs.read(dir).is_ok_and(|(run, _)| {
        let began = run
            .started_at
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        run.setup.is_none_or(|setup| setup.queued.is_none())
            && began.is_some_and(|time| time.as_second() >= queue.started_at.milliseconds() / 1000)
    })
}

/// Opens `page` in a browser. `xdg-open` is used only with a display, since it would otherwise start a text browser here.
fn open_browser(env: &Environment, page: &Path) -> bool {
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| env.get_os(name).is_some());
    let named = env
        .get("BROWSER")
        .and_then(|list| shlex::split(list.split(':').next()?));
    let words = named
        .or(has_display.then(|| vec!["xdg-open".to_owned()]))
        .unwrap_or_default();
    let Some((program, flags)) = words.split_first() else {
        return false;
    };
    let mut command = Command::new(program);
    command
        .args(flags.iter().filter(|flag| *flag != "%s"))
        .arg(page);
    // Use a separate process group, so that Ctrl-C does not close the browser.
    command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.spawn().is_ok()
}
