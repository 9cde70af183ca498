//! A person at a terminal.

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
        self.run(&["capture-pane", "-p", "-J"])
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(text, || self.screen().contains(text));
    }

    /// A key by tmux's name for it, such as `Enter` or `C-c`.
    pub fn press(&self, key: &str) {
        self.run(&["send-keys", key]);
    }

    /// Enter follows only once the text shows, or a CLI would take it for part of a paste.
    #[track_caller]
    pub fn enter(&self, text: &str) {
        self.run(&["send-keys", "-l", text]);
        self.wait_for(text);
        std::thread::sleep(std::time::Duration::from_millis(300));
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
