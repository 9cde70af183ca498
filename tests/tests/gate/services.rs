//! Servers that a task's tests need: each sandbox's own, or one that all share.

use crate::queue::{named, queue, states};
use crate::support::*;

fn with_services(task: Value, services: Value) -> Value {
    task.with(json!({"scope": {"services": services}}))
}

/// A project whose CI starts `image`, with what `alp init` proposes for it as the machine's defaults.
fn proposed_for(image: &str, adapt: fn(&str) -> String) -> World {
    let world = World::new();
    let workflow = format!("services:\n  db:\n    image: {image}\n");
    world.commit(&[(".github/workflows/ci.yml", &workflow)]);
    let said = world.alp(&["init"]).ok().stdout;
    let written = &world.read_json(".alp/settings.json")["taskDefaults"]["services"][0];
    let mut service = match said.split_once("taskDefaults.services: ") {
        Some((_, rest)) => serde_json::from_str(rest.lines().next().unwrap()).unwrap(),
        None => written.clone(),
    };
    service["run"] = adapt(service["run"].as_str().unwrap()).into();
    world.sh("rm -r .alp").ok();
    world.machine_settings(json!({"taskDefaults": {"services": [service]}}));
    world
}

/// `claim` fails on a server on which anyone has run it before.
fn land_side_by_side(world: &World, claim: &str, ids: &[&str]) {
    let task = |id: &&str| {
        named(
            id,
            &format!("{claim} && touch {id}"),
            &format!("{claim} && test -e {id}"),
        )
        .with(json!({"execution_policy": {"loop_budget": 0, "probes": false}}))
    };
    let status = queue(world, &Vec::from_iter(ids.iter().map(task)), &["-j", "4"])
        .ok()
        .json();
    let landed = Vec::from_iter(ids.iter().map(|id| format!("{id}:landed")));
    assert_eq!(states(&status), landed.join(" "));
}

#[test]
fn each_sandbox_has_a_redis_of_its_own() {
    let world = proposed_for("redis:7", str::to_owned);
    land_side_by_side(
        &world,
        "test $(redis-cli incr runs) = 1",
        &["a", "b", "c", "d"],
    );
    for log in [
        "1/1/services.log",
        "1/1/gate/done.artifacts/alp-services.log",
    ] {
        assert!(world.text(log).contains("Ready to accept connections"));
    }
}

#[test]
fn each_sandbox_has_a_postgresql_of_its_own() {
    // PostgreSQL refuses to run as root.
    let world = proposed_for("postgres:16", |run| {
        match rustix::process::getuid().is_root() {
            true => format!("unshare -U bash -c '{run}'"),
            false => run.to_owned(),
        }
    });
    land_side_by_side(
        &world,
        "psql -h localhost -U postgres -c 'create table t ()'",
        &["a", "b"],
    );
}

#[test]
fn services_start_in_order_and_end_with_their_sandbox() {
    for namespaces in [true, false] {
        let world = World::new();
        let server = endless();
        world.machine_settings(json!({"sandbox": {"namespaces": namespaces}}));
        let services = json!([
            {"run": format!("sleep 0.2; touch /tmp/one; {server}"), "ready": "test -e /tmp/one"},
            {"run": "cp /tmp/one /tmp/two", "ready": "test -e /tmp/two"},
        ]);
        let waits =
            "python3 -c 'import os; os.wait()' 2>&1 | grep ChildProcessError && test -e /tmp/two";
        world
            .gate(with_services(task("cp /tmp/two work", waits), services))
            .ok();
        assert!(world.exists("work") && !running(&server));
    }
}

#[test]
fn a_service_that_does_not_come_up_costs_no_attempt() {
    for (run, seconds, said) in [
        ("echo no such $((6 * 7)); exit 3", 0, "ended with exit 3"),
        ("echo no such $((6 * 7)); sleep 100", 3, "was not ready"),
    ] {
        let world = World::new();
        let task = with_services(
            task("touch work", "true"),
            json!([{"run": run, "ready": "false"}]),
        );
        world
            .gate(task.with(json!({"execution_policy": {"timeout_sec": seconds}})))
            .exits(2)
            .says("SERVICE_FAILED")
            .says(said)
            .says("no such 42");
        assert!(!world.has_anywhere("work") && !world.has_anywhere("attempt-01"));
    }
}

#[test]
fn services_never_start_on_the_machines_own_loopback() {
    let world = World::new();
    let task = with_services(
        task("touch work", "true"),
        json!([{"run": "true", "ready": "true"}]),
    );
    world
        .gate_with(task.clone(), &["--no-sandbox"])
        .exits(2)
        .says("loopback of their own");
    assert!(!world.exists("work"));
    world.gate(task).ok();
}

/// Answers `busy` to a name that another client has. With an argument, it holds all until two have come.
const SERVER: &str = "
import socketserver, sys, threading, time
busy, both = set(), threading.Barrier(2)
class Session(socketserver.StreamRequestHandler):
    def handle(self):
        name = self.rfile.readline()
        if name in busy:
            return self.wfile.write(b'busy\\n')
        busy.add(name)
        both.wait(60) if sys.argv[1:] else time.sleep(1)
        busy.remove(name)
        self.wfile.write(b'ok\\n')
server = socketserver.ThreadingTCPServer(('127.0.0.1', 0), Session)
print(server.server_address[1], flush=True)
server.serve_forever()";

#[test]
fn checks_take_turns_at_a_shared_port_unless_they_go_by_their_slot() {
    use std::io::{BufRead, BufReader};
    for (name, env) in [("same", &[][..]), ("$ALP_SLOT", &["ALP_SLOT"])] {
        let world = World::new();
        let mut server = world.command("python3");
        server
            .args(["-c", SERVER])
            .args(env)
            .stdout(std::process::Stdio::piped());
        let mut server = server.spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let port: u16 = lines.next().unwrap().unwrap().parse().unwrap();
        let check = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; echo {name} >&3; grep ok <&3");
        let runs = ["a", "b"].map(|id| {
            let more = json!({"scope": {"ports": [port], "env": env}, "execution_policy": {"probes": false}});
            world.start(named(id, "touch work", &check).with(more).once().isolated())
        });
        let ended = runs.map(finish);
        server.kill().and_then(|()| server.wait()).unwrap();
        ended.into_iter().for_each(|run| drop(run.ok()));
    }
}
