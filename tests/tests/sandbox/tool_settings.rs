use alp_tests::World;
use serde_json::json;

use crate::{attempt_directory, gate};

#[test]
fn settings_show_without_their_credentials_until_they_are_exposed() {
    for has_overlays in [true, false] {
        let mut world = World::new();
        let files = [
            (
                ".npmrc",
                "@corp:registry=https://npm.example/\n//npm.example/:_authToken=made-up-1\n",
            ),
            (
                ".config/pip/pip.conf",
                "[global]\nindex-url = https://me:made-up-2@pip.example/\n",
            ),
            (
                ".cargo/config.toml",
                "[registries.corp]\nindex = 'https://cargo.example/'\ntoken = 'made-up-3'\n",
            ),
            (
                ".cargo/credentials.toml",
                "[registry]\ntoken = 'made-up-4'\n",
            ),
            (
                ".m2/settings.xml",
                "<s><url>https://maven.example/</url><password>made-up-5</password></s>",
            ),
        ];
        for (file, text) in files {
            world.write(world.home.join(file), text);
        }
        world.set("UV_INDEX_URL", "https://me:made-up-6@uv.example/");
        let names = files.map(|(file, _)| file).join(" ");
        let look =
            format!("exec >seen; cd; (cat {names}; echo $UV_INDEX_URL) | sed s/made-up-/made-up=/");
        world.machine_settings(json!({"sandbox": {"overlay": has_overlays}}));
        gate(&world, &look, "true").ok();
        let seen = world.read("seen");
        let counts = |seen: &str| [".example/", "made-up"].map(|text| seen.matches(text).count());
        assert_eq!(counts(&seen), [6, 0], "{seen}");

        world.machine_settings(
            json!({"sandbox": {"overlay": has_overlays, "expose": ["~/.npmrc"]}}),
        );
        let ran = gate(&world, &look, "cut -d= -f2 ~/.npmrc").ok();
        assert_eq!(counts(&world.read("seen")), [6, 1]);
        let printed = world.read(attempt_directory(&ran).join("gate/check.json"));
        assert!(
            printed.contains("[REDACTED]") && !printed.contains("made-up"),
            "{printed}"
        );
    }
}

#[test]
fn git_follows_its_settings_through_links_and_includes() {
    let world = World::new();
    world.write(
        world.home.join("dotfiles/git"),
        "[include]\npath = work/git\n[core]\nexcludesFile = ~/ignored\n",
    );
    world.write(
        world.home.join("work/git"),
        "[user]\nname = Work\n[url \"https://me:made-up@forge.example/\"]\ninsteadOf = forge:\n",
    );
    world.write(world.home.join("ignored"), "*.log\n");
    world.write(world.home.join("dotfiles/bashrc"), "made-up\n");
    world.sh("ln -sf dotfiles/git ~/.gitconfig").ok();
    let look = "exec >seen; git config user.name; git ls-remote --get-url forge:a; git check-ignore a.log; ls ~/dotfiles";
    gate(&world, look, "true").ok();
    assert_eq!(
        world.read("seen"),
        "Work\nhttps://forge.example/a\na.log\ngit\n"
    );
}

#[test]
fn a_filter_runs_where_the_runs_lie_behind_a_link_and_reads_nothing_unlisted() {
    let world = World::new();
    world.write(world.home.join("private"), "made-up");
    world.write(".gitattributes", "work filter=own\n");
    let filter = "git config filter.own.clean 'tr a-z A-Z; cat ~/private; true'";
    world
        .sh(&format!(
            "{filter}; git add -A; git commit -qm filter; ln -s ../outside ~/.local"
        ))
        .ok();
    let ran = gate(&world, "echo done >work", "true").ok();
    let patch = world.read(attempt_directory(&ran).join("diff.patch"));
    assert!(patch.ends_with("\n+DONE\n"), "{patch}");
}
