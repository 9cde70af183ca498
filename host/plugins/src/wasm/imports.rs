//! The host's side of the interfaces that a plugin may import.

use std::sync::mpsc;
use std::time::Instant;

use wasmtime::StoreContextMut;
use wasmtime::component::Linker;

use super::state::{Message, State};
use crate::Facts;
use crate::contract::{
    AdapterHost, File, Finding, Interruption, NoteKind, Place, RatedFinding, Report, ShellCommand,
    Side, Trial,
};

type Context<'a> = StoreContextMut<'a, State>;

fn facts<'a>(store: &'a Context) -> wasmtime::Result<&'a dyn Facts> {
    store
        .data()
        .facts
        .as_deref()
        .ok_or_else(|| wasmtime::Error::msg("only an evaluator may ask for facts"))
}

fn answer<T>(
    store: Context,
    ask: impl FnOnce(&dyn Facts) -> anyhow::Result<T>,
) -> wasmtime::Result<(Result<T, String>,)> {
    Ok((ask(facts(&store)?).map_err(|error| format!("{error:#}")),))
}

/// Answers an adapter's question from its [`AdapterHost`], or with the default value outside a run.
fn around<T: Default>(
    store: Context,
    ask: impl FnOnce(&dyn AdapterHost) -> T,
) -> wasmtime::Result<(T,)> {
    Ok((store
        .data()
        .adapter_host
        .as_deref()
        .map(ask)
        .unwrap_or_default(),))
}

pub fn add_to(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    for_evaluators(linker)?;

    let mut choosing = linker.instance("alp:plugin/choosing@0.1.2")?;
    choosing.func_wrap("current", |store, ()| {
        Ok((store
            .data()
            .circumstances
            .as_ref()
            .map(|find| find())
            .unwrap_or_default(),))
    })?;
    choosing.func_wrap("allow-public-hosts", |mut store, (allowed,): (bool,)| {
        store.data_mut().tell(Message::PublicHosts(allowed))
    })?;
    choosing.func_wrap("explain", |mut store, (reason,): (String,)| {
        store.data_mut().tell(Message::Reason(reason))
    })?;

    let mut conversing = linker.instance("alp:plugin/conversing@0.1.2")?;
    conversing.func_wrap("current", |store, ()| around(store, |it| it.situation()))?;
    conversing.func_wrap("read", |store, (place, path): (Place, String)| {
        around(store, |it| it.read(place, &path))
    })?;
    conversing.func_wrap("entries", |store, (place, path): (Place, String)| {
        around(store, |it| it.entries(place, &path))
    })?;
    conversing.func_wrap("rules", |store, (path,): (String,)| {
        around(store, |it| it.rules(&path))
    })?;
    conversing.func_wrap("nested", |store, (name,): (String,)| {
        around(store, |it| it.nested(&name))
    })?;
    conversing.func_wrap("placeholder", |store, (key,): (String,)| {
        around(store, |it| it.placeholder(&key))
    })?;
    conversing.func_wrap("interrupted", |mut store, (why,): (Interruption,)| {
        store.data_mut().tell(Message::Interrupted(why))
    })?;
    conversing.func_wrap("send", |mut store, (report,): (Report,)| {
        store.data_mut().tell(Message::Report(report))
    })
}

fn for_evaluators(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut seen = linker.instance("alp:plugin/facts@0.1.2")?;
    seen.func_wrap("changes", |store, ()| {
        answer(store, |facts| facts.changes())
    })?;
    seen.func_wrap("files", |store, (side,): (Side,)| {
        answer(store, |facts| facts.files(side))
    })?;
    seen.func_wrap("read", |store, (path, side): (String, Side)| {
        answer(store, |facts| facts.read(&path, side))
    })?;
    seen.func_wrap("diff", |store, (path,): (String,)| {
        answer(store, |facts| facts.diff(&path))
    })?;
    seen.func_wrap("checks", |store, ()| {
        Ok((answer(store, |facts| facts.checks())?
            .0
            .map_err(wasmtime::Error::msg)?,))
    })?;

    let mut work = linker.instance("alp:plugin/work@0.1.2")?;
    work.func_wrap("get-assignment", |store, ()| {
        Ok((facts(&store)?.work().assignment.clone(),))
    })?;
    work.func_wrap("entries", |store, ()| {
        answer(store, |facts| facts.entries())
    })?;
    work.func_wrap("read-from-root", |store, (path, side): (String, Side)| {
        answer(store, |facts| {
            facts.read(
                &alp_workspace::from_workspace(
                    facts.work().assignment.prefix.as_ref(),
                    path.as_ref(),
                )
                .to_string_lossy(),
                side,
            )
        })
    })?;
    work.func_wrap("artifacts", |store, (check,): (String,)| {
        let files = facts(&store)?
            .work()
            .artifacts
            .get(&check)
            .into_iter()
            .flatten();
        Ok((Vec::from_iter(files.map(|(path, content)| File {
            path: path.clone(),
            content: content.bytes().ok(),
        })),))
    })?;
    work.func_wrap("is-cut", |store, (check,): (String,)| {
        Ok((facts(&store)?.work().cut.contains(&check),))
    })?;
    work.func_wrap("needs-person", |mut store, ()| {
        store.data_mut().tell(Message::NeedsPerson)
    })?;

    let mut proving = linker.instance("alp:plugin/proving@0.1.2")?;
    proving.func_wrap("get-terms", |store, ()| {
        Ok((facts(&store)?.work().terms.clone(),))
    })?;
    proving.func_wrap("get-disposition", |store, ()| {
        Ok((facts(&store)?.work().disposition,))
    })?;
    proving.func_wrap("reviewer-findings", |store, ()| {
        let found = facts(&store)?.work().reviewer_findings.iter().cloned();
        Ok((Vec::from_iter(found.map(RatedFinding::from)),))
    })?;
    proving.func_wrap("hidden-variables", |store, ()| {
        Ok((facts(&store)?.work().hidden_variables.clone(),))
    })?;
    proving.func_wrap("rate", |mut store, (rated,): (RatedFinding,)| {
        store.data_mut().tell(Message::Rated(rated))
    })?;
    proving.func_wrap("tested", |mut store, (tests,): (Vec<String>,)| {
        store.data_mut().tell(Message::Tested(tests))
    })?;

    let mut shell = linker.instance("alp:plugin/shell@0.1.2")?;
    shell.func_wrap("commands", |_, (script,): (String,)| {
        let convert = |command: alp_shell::Command| ShellCommand {
            words: command.words,
            is_observed: command.is_observed,
            here_document: command.here_document,
        };
        let found = alp_shell::commands(&script);
        Ok((found.map(|all| Vec::from_iter(all.into_iter().map(convert))),))
    })?;

    linker.instance("alp:plugin/trials@0.1.2")?.func_wrap(
        "run",
        |mut store, (trial,): (Trial,)| {
            let state = store.data_mut();
            let began = Instant::now();
            let (reply, answer) = mpsc::sync_channel(1);
            state.tell(Message::Run(trial, reply))?;
            let result = answer.recv()?;
            state.deadline += began.elapsed();
            Ok((result,))
        },
    )?;
    linker.instance("alp:plugin/notes@0.1.2")?.func_wrap(
        "add",
        |mut store, (kind, note): (NoteKind, Finding)| {
            store.data_mut().tell(Message::Note(kind, note))
        },
    )
}
