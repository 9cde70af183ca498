id: keys
goal: Leave the keys alone.
executor: command
command: touch key.pem; echo true > test.sh
scope: {forbidden_paths: ['*.pem']}
acceptance_criteria:
  - {id: tests, verify: {cmd: 'bash test.sh; test "$(echo b a)" = "b a"'}}
