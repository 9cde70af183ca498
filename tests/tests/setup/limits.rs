//! Settings and roles at and past their limits, under a cap on memory and processor time.

use alp_tests::{Output, World};

fn capped(world: &World, arguments: &str) -> Output {
    world.sh(&format!("ulimit -d 300000 -t 30; alp {arguments}"))
}

#[test]
fn a_settings_file_is_read_up_to_the_limit_and_refused_past_it() {
    let world = World::new();
    let widest = format!(
        r#"{{"{}": [{}0]}}"#,
        "k".repeat(10_000),
        "0,".repeat(125_000)
    );
    world.write(".alp/settings.json", widest);
    capped(&world, "trust verify")
        .exits(1)
        .says("declares no verify command");
    world.sh("truncate -s 8G .alp/settings.json").ok();
    capped(&world, "trust verify")
        .exits(2)
        .says("FILE_TOO_LARGE");
    world.write(".alp/settings.json", r#"{"a":"#.repeat(40_000));
    capped(&world, "trust verify")
        .exits(2)
        .says("recursion limit");
    world
        .sh("rm .alp/settings.json && mkfifo .alp/settings.json")
        .ok();
    capped(&world, "trust verify")
        .exits(2)
        .says("FILE_NOT_REGULAR");
}

#[test]
fn a_role_whose_aliases_multiply_is_refused() {
    let world = World::new();
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let role = "a0: &a0 [x]\n".to_owned() + &(1..30).map(level).collect::<String>();
    world.write(".alp/agents/audit/agent.yaml", role);
    capped(&world, "agent show audit")
        .exits(2)
        .says("YAML_TOO_LARGE");
}
