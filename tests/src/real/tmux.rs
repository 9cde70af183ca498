//! A person at a terminal.

use std::time::{Duration, Instant};

use crate::{RunExt, World, eventually};

/// A tmux server of this world's own, with one shell in it.
pub struct Tmux<'a>(&'a World);

impl<'a> Tmux<'a> {
    pub fn open(world: &'a World) -> Self {
        let tmux = Self(world);
        let shell = "PS1='shell> ' bash --noprofile --norc";
        tmux.run(&["new-session", "-d", "-x", "100", "-y", "40", shell]);
        tmux.wait_for("shell>");
        tmux
    }

    fn command(&self) -> std::process::Command {
        let mut command = self.0.command("tmux");
        command.env("SHELL", "/bin/bash");
        command
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.root.join("tmux"));
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        self.command().args(arguments).run().ok().stdout
    }

    pub fn screen(&self) -> String {
        // Each look starts a process, which is too much for a tight loop.
        std::thread::sleep(Duration::from_millis(100));
        self.run(&["capture-pane", "-p"])
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(text, || self.screen().contains(text));
    }

    /// A key by tmux's name for it, such as `Enter` or `C-c`.
    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    /// Types again if the keys were lost: a CLI that is still starting draws its prompt but ignores them.
    #[track_caller]
    pub fn type_text(&self, text: &str) {
        let mut typed: Option<Instant> = None;
        eventually(text, || {
            if typed.is_none_or(|at| at.elapsed() > Duration::from_secs(5)) {
                if typed.is_some() {
                    self.press("C-u");
                }
                self.run(&["send-keys", "-l", text]);
                typed = Some(Instant::now());
            }
            // A long text may be wrapped.
            self.screen()
                .contains(&text[..text.floor_char_boundary(40)])
        });
    }

    /// Enter comes after a pause, or a CLI would take it for part of a paste.
    #[track_caller]
    pub fn enter(&self, text: &str) {
        self.type_text(text);
        std::thread::sleep(Duration::from_millis(500));
        self.press("Enter");
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.command().args(["capture-pane", "-p"]).run();
            eprintln!("--- the screen\n{}", screen.stdout);
        }
        self.command().arg("kill-server").run();
    }
}
