//! examples/plugins builds and does what it says.

use serde_json::json;

use crate::support::{author, copy, install, session};

#[test]
fn the_router_keeps_every_worker_out_of_migrations() {
    let world = author();
    let project = copy(&world, "examples/plugins/no-migrations");
    world
        .alp(&["plugin", "test", &project])
        .ok()
        .prints("3 passed");
    install(&world, &project);
    world.machine_settings(json!({"plugins": {"router": "no-migrations"}}));
    session(&world, "alp delegate worker -- work")
        .ok()
        .prints(r#""status": "completed""#);
    session(
        &world,
        "alp delegate worker -- '#!sh\nmkdir migrations; touch migrations/0.sql'",
    )
    .ok()
    .prints("SANDBOX_VIOLATION");
    world.write("migrations/1.sql", "");
    let script = "alp delegate worker --write-scope migrations -- work\n\
                  alp delegate worker -- '#!sh\ntouch migrations/2.sql; touch allowed'";
    session(&world, script).ok().prints("MIGRATIONS_PROTECTED");
    assert_eq!(
        (world.exists("migrations/2.sql"), world.exists("allowed")),
        (false, true)
    );
}

#[test]
fn the_evaluators_pass_their_fixtures() {
    let world = author();
    for name in ["python-syntax", "lockfile-in-step"] {
        let project = copy(&world, &format!("examples/plugins/{name}"));
        world
            .alp(&["plugin", "test", &project])
            .ok()
            .prints("passed, 0 failed");
    }
}
