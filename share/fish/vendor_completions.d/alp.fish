# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_alp_global_optspecs
    string join \n mode= title= h/help V/version
end

function __fish_alp_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_alp_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_alp_using_subcommand
    set -l cmd (__fish_alp_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c alp -n "__fish_alp_needs_command" -l mode -d 'How much model to spend; `alp mode show` lists the modes' -r
complete -c alp -n "__fish_alp_needs_command" -l title -d 'A name for the thread, shown by `alp thread list`' -r
complete -c alp -n "__fish_alp_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_needs_command" -s V -l version -d 'Print version'
complete -c alp -n "__fish_alp_needs_command" -f -a "do" -d 'Have an agent reach a goal in a workspace of its own, and accept that only if the checks pass'
complete -c alp -n "__fish_alp_needs_command" -f -a "queue" -d 'Work through a backlog, and land each accepted task on a branch'
complete -c alp -n "__fish_alp_needs_command" -f -a "review" -d 'Read each change beside its proof in your browser, send back what is wrong, and merge the rest'
complete -c alp -n "__fish_alp_needs_command" -f -a "run" -d 'Give one task to `main` with no screen, wait for all the work, and print the answer'
complete -c alp -n "__fish_alp_needs_command" -f -a "delegate" -d 'Hand a task to another role, and wait for the result (inside a session)'
complete -c alp -n "__fish_alp_needs_command" -f -a "delegation" -d 'Follow, stop and judge delegated work'
complete -c alp -n "__fish_alp_needs_command" -f -a "thread" -d 'Find earlier work, and go on with it'
complete -c alp -n "__fish_alp_needs_command" -f -a "supervise"
complete -c alp -n "__fish_alp_needs_command" -f -a "gate" -d 'Run a task until its acceptance criteria pass, and keep the evidence'
complete -c alp -n "__fish_alp_needs_command" -f -a "plugin" -d 'Write, test and install routers, toolchain presets, evaluators, runtime adapters and backlogs'
complete -c alp -n "__fish_alp_needs_command" -f -a "policy" -d 'See what the routers, the sandbox and the backlog plugins would do'
complete -c alp -n "__fish_alp_needs_command" -f -a "init" -d 'Write `.alp/settings.json` with the project\'s test and set-up commands and its services, and suggest toolchain presets'
complete -c alp -n "__fish_alp_needs_command" -f -a "doctor" -d 'Check the sandbox, the agent CLIs, settings, plugins, trust and the database'
complete -c alp -n "__fish_alp_needs_command" -f -a "mode" -d 'Show or save the mode, which decides the model for each role'
complete -c alp -n "__fish_alp_needs_command" -f -a "agent" -d 'Manage the project\'s custom roles'
complete -c alp -n "__fish_alp_needs_command" -f -a "skill" -d 'Teach the agent that you already use to work with alp'
complete -c alp -n "__fish_alp_needs_command" -f -a "trust" -d 'Approve code that a repository asks alp to run'
complete -c alp -n "__fish_alp_needs_command" -f -a "dispatch" -d 'Have a confined agent do a task in this directory, with no criteria; the result is unverified'
complete -c alp -n "__fish_alp_needs_command" -f -a "stats" -d 'Show pass rate, attempts, time and cost by executor and model, from your own history'
complete -c alp -n "__fish_alp_needs_command" -f -a "watch" -d 'Watch a session\'s tree and output live, and cancel what you select'
complete -c alp -n "__fish_alp_needs_command" -f -a "mcp" -d 'Serve alp\'s tools over MCP, on stdin and stdout'
complete -c alp -n "__fish_alp_needs_command" -f -a "gc" -d 'Remove old logs and snapshots, and what landed tasks and their rivals have left'
complete -c alp -n "__fish_alp_needs_command" -f -a "schema" -d 'Print the JSON Schema of a file format, for an editor to check and complete it'
complete -c alp -n "__fish_alp_needs_command" -f -a "completions" -d 'Print the completion script for a shell'
complete -c alp -n "__fish_alp_needs_command" -f -a "generate" -d 'Write the schemas, the command reference, the completions and the man pages'
complete -c alp -n "__fish_alp_needs_command" -f -a "job"
complete -c alp -n "__fish_alp_using_subcommand do" -l check -d 'A command that must pass afterwards; by default the project\'s verify commands' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l allow -d 'Only these paths or globs may change' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l forbid -d 'These paths or globs must not change' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l may-change-tests -d 'Changes to tests in these paths or globs are the point of the work' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l executor -d 'claude, codex, gemini, opencode, grok, or an installed adapter' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l model -d 'By default the CLI\'s own' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l command -d 'A shell command that does the work, with the prompt on stdin' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l timeout -d 'How long the worker may take for one attempt, such as 90m [default: 2h]' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l silence-timeout -d 'How long the worker may print nothing [default: 30m, unless it is given a time limit]' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l check-timeout -d 'How long each check may take [default: 10m]' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l loop-budget -d 'Retries after the first attempt' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l reviewer -d 'The agent that reviews the work; by default a fresh one of the worker\'s kind' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l reviewer-model -d 'The reviewer\'s model' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l reviewer-command -d 'A shell command that reviews, with the prompt on stdin, and answers in the file $ALP_REVIEW' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l require-proof -d 'The least proof that is accepted: unproven, tested or proven' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l max-usd -d 'Stop once the run has cost this many dollars' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l on -d 'Run workers, reviewers and checks on this pool of the machine\'s settings; `local` is none' -r
complete -c alp -n "__fish_alp_using_subcommand do" -l junit -d 'Also write the result as JUnit XML' -r -F
complete -c alp -n "__fish_alp_using_subcommand do" -l no-review -d 'Have no one review the work'
complete -c alp -n "__fish_alp_using_subcommand do" -l commit -d 'Commit accepted work on the current branch'
complete -c alp -n "__fish_alp_using_subcommand do" -l no-sandbox -d 'Run the worker and the checks unconfined, for a CI container that cannot have a sandbox'
complete -c alp -n "__fish_alp_using_subcommand do" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand do" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand do" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand do" -l json -d 'Print the whole run as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand do" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "run" -d 'Work on tasks side by side, each in a workspace of its own, and land those that are accepted'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "check" -d 'Load a backlog, show its order and each worker\'s prompt, and run its criteria on the base; no worker starts'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "add" -d 'Add tasks to a queue, while it runs or before it is resumed'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "status" -d 'Show each task\'s state, and for one that has not landed why, and what to do'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "watch" -d 'Print each change as it happens, until the queue ends'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "wait" -d 'Wait for a queue to end, and show its status'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "cancel" -d 'Stop a queue\'s workers; `resume` goes on with them'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "resume" -d 'Go on with a queue: with what was cut off, and with what a person has mended or accepted since'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "report" -d 'Write the page of `alp review` as one file, with no actions, and print its path'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "merge" -d 'Bring what has landed into the branch that the queue started from'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "pr" -d 'Push a queue\'s branch, and open or update a pull request with the evidence as its body'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "list" -d 'List this repository\'s queues, newest first'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "discard" -d 'Give a queue up: remove its workspaces, and the branch that alp made for it'
complete -c alp -n "__fish_alp_using_subcommand queue; and not __fish_seen_subcommand_from run check add status watch wait cancel resume report merge pr list discard land" -f -a "land" -d 'Judge the bundles of `alp gate export` again, and land them through the merge queue'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l from -d 'A shell command that prints tasks as JSON; it runs outside the sandbox' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l trust-author -d 'Take this GitHub user\'s issues and comments, though they have no write access' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l into -d 'The branch that work lands on, which must not be checked out [default: a new one, alp/<queue>]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l check -d 'A command that must pass afterwards; by default the project\'s verify commands' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l allow -d 'Only these paths or globs may change' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l forbid -d 'These paths or globs must not change' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l may-change-tests -d 'Changes to tests in these paths or globs are the point of the work' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l executor -d 'claude, codex, gemini, opencode, grok, or an installed adapter' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l model -d 'By default the CLI\'s own' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l command -d 'A shell command that does the work, with the prompt on stdin' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l timeout -d 'How long the worker may take for one attempt, such as 90m [default: 2h]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l silence-timeout -d 'How long the worker may print nothing [default: 30m, unless it is given a time limit]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l check-timeout -d 'How long each check may take [default: 10m]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l loop-budget -d 'Retries after the first attempt' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l reviewer -d 'The agent that reviews the work; by default a fresh one of the worker\'s kind' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l reviewer-model -d 'The reviewer\'s model' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l reviewer-command -d 'A shell command that reviews, with the prompt on stdin, and answers in the file $ALP_REVIEW' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l require-proof -d 'The least proof that is accepted: unproven, tested or proven' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -s j -l jobs -d 'How many workers at once [default: 4, or the pool\'s slots]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l max-usd -d 'The most that the queue may cost, in dollars [default: 100]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l until -d 'Start nothing new after this: 07:00, 8h, or a date and time [default: 12h]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l on -d 'Run workers, reviewers and checks on this pool of the machine\'s settings; `local` is none' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l no-sandbox -d 'Run workers and checks unconfined, for a CI container that cannot have a sandbox'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l known-failures -d 'Take the tests that fail on the base as they are, and demand that no other fails'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l no-review -d 'Have no one review the work'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l follow-main -d 'Build the branch again whenever the branch that you started from moves'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -l json -d 'Print the status as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l from -d 'A shell command that prints tasks as JSON; it runs outside the sandbox' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l trust-author -d 'Take this GitHub user\'s issues and comments, though they have no write access' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l into -d 'The branch that work lands on, which must not be checked out [default: a new one, alp/<queue>]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l check -d 'A command that must pass afterwards; by default the project\'s verify commands' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l allow -d 'Only these paths or globs may change' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l forbid -d 'These paths or globs must not change' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l may-change-tests -d 'Changes to tests in these paths or globs are the point of the work' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l executor -d 'claude, codex, gemini, opencode, grok, or an installed adapter' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l model -d 'By default the CLI\'s own' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l command -d 'A shell command that does the work, with the prompt on stdin' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l timeout -d 'How long the worker may take for one attempt, such as 90m [default: 2h]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l silence-timeout -d 'How long the worker may print nothing [default: 30m, unless it is given a time limit]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l check-timeout -d 'How long each check may take [default: 10m]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l loop-budget -d 'Retries after the first attempt' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l reviewer -d 'The agent that reviews the work; by default a fresh one of the worker\'s kind' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l reviewer-model -d 'The reviewer\'s model' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l reviewer-command -d 'A shell command that reviews, with the prompt on stdin, and answers in the file $ALP_REVIEW' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l require-proof -d 'The least proof that is accepted: unproven, tested or proven' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l no-sandbox -d 'Run workers and checks unconfined, for a CI container that cannot have a sandbox'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l known-failures -d 'Take the tests that fail on the base as they are, and demand that no other fails'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l no-review -d 'Have no one review the work'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from add" -l from -d 'A shell command that prints tasks as JSON; it runs outside the sandbox' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from add" -l trust-author -d 'Take this GitHub user\'s issues and comments, though they have no write access' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from add" -l queue -d 'By default this repository\'s newest' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from status" -l json -d 'Print the status as JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from watch" -l json -d 'Print the status as JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from watch" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from wait" -l timeout-ms -d 'Give up waiting after this long; the queue goes on' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from wait" -l json -d 'Print the status as JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from wait" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from cancel" -l json -d 'Print the status as JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from cancel" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -s j -l jobs -d 'How many workers at once [default: 4, or the pool\'s slots]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l max-usd -d 'The most that the queue may cost, in dollars [default: 100]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l until -d 'Start nothing new after this: 07:00, 8h, or a date and time [default: 12h]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l on -d 'Run workers, reviewers and checks on this pool of the machine\'s settings; `local` is none' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l follow-main -d 'Build the branch again whenever the branch that you started from moves'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -l json -d 'Print the status as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from resume" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from report" -s o -l out -d 'Where the page goes, or `-` for stdout; by default report.html in the queue\'s directory' -r -F
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from report" -l json -d 'Print the status as JSON instead'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from report" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from merge" -l on -d 'Run workers, reviewers and checks on this pool of the machine\'s settings; `local` is none' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from merge" -l undo -d 'Take the last merge back, unless you have committed or pushed since'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from merge" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from merge" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from pr" -l base -d 'The branch that it is meant for; by default a queue\'s own start, or the repository\'s default' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from pr" -l remote -d 'Where the branch is pushed, which may be a fork [default: git\'s remote.pushDefault, or origin]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from pr" -l comments -d 'First send the unresolved review comments of people with write access to the tasks\' workers'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from pr" -l draft -d 'Open it as a draft'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from pr" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from list" -l all -d 'Also those of other repositories, and those that were discarded'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from list" -l json -d 'Print each one\'s status as JSON'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from discard" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l check -d 'A command that every bundle must pass besides the criteria that it brings' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l into -d 'The branch that work lands on, which must not be checked out [default: a new one, alp/<queue>]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -s j -l jobs -d 'How many workers at once [default: 4, or the pool\'s slots]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l max-usd -d 'The most that the queue may cost, in dollars [default: 100]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l until -d 'Start nothing new after this: 07:00, 8h, or a date and time [default: 12h]' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l on -d 'Run workers, reviewers and checks on this pool of the machine\'s settings; `local` is none' -r
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l no-sandbox -d 'Run workers and checks unconfined, for a CI container that cannot have a sandbox'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l follow-main -d 'Build the branch again whenever the branch that you started from moves'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -l json -d 'Print the status as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand queue; and __fish_seen_subcommand_from land" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand review" -l port -d 'Listen on this port, such as one that ssh forwards; by default any that is free' -r
complete -c alp -n "__fish_alp_using_subcommand review" -l no-open -d 'Start no browser'
complete -c alp -n "__fish_alp_using_subcommand review" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand run" -l mode -d 'How much model to spend; `alp mode show` lists the modes' -r
complete -c alp -n "__fish_alp_using_subcommand run" -l title -d 'A name for the thread, shown by `alp thread list`' -r
complete -c alp -n "__fish_alp_using_subcommand run" -l json -d 'Print the object that `alp delegation wait` prints'
complete -c alp -n "__fish_alp_using_subcommand run" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegate" -l workspace -l project -d 'Where the child works [default: the current directory]' -r -F
complete -c alp -n "__fish_alp_using_subcommand delegate" -l timeout-ms -d 'Cancel a foreground child that takes longer than this' -r
complete -c alp -n "__fish_alp_using_subcommand delegate" -l write-scope -d 'A path that the child may write; repeatable [default: the whole workspace]' -r -F
complete -c alp -n "__fish_alp_using_subcommand delegate" -l exclude-scope -d 'A part of the write scope that stays read-only; repeatable' -r -F
complete -c alp -n "__fish_alp_using_subcommand delegate" -l objective -d 'The goal, in a sentence' -r
complete -c alp -n "__fish_alp_using_subcommand delegate" -l verification -d 'How the work will be checked' -r
complete -c alp -n "__fish_alp_using_subcommand delegate" -l require-evidence -d '`change`, `verify:<id>`, `no-tamper`, `review` or `plugin:<name>`; repeatable' -r
complete -c alp -n "__fish_alp_using_subcommand delegate" -l budget-tokens -d 'Tokens that the child should stay within, cached ones included' -r
complete -c alp -n "__fish_alp_using_subcommand delegate" -l budget-tool-calls -d 'Tool calls that the child should stay within' -r
complete -c alp -n "__fish_alp_using_subcommand delegate" -l background -d 'Print the ids at once, and let the child go on'
complete -c alp -n "__fish_alp_using_subcommand delegate" -l enforce-budget -d 'Cancel the child when it crosses a budget'
complete -c alp -n "__fish_alp_using_subcommand delegate" -l json -d 'Accepted and ignored: the result is always JSON'
complete -c alp -n "__fish_alp_using_subcommand delegate" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "list" -d 'List executions, oldest first; inside a session, only its own'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "status" -d 'Show one execution, without waiting'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "wait" -d 'Wait until an execution ends, collect its evidence, and show the result'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "tree" -d 'Show a whole session, with what is left of its limits'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "cancel" -d 'Stop an execution and everything below it, deepest first'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "say" -d 'Tell a live execution something: during its turn where its CLI allows, else at the next'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "cleanup" -d 'Delete an ended execution\'s logs and temporary files; its result stays'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "evidence" -d 'Show what alp saw of an execution, and try again whatever was unknown'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "diff" -d 'Print an execution\'s exact patch, which `git apply -R` undoes'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "logs" -d 'Print what an execution said and which tools it called'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "accept" -d 'Record that you accept your child\'s work (inside a session)'
complete -c alp -n "__fish_alp_using_subcommand delegation; and not __fish_seen_subcommand_from list status wait tree cancel say cleanup evidence diff logs accept reject" -f -a "reject" -d 'Record that you reject your child\'s work, and why (inside a session). It undoes nothing'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from list" -l limit -d 'Only the newest N' -r
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from list" -l json -d 'Accepted and ignored: the result is always JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from status" -l json -d 'Accepted and ignored: the result is always JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from status" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from wait" -l timeout-ms -d 'Give up waiting after this long' -r
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from wait" -l json -d 'Accepted and ignored: the result is always JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from wait" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from tree" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from tree" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from cancel" -l json -d 'Accepted and ignored: the result is always JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from cancel" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from say" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from cleanup" -l json -d 'Accepted and ignored: the result is always JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from cleanup" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from evidence" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from evidence" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from diff" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from logs" -s f -l follow -d 'Keep printing until it ends'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from logs" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from accept" -l reason -d 'Why; may be repeated, and a rejection needs one' -r
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from accept" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from accept" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from reject" -l reason -d 'Why; may be repeated, and a rejection needs one' -r
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from reject" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand delegation; and __fish_seen_subcommand_from reject" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand thread; and not __fish_seen_subcommand_from list show continue" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand thread; and not __fish_seen_subcommand_from list show continue" -f -a "list" -d 'List this project\'s threads, newest first'
complete -c alp -n "__fish_alp_using_subcommand thread; and not __fish_seen_subcommand_from list show continue" -f -a "show" -d 'Show a thread\'s runs, their delegations and the verdicts'
complete -c alp -n "__fish_alp_using_subcommand thread; and not __fish_seen_subcommand_from list show continue" -f -a "continue" -d 'Open a new session in a thread\'s workspace, with fresh limits and the earlier verdicts'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from list" -l all -d 'Those of every project'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from continue" -l mode -d 'How much model to spend; `alp mode show` lists the modes' -r
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from continue" -l title -d 'A name for the thread, shown by `alp thread list`' -r
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from continue" -l json -d 'With a task: print the object that `alp delegation wait` prints'
complete -c alp -n "__fish_alp_using_subcommand thread; and __fish_seen_subcommand_from continue" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand supervise" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "new" -d 'Write a commented task to start from'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "check" -d 'Validate a chain, and run its criteria before any work to show which prove nothing'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "run" -d 'Have an agent do a task, and accept its work only if the task\'s criteria pass'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "judge" -d 'Judge work that exists already: a branch, a pull request, what anyone did in this checkout'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "plan" -d 'Expand a chain spec into linked task files, and run nothing'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "list" -d 'List runs, newest first'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "show" -d 'Show a run\'s state, with each criterion by attempt'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "diff" -d 'Print all that a run has changed, as a patch'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "logs" -d 'Print each worker\'s steps as readable text'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "say" -d 'Tell a run\'s worker something: during its turn where its CLI allows, else at the next'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "attach" -d 'Show a run\'s steps as they happen, and pass each line that you type to its worker'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "shell" -d 'Open a shell in an isolated run\'s workspace, as its worker sees it'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "wait" -d 'Wait for a run to end, and report it as `alp gate run` does'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "cancel" -d 'Stop a run and all its processes, keeping its evidence'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "resume" -d 'Go on with a run from its first task that is not accepted'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "report" -d 'Write the page of `alp review` for a run as one file, with no actions, and print its path'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "decide" -d 'Record your own judgment of the task at which a run stopped'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "apply" -d 'Bring an isolated run\'s accepted work into your checkout, or onto a branch'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "pr" -d 'Commit an isolated run\'s accepted work on a branch of its own, push that, and open a pull request with the evidence'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "export" -d 'Write an isolated run\'s accepted work and its evidence as a git bundle, for `alp queue land`'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "undo" -d 'Take back a run\'s last apply, or all that it did in place, and keep what you have changed since'
complete -c alp -n "__fish_alp_using_subcommand gate; and not __fish_seen_subcommand_from new check run judge plan list show diff logs say attach shell wait cancel resume report decide apply pr export undo discard" -f -a "discard" -d 'Delete an isolated run\'s worktree, with any work that was not applied'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from new" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from check" -l strict -d 'Make an unknown key an error'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from check" -l no-sandbox -d 'Run the criteria unconfined'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from check" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l max-usd -d 'Stop once the run has cost this many dollars' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l require-proof -d 'The least proof that is accepted: unproven, tested or proven' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l junit -d 'Also write the result as JUnit XML' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l strict -d 'Make any unknown key a load error, also one that looks like a note'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l no-sandbox -d 'Run the worker and the criteria unconfined, for a CI container that cannot have a sandbox'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -l json -d 'Print the whole run as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l base -d 'The branch or commit that the work is meant for, such as origin/main' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l may-change-tests -d 'Changes to tests in these paths or globs are the point of the work' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l junit -d 'Also write the result as JUnit XML' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l strict -d 'Make any unknown key a load error, also one that looks like a note'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l no-sandbox -d 'Run the criteria unconfined, for a CI container that cannot have a sandbox'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -l json -d 'Print the whole run as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from judge" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from plan" -l out -d 'Where the files go; by default `chain` beside the spec' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from plan" -l strict -d 'Make an unknown key an error'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from plan" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from list" -l all -d 'Show every run, not only the newest 20'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from show" -l junit -d 'Also write the result as JUnit XML' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from show" -l json -d 'Print the whole run as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from diff" -l stat -d 'Print only how many lines changed in each file'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from diff" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from logs" -s f -l follow -d 'Go on printing until the run ends'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from logs" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from say" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from attach" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from shell" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from wait" -l timeout-ms -d 'Give up waiting after this long; the run goes on' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from wait" -l junit -d 'Also write the result as JUnit XML' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from wait" -l json -d 'Print the whole run as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from wait" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from cancel" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l hint -d 'Tell the worker this; it then works on even if it was accepted' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l max-usd -d 'Stop once the run has cost this many dollars' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l on -d 'Run workers, reviewers and checks on this pool of the machine\'s settings; `local` is none' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l junit -d 'Also write the result as JUnit XML' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l reload -d 'Read the task files again, from that task on, or the backlog\'s item, in place of the copies frozen at the start'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l rebase -d 'First merge the work with your checkout as it is now, and give any conflict to the worker'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l no-sandbox -d 'Run the worker and the criteria unconfined'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l background -d 'Print its directory once it has started, and return; see `wait`'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l progress -d 'Print each step on stderr even when that is not a terminal'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l detached -d 'This is the process that `--background` started'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -l json -d 'Print the whole run as JSON, and nothing else on stdout'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from resume" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from report" -s o -l out -d 'Where the page goes, or `-` for stdout; by default report.html in the run\'s directory' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from report" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from decide" -l reason -d 'Why; required to reject' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from decide" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from apply" -l branch -d 'Commit it on a new branch, and leave the checkout alone' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from apply" -l commit -d 'Commit it on the current branch'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from apply" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from pr" -l base -d 'The branch that it is meant for; by default a queue\'s own start, or the repository\'s default' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from pr" -l remote -d 'Where the branch is pushed, which may be a fork [default: git\'s remote.pushDefault, or origin]' -r
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from pr" -l draft -d 'Open it as a draft'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from pr" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from export" -s o -l out -d 'By default the run\'s name with `.bundle`, in this directory' -r -F
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from export" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from undo" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand gate; and __fish_seen_subcommand_from discard" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "new" -d 'Start a plugin in a new directory'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "build" -d 'Compile a plugin to plugin.wasm'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "test" -d 'Run a plugin\'s fixtures through the real host'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "inspect" -d 'Load a plugin, and show what it is and what it can reach'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "install" -d 'Show what a plugin may do, then precompile and pin it'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "sync" -d 'Get the very plugins that the project\'s .alp/plugins.lock pins'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "update" -d 'Look again where plugins came from, show what has changed, and take the new ones'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "push" -d 'Publish a built plugin to an OCI registry, with your `docker login`, and print its reference by digest'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "list" -d 'List the built-in and installed plugins, and those that this repository ships'
complete -c alp -n "__fish_alp_using_subcommand plugin; and not __fish_seen_subcommand_from new build test inspect install sync update push list remove" -f -a "remove" -d 'Remove an installed plugin'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from new" -l kind -d 'What it decides' -r -f -a "router\t''
toolchain\t''
evaluator\t''
runtime-adapter\t''
backlog\t''"
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from new" -l lang -d 'The language to write it in' -r -f -a "rust\t''
python\t''
js\t''"
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from new" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from build" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from test" -l from -d 'First make a fixture of a real run: an execution\'s id, or a gate run\'s id or directory. For a backlog plugin, a file that it reads' -r -F
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from test" -l name -d 'The new fixture\'s name [default: the run\'s id]' -r
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from test" -l no-build -d 'Use plugin.wasm as it is'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from test" -l json -d 'Print each fixture\'s result and the plugin\'s whole answer as JSON'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from test" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from inspect" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from inspect" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from install" -l name -d 'The name to install it under [default: the manifest\'s, else the file\'s]' -r
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from install" -l sha256 -d 'Install nothing unless the component has this digest' -r
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from install" -l project -d 'For this project: a download is pinned in .alp/plugins.lock, and a local evaluator or router copied to .alp/plugins/'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from install" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from sync" -l install -d 'Install all of them on this machine and ask nothing, as a CI job may for a lock that was reviewed'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from sync" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from update" -l check -d 'Only show what has changed; exits 1 if anything has'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from update" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from push" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand plugin; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand policy; and not __fish_seen_subcommand_from explain" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand policy; and not __fish_seen_subcommand_from explain" -f -a "explain" -d 'Show what a delegation would get, and launch nothing'
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l source -d 'In place of a role: show which plugin reads this backlog, and every task that it finds' -r -F
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l caller -d 'The role that would delegate [default: the first that may]' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l mode -d 'The session\'s mode [default: ALP_MODE, else the saved one]' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l workspace -l project -d 'Where the child works [default: the current directory]' -r -F
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l timeout-ms -d 'Cancel a foreground child that takes longer than this' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l write-scope -d 'A path that the child may write; repeatable [default: the whole workspace]' -r -F
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l exclude-scope -d 'A part of the write scope that stays read-only; repeatable' -r -F
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l objective -d 'The goal, in a sentence' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l verification -d 'How the work will be checked' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l require-evidence -d '`change`, `verify:<id>`, `no-tamper`, `review` or `plugin:<name>`; repeatable' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l budget-tokens -d 'Tokens that the child should stay within, cached ones included' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l budget-tool-calls -d 'Tool calls that the child should stay within' -r
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l background -d 'Print the ids at once, and let the child go on'
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l enforce-budget -d 'Cancel the child when it crosses a budget'
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand policy; and __fish_seen_subcommand_from explain" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand init" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand init" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand doctor" -l on -d 'Try one job on this pool, and check the machine that it gets' -r
complete -c alp -n "__fish_alp_using_subcommand doctor" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand mode; and not __fish_seen_subcommand_from show set" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand mode; and not __fish_seen_subcommand_from show set" -f -a "show" -d 'Show the mode, what runs each role in it, and the settings that override it'
complete -c alp -n "__fish_alp_using_subcommand mode; and not __fish_seen_subcommand_from show set" -f -a "set" -d 'Save the mode for new sessions on this machine'
complete -c alp -n "__fish_alp_using_subcommand mode; and __fish_seen_subcommand_from show" -l mode -d 'Show this mode, and not the current one' -r
complete -c alp -n "__fish_alp_using_subcommand mode; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand mode; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand mode; and __fish_seen_subcommand_from set" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand agent; and not __fish_seen_subcommand_from add list show untrust" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand agent; and not __fish_seen_subcommand_from add list show untrust" -f -a "add" -d 'Trust a custom role, so that `main` may call it'
complete -c alp -n "__fish_alp_using_subcommand agent; and not __fish_seen_subcommand_from add list show untrust" -f -a "list" -d 'List the project\'s custom roles, and whether each is trusted'
complete -c alp -n "__fish_alp_using_subcommand agent; and not __fish_seen_subcommand_from add list show untrust" -f -a "show" -d 'Show a custom role\'s definition, and whether it is trusted'
complete -c alp -n "__fish_alp_using_subcommand agent; and not __fish_seen_subcommand_from add list show untrust" -f -a "untrust" -d 'Take back the trust in a custom role'
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from add" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from list" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from show" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from show" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from untrust" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand agent; and __fish_seen_subcommand_from untrust" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand skill; and not __fish_seen_subcommand_from print" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand skill; and not __fish_seen_subcommand_from print" -f -a "print" -d 'Print a SKILL.md that teaches an agent to write a gate task and read its result'
complete -c alp -n "__fish_alp_using_subcommand skill; and __fish_seen_subcommand_from print" -l name -d 'The name that it is installed under, such as its old one, `ccs-dispatch-run`' -r -f -a "alp-gate\t''
ccs-dispatch-run\t''"
complete -c alp -n "__fish_alp_using_subcommand skill; and __fish_seen_subcommand_from print" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand trust; and not __fish_seen_subcommand_from verify agent-config plugins" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand trust; and not __fish_seen_subcommand_from verify agent-config plugins" -f -a "verify" -d 'Approve the project\'s verify commands, task defaults and pre-commit hook, so that alp may use them'
complete -c alp -n "__fish_alp_using_subcommand trust; and not __fish_seen_subcommand_from verify agent-config plugins" -f -a "agent-config" -d 'Approve the project\'s skills, commands, hooks, variables and MCP servers, so that agents load them'
complete -c alp -n "__fish_alp_using_subcommand trust; and not __fish_seen_subcommand_from verify agent-config plugins" -f -a "plugins" -d 'Approve the evaluators and routers in the project\'s .alp/plugins/, so that alp may run them'
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from verify" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from verify" -l revoke -d 'Take the approval back'
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from verify" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from agent-config" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from agent-config" -l revoke -d 'Take the approval back'
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from agent-config" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from plugins" -l project -d 'A directory in the project [default: the current one]' -r -F
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from plugins" -l revoke -d 'Take the approval back'
complete -c alp -n "__fish_alp_using_subcommand trust; and __fish_seen_subcommand_from plugins" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand dispatch" -l executor -l cli -d 'claude, codex, gemini, opencode, grok, or an installed adapter' -r
complete -c alp -n "__fish_alp_using_subcommand dispatch" -l model -d 'By default the CLI\'s own' -r
complete -c alp -n "__fish_alp_using_subcommand dispatch" -l project -d 'Where it works, and all that it may write' -r -F
complete -c alp -n "__fish_alp_using_subcommand dispatch" -l timeout -d 'Its time limit; 0 is none' -r
complete -c alp -n "__fish_alp_using_subcommand dispatch" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand stats" -l days -d 'Only the last so many days' -r
complete -c alp -n "__fish_alp_using_subcommand stats" -l here -d 'Only this checkout. A router sees what `--here --days 90` shows'
complete -c alp -n "__fish_alp_using_subcommand stats" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand stats" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand watch" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand mcp" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand gc" -l older-than -d 'Remove only what ended more than this many days ago' -r
complete -c alp -n "__fish_alp_using_subcommand gc" -l dry-run -d 'List what would go, and remove nothing'
complete -c alp -n "__fish_alp_using_subcommand gc" -l json -d 'Print JSON'
complete -c alp -n "__fish_alp_using_subcommand gc" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand schema" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c alp -n "__fish_alp_using_subcommand completions" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand generate" -s h -l help -d 'Print help'
complete -c alp -n "__fish_alp_using_subcommand job" -s h -l help -d 'Print help'
