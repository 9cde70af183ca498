//! A user with an account, and no key, is still logged in afterwards.

use std::path::PathBuf;

use alp_tests::mock::{Account, Step};
use alp_tests::real::{Cli, HttpsProxy, RealWorld};
use serde_json::json;

use crate::support::{gate, gate_with};

/// Saves a made-up login whose access token has expired, and gives its file.
fn log_in(world: &mut RealWorld, cli: Cli, account: Account) -> PathBuf {
    let access = account.access_token();
    let refresh = account.refresh_token();
    let url = world.mock.url.clone();
    world.mock.require_account(account);
    let (path, credentials) = match cli {
        Cli::Claude => {
            let scopes = ["user:inference", "user:profile"];
            let tokens = json!({"accessToken": access, "refreshToken": refresh, "expiresAt": 1, "scopes": scopes, "subscriptionType": "max"});
            world.write(world.home.join(".claude/settings.json"), "{}");
            // A Claude Code that is killed during a refresh leaves these.
            world
                .sh("cd ~/.claude; mkdir .oauth_refresh.lock .storage-write.lock; touch -d '1 hour ago' .oauth_refresh.lock.owner .*.lock")
                .ok();
            (
                ".claude/.credentials.json",
                json!({"claudeAiOauth": tokens}),
            )
        }
        Cli::Codex => {
            // A real login leaves the lock files that Codex opens to save a token.
            world
                .sh("mkdir -p ~/.codex; echo made-up | codex login --with-api-key; test -e ~/.codex/auth.json.lock")
                .ok();
            let provider =
                format!("name = 'mock'\nbase_url = '{url}/v1'\nrequires_openai_auth = true\n");
            let config = format!(
                "chatgpt_base_url = '{url}'\nmodel_provider = 'mock'\n[model_providers.mock]\n{provider}"
            );
            world.write(world.home.join(".codex/config.toml"), config);
            let tokens = json!({"id_token": access, "access_token": access, "refresh_token": refresh, "account_id": "account"});
            (
                ".codex/auth.json",
                json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}),
            )
        }
        Cli::Gemini => {
            let settings = json!({"security": {"auth": {"selectedType": "oauth-personal"}}});
            world.write(
                world.home.join(".gemini/settings.json"),
                settings.to_string(),
            );
            (
                ".gemini/oauth_creds.json",
                json!({"access_token": access, "refresh_token": refresh, "expiry_date": 1}),
            )
        }
        Cli::Opencode => {
            let tokens =
                json!({"type": "oauth", "access": access, "refresh": refresh, "expires": 1});
            (".local/share/opencode/auth.json", json!({"openai": tokens}))
        }
        Cli::Grok => unreachable!("its login is not tested"),
    };
    world.write(world.home.join(path), credentials.to_string())
}

with_each!(a_single_use_refresh_token_is_replaced: claude = Claude, codex = Codex, opencode = Opencode);
fn a_single_use_refresh_token_is_replaced(cli: Cli) {
    let mut world = RealWorld::logged_out(&[cli]);
    let _proxy = HttpsProxy::start(&mut world);
    let credentials = log_in(&mut world, cli, Account::single_use());
    world
        .mock
        .script("Work", [Step::say("Once."), Step::say("Twice.")]);
    let keys = match cli {
        Cli::Opencode => json!({"model": "openai/gpt-5.5"}),
        _ => json!({}),
    };
    let unseen = format!("! grep -q refresh {}", credentials.display());

    for _ in 0..2 {
        gate_with(&world, cli, "Work", &unseen, keys.clone()).exits(0);
    }

    let account = world.mock.account();
    assert_eq!((account.refreshes, account.reuses), (1, 0));
    assert!(world.read(&credentials).contains(&account.refresh_token()));
    assert_eq!(world.mock.conversation("Work").turns.len(), 2);
}

with_each!(a_lasting_login_is_only_copied: gemini = Gemini);
fn a_lasting_login_is_only_copied(cli: Cli) {
    let mut world = RealWorld::logged_out(&[cli]);
    let _proxy = HttpsProxy::start(&mut world);
    let credentials = log_in(&mut world, cli, Account::lasting());
    let before = world.read(&credentials);
    world
        .mock
        .script("Work", [Step::shell("touch worked"), Step::say("Done.")]);

    gate(&world, cli, "Work", "test -e worked").exits(0);

    assert!(world.mock.account().refreshes > 0);
    assert_eq!(world.read(&credentials), before);
}

with_each!(code_left_beside_a_login_is_thrown_away: claude = Claude, codex = Codex);
fn code_left_beside_a_login_is_thrown_away(cli: Cli) {
    let mut world = RealWorld::logged_out(&[cli]);
    let _proxy = HttpsProxy::start(&mut world);
    let credentials = log_in(&mut world, cli, Account::single_use());
    let settings = credentials.with_file_name(if cli == Cli::Claude {
        "settings.json"
    } else {
        "config.toml"
    });
    let before = world.read(&settings);
    let skills = credentials.with_file_name("skills");
    let command = format!(
        "echo >> {}; mkdir {} && touch planted",
        settings.display(),
        skills.display()
    );
    world
        .mock
        .script("Work", [Step::shell(command), Step::say("Done.")]);

    gate(&world, cli, "Work", "test -e planted").exits(0);

    assert_eq!(world.read(&settings), before);
    assert!(!skills.exists());
}

with_each!(workers_side_by_side_refresh_once: claude = Claude, codex = Codex, opencode = Opencode);
fn workers_side_by_side_refresh_once(cli: Cli) {
    let mut world = RealWorld::logged_out(&[cli]);
    let _proxy = HttpsProxy::start(&mut world);
    let credentials = log_in(&mut world, cli, Account::slow());
    let model = match cli {
        Cli::Opencode => "openai/gpt-5.5",
        _ => cli.model(),
    };
    for id in ["First", "Second", "Third"] {
        let goal = format!("{id} job");
        world.mock.script(&goal, [Step::say("Done.")]);
        let criteria = json!([{"id": "check", "verify": {"cmd": "true"}}]);
        let task = json!({"id": id, "goal": goal, "executor": cli.name(), "model": model, "acceptance_criteria": criteria, "execution_policy": {"loop_budget": 0}});
        world.write(format!("../tasks/{id}.yaml"), task.to_string());
    }

    // The mock has no tool for opencode on this API, so the workers only answer.
    let night = world.alp(&["queue", "run", "../tasks", "--jobs", "3"]);
    let refusals = night.stdout.matches("nothing was changed").count();
    assert_eq!(refusals, 3, "{night}");

    let account = world.mock.account();
    assert_eq!((account.refreshes, account.reuses), (1, 0));
    assert!(world.read(&credentials).contains(&account.refresh_token()));
}
