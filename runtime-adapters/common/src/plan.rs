//! Building a launch plan.

use alp_sdk::adapter::{LaunchPlan, Login, StateContent, StateFile};
use alp_sdk::{Variable, strings};

pub trait Plan {
    fn arguments(&mut self, arguments: &[&str]);
    /// Adds `flag` and `value`, or nothing if there is no value.
    fn option(&mut self, flag: &str, value: Option<&str>);
    fn set(&mut self, name: &str, value: impl ToString);
    fn unset(&mut self, names: &[&str]);
    /// Configuration that the agent cannot change.
    fn fixed_file(&mut self, path: &str, text: impl ToString);
    /// A file that the CLI updates as it runs.
    fn working_file(&mut self, path: &str, text: impl ToString);
    /// Adds a symlink, which may dangle. It is resolved inside the sandbox, so it cannot expose a hidden file.
    fn link(&mut self, path: &str, target: impl ToString);
    /// Lets the CLI replace `writable` entries of the user's own `directory`.
    fn share_login(&mut self, directory: &str, writable: &[&str], executable_config: &[&str]);
}

fn add_file(plan: &mut LaunchPlan, path: &str, content: StateContent, read_only: bool) {
    plan.state_files.push(StateFile {
        path: path.to_owned(),
        content,
        read_only,
    });
}

impl Plan for LaunchPlan {
    fn arguments(&mut self, arguments: &[&str]) {
        self.arguments.extend(strings(arguments));
    }

    fn option(&mut self, flag: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.arguments(&[flag, value]);
        }
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.set_variables
            .push(Variable::new(name, value.to_string()));
    }

    fn unset(&mut self, names: &[&str]) {
        self.unset_variables.extend(strings(names));
    }

    fn fixed_file(&mut self, path: &str, text: impl ToString) {
        add_file(self, path, StateContent::Text(text.to_string()), true);
    }

    fn working_file(&mut self, path: &str, text: impl ToString) {
        add_file(self, path, StateContent::Text(text.to_string()), false);
    }

    fn link(&mut self, path: &str, target: impl ToString) {
        add_file(self, path, StateContent::Link(target.to_string()), false);
    }

    fn share_login(&mut self, directory: &str, writable: &[&str], executable_config: &[&str]) {
        self.login = Some(Login {
            directory: directory.to_owned(),
            writable: strings(writable),
            executable_config: strings(executable_config),
        });
    }
}
