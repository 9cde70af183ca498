//! `alp` on a real terminal, driven through tmux.

use alp_tests::{RunExt, World, eventually};
use rustix::process::Signal;

use crate::puppet::{list, processes, signal, text, world};

/// Has the agent's terminal for its screen, and runs each line that is typed.
const SCREEN: &str = r#"#!/bin/bash
[ "$1" = --version ] && exit
[ -t 0 ] || exec sleep 600
trap 'echo interrupted' INT
trap 'echo "size $(stty size)"' WINCH
echo "ready $(stty size)"
while :; do read -r -t 0.2 line && eval "$line"; done
"#;

struct Terminal {
    world: World,
}

impl Terminal {
    fn new() -> Self {
        let world = world();
        std::fs::remove_file(world.bin.join("claude")).unwrap();
        world.write(world.bin.join("claude"), SCREEN);
        world.sh("chmod +x ../bin/claude").ok();
        let terminal = Self { world };
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "120",
            "-y",
            "40",
            "PS1='$ ' bash --norc",
        ]);
        terminal.enter("before=$(stty -g); echo $((6 * 7))");
        terminal.shows("42");
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.world.command("tmux");
        command
            .arg("-S")
            .arg(self.world.root.join("tmux"))
            .args(["-f", "/dev/null"]);
        command.args(arguments).run().ok().stdout
    }

    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.tmux(&["send-keys", "Enter"]);
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        eventually(text, || {
            self.tmux(&["capture-pane", "-pJ", "-S", "-"])
                .contains(text)
        });
    }

    fn open(&self, flags: &str) {
        self.enter(&format!(
            "alp {flags}; echo \"status $? $([ $before = $(stty -g) ] && echo sane)\""
        ));
    }

    fn alp_pids(&self) -> Vec<u32> {
        let is_alp = |pid: &u32| {
            std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"alp\n")
        };
        processes(&self.world).into_iter().filter(is_alp).collect()
    }

    fn pid_of(&self, argument: &str) -> u32 {
        let has = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| line.contains(argument))
        };
        self.alp_pids().into_iter().find(has).unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self
            .world
            .command("tmux")
            .arg("-S")
            .arg(self.world.root.join("tmux"))
            .arg("kill-server")
            .output();
    }
}

#[test]
fn typing_resize_and_ctrl_c_reach_main_and_the_terminal_is_left_sane() {
    let terminal = Terminal::new();
    terminal.open("--title Chat");
    terminal.shows("press Enter for medium");
    terminal.enter("1");
    terminal.shows("ready 40 120");
    terminal.shows("thread_");
    terminal.enter("echo tệp-$((1 + 1)); touch b");
    terminal.shows("tệp-2");
    terminal.shows("Read-only file system");
    terminal.tmux(&["resize-window", "-x", "100", "-y", "30"]);
    terminal.shows("size 30 100");
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows("interrupted");
    terminal.enter("seq 3000; exit 0");
    terminal.shows("2999\n3000\n");
    terminal.shows("status 0 sane");
    let tree = terminal.world.alp(&["delegation", "tree", "--json"]).json();
    assert_eq!(
        [&tree["mode"], &tree["title"], &tree["root"]["status"]],
        ["low", "Chat", "completed"]
    );
}

#[test]
fn a_main_that_is_killed_in_full_screen_leaves_the_terminal_sane() {
    for killed in [false, true] {
        let terminal = Terminal::new();
        terminal.open("--mode low");
        terminal.shows("ready");
        terminal.enter(r"stty raw; printf '\e[?1049h\e[?25l\e[?1000hfull-%s' screen");
        terminal.shows("full-screen");
        let modes = || {
            terminal.tmux(&[
                "display",
                "-p",
                "#{alternate_on}#{cursor_flag}#{mouse_any_flag}",
            ])
        };
        assert_eq!(modes(), "101\n");
        if killed {
            signal(terminal.pid_of("supervise"), Signal::KILL);
            terminal.shows("status 1 sane");
        } else {
            terminal
                .world
                .alp(&[
                    "delegation",
                    "cancel",
                    &text(&list(&terminal.world)[0]["executionId"]),
                ])
                .ok();
            terminal.shows("status 130 sane");
        }
        assert_eq!(modes(), "010\n");
    }
}

#[test]
fn losing_the_relay_cancels_main_and_its_children() {
    for close_window in [false, true] {
        let terminal = Terminal::new();
        terminal.open("--mode low");
        terminal.shows("ready");
        terminal.enter("alp delegate worker --background -- x");
        terminal.shows("deadlineAt");
        if close_window {
            terminal.tmux(&["kill-server"]);
        } else {
            signal(terminal.pid_of("--mode"), Signal::KILL);
        }
        eventually("the supervisor ends", || terminal.alp_pids().is_empty());
        let rows = list(&terminal.world);
        assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["cancelled"; 2]);
    }
}

#[test]
fn background_work_goes_on_after_the_user_leaves() {
    let terminal = Terminal::new();
    terminal.open("--mode low");
    terminal.shows("ready");
    terminal.enter("alp delegate worker --background -- x; exit 0");
    terminal.shows("1 delegation(s) go on");
    terminal.shows("status 0 sane");
    terminal.tmux(&["kill-server"]);
    let world = &terminal.world;
    eventually("the worker runs", || list(world)[1]["status"] == "running");
    world
        .alp(&[
            "delegation",
            "cancel",
            &text(&list(world)[0]["executionId"]),
        ])
        .ok();
    assert_eq!(list(world)[1]["status"], "cancelled");
    eventually("the supervisor ends", || terminal.alp_pids().is_empty());
}
