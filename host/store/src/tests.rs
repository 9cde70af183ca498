use std::sync::mpsc;
use std::time::Duration;

use alp_model::scope::WriteScope;
use alp_model::session::{CancelReason, Ending, Execution, Status, Tree};
use alp_model::{Code, Error};
use alp_settings::{Environment, StateHome};
use rusqlite::StatementStatus;
use tempfile::TempDir;

use super::*;

fn home() -> (TempDir, StateHome) {
    let directory = tempfile::tempdir().unwrap();
    let variables = [("HOME".into(), directory.path().into())].into();
    let home = StateHome::open(&Environment {
        variables,
        cwd: "/".into(),
    })
    .unwrap();
    (directory, home)
}

fn execution(role: &str) -> Execution {
    Execution::new(
        alp_model::ids::ExecutionId::from_random(random().unwrap()),
        role,
        "/w".into(),
        now(),
    )
}

fn root_spec() -> RootSpec {
    RootSpec {
        workspace: "/w".into(),
        scope: WriteScope::whole("/w".as_ref()),
        runtime: "any".into(),
        model: None,
        task: "task".into(),
    }
}

#[test]
fn connections_that_race_fill_exactly_the_free_slots() {
    let (_directory, home) = home();
    let tree = Tree::open(execution("main"));
    let _main = Store::open(&home).unwrap().open_session(&tree).unwrap();
    let admit = || {
        Store::open(&home)
            .unwrap()
            .admit(&tree.session.id, execution("search"))
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..20).map(|_| scope.spawn(admit)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let refusals = results.iter().filter_map(|result| result.as_ref().err());
    assert_eq!(
        refusals
            .map(|error| Error::of(error.as_ref()).code)
            .collect::<Vec<_>>(),
        vec![Code::ConcurrencyLimitExceeded; 18]
    );
    assert_eq!(home.root().join("live").read_dir().unwrap().count(), 3);
}

#[test]
fn a_root_hears_of_its_cancellation_and_holds_its_scope_until_it_ends() {
    let (_directory, home) = home();
    let store = Store::open(&home).unwrap();
    let (tell, told) = mpsc::channel();
    let root = store
        .admit_root(root_spec(), move || tell.send(()).unwrap())
        .unwrap();
    let id = root.id().clone();
    store
        .update(&id, |tree| {
            Ok(tree.cancel(&id, CancelReason::UserRequest, "principal", now())?)
        })
        .unwrap();
    told.recv().unwrap();
    let refusal = store.admit_root(root_spec(), || ()).err().unwrap();
    assert_eq!(Error::of(refusal.as_ref()).code, Code::WriteScopeOverlap);
    assert_eq!(
        store
            .wait(&id, Some(Duration::from_millis(1)), None)
            .unwrap(),
        WaitOutcome::TimedOut
    );
    assert_eq!(root.finish(Ending::default()).unwrap(), Status::Cancelled);
    assert_eq!(store.wait(&id, None, None).unwrap(), WaitOutcome::Ended);

    let dropped = store.admit_root(root_spec(), || ()).unwrap().id().clone();
    assert_eq!(
        store.tree(&dropped).unwrap().root().status,
        Status::Interrupted
    );
}

#[test]
fn no_look_up_reads_the_whole_history() {
    let (_directory, home) = home();
    let store = Store::open(&home).unwrap();
    let mut last = None;
    for _ in 0..20 {
        let root = store.admit_root(root_spec(), || ()).unwrap();
        last = Some(root.id().clone());
        root.finish(Ending::default()).unwrap();
    }
    let id = last.unwrap();
    let scans = |query: &str| {
        store
            .read(|connection| {
                Ok(connection
                    .prepare_cached(query)?
                    .get_status(StatementStatus::FullscanStep))
            })
            .unwrap()
    };
    store
        .overlapping_in_time(store.tree(&id).unwrap().root())
        .unwrap();
    for query in [
        executions::LIVE_IDS,
        executions::ENDED_SINCE,
        trees::SESSION_OF,
        trees::MEMBERS,
    ] {
        assert_eq!(scans(query), 0, "{query}");
    }
    store.all(None).unwrap();
    assert_eq!(scans(executions::NEWEST), 19);
}
