//! The recipes of `examples/pools`, on the real engines.

use std::process::Stdio;

use alp_tests::{development_directory, project_root};

use super::machines::*;
use crate::queue::{making, named, needing, queue, states};
use crate::support::*;

/// A user's machine with a backlog in `../tasks`, and a machine that has what the project needs.
struct Project {
    user: fn() -> World,
    far: fn() -> World,
    flags: &'static [&'static str],
    states: &'static str,
}

/// Two of its tasks add a line at one place, so the tree depends on their order.
const DEMO: Project = Project {
    user: || {
        let world = World::new();
        let demo = project_root().join("examples/backlog");
        let copy = format!(
            "cp -R {demo:?}/project/. .; cp -R {demo:?}/tasks ..; git add -A; git commit -qm demo"
        );
        world.sh(&copy).ok();
        world
    },
    far: far_machine,
    flags: &["-j", "1"],
    states: "accents:escalated announce:blocked document:landed lowercase:landed punctuation:landed",
};

const PNPM: Project = Project {
    user: || {
        let world = World::with_project("pnpm");
        let adds = "pnpm --filter time add is-number@7.0.0; echo 'require(\"is-number\");' >>packages/time/index.js";
        for task in [
            named("adds", adds, "pnpm test"),
            named(
                "breaks",
                "sed -i s/1000/100/ packages/time/index.js",
                "pnpm test",
            )
            .once(),
            named(
                "notes",
                "pnpm test && echo works >NOTES",
                "pnpm test && test -s NOTES",
            ),
            needing(
                named(
                    "uses",
                    "cd packages/time; node -p 'require(\"is-number\")(1)' >used",
                    "grep true packages/time/used",
                ),
                &["adds"],
            ),
        ] {
            world.save(&task);
        }
        world
    },
    far: || World::with_project("pnpm"),
    flags: &["-j", "2"],
    states: "adds:landed breaks:escalated notes:landed uses:landed",
};

impl Project {
    /// The fifth job of `doomed` hangs once it is at work, and then `kill` ends that machine.
    fn gives_the_same_tree(&self, user: &World, pool: &str, doomed: &World, kill: impl FnOnce()) {
        let home = (self.user)();
        let flag = doomed.root.join("flags/hangs");
        assert_eq!(
            states(&queue(&home, &[], self.flags).exits(10).json()),
            self.states
        );
        doomed.write("../flags/.keep", "");
        wrap_alp(
            doomed,
            &format!(
                "if ((number == 5)); then job | {{ sed -u /Started/q; touch {flag:?}; sleep 600; }}; else job; fi"
            ),
        );
        let mut run = user.command("alp");
        run.args([
            "queue", "run", "../tasks", "--into", "night", "--json", "--on", pool,
        ])
        .args(self.flags);
        let mut run = run
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        eventually("the fifth job", || {
            flag.exists() || run.try_wait().unwrap().is_some()
        });
        kill();
        let ran = finish(run).exits(10).says("was lost, and runs again");
        assert_eq!(states(&ran.json()), self.states);
        let tree = |world: &World| world.sh("git rev-parse night^{tree}").ok().stdout;
        assert_eq!(tree(user), tree(&home));
    }

    fn over_ssh(&self) {
        let lan = Lan::new();
        let user = (self.user)();
        let far = (self.far)();
        let keys = &far.outside;
        let make_keys = format!(
            "cd {keys:?}; for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done; echo \"* $(cat host.pub)\" >known"
        );
        far.sh(&make_keys).ok();
        let keys = keys.display();
        let server = far.write("../sshd_config", format!("ListenAddress 10.9.0.1:2222\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\nPidFile none\n"));
        let client = user.write("../ssh_config", format!("Host big-machine\nHostName 10.9.0.1\nPort 2222\nUser me\nIdentityFile {keys}/user\nUserKnownHostsFile {keys}/known\n"));
        lan.lend(&user, "ssh", &format!("/usr/bin/ssh -F {client:?}"));
        user.machine_settings(user.read_json(recipe("ssh.json")));
        // A killed server may hold its port a moment longer.
        let start = format!("until /usr/sbin/sshd -D -f {server:?}; do sleep 0.2; done");
        let boot = || lan.serve(&far, &user, 1234, &[&"sh", &"-c", &start]);
        let mut sshd = Some(boot());
        eventually("sshd", || user.sh("ssh big-machine true").code == Some(0));
        user.alp(&["doctor", "--on", "desk"])
            .prints("a command ran in it");
        self.gives_the_same_tree(&user, "desk", &far, || {
            drop(sshd.take());
            sshd = Some(boot());
        });
    }

    fn on_slurm(&self) {
        assert!(
            is_root(),
            "Slurm's servers set their groups, which only root may"
        );
        let lan = Lan::new();
        let user = (self.user)();
        let head = World::empty();
        let nodes = [(self.far)(), (self.far)()];
        let here = head.root.display();
        let settings = head.write("../slurm.conf", format!(
            "ClusterName=test\nSlurmctldHost=lan(10.9.0.1)\nAuthInfo=socket={here}/munge\nStateSaveLocation={here}/state
            SlurmctldPidFile={here}/head.pid\nSlurmdPidFile={here}/%n.pid\nSlurmdSpoolDir={here}/%n
            ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nSlurmdParameters=config_overrides\nMailProg=/bin/true
            SelectType=select/cons_tres\nSlurmdTimeout=15\nSlurmctldDebug=fatal\nSlurmdDebug=fatal
            NodeName=one NodeHostname=lan NodeAddr=10.9.0.1 Port=7001 CPUs=4
            NodeName=two NodeHostname=lan NodeAddr=10.9.0.1 Port=7002 CPUs=4
            PartitionName=all Nodes=ALL Default=YES\n"
        ));
        head.sh("cd ..; mkdir state one two; (umask 77; head -c 64 /dev/urandom >key)")
            .ok();
        let munged = format!(
            "exec /usr/sbin/munged -F -f --socket {here}/munge --key-file {here}/key --pid-file {here}/munge.pid --seed-file {here}/seed 2>/dev/null"
        );
        let _munged = lan.serve(&head, &user, 0, &[&"sh", &"-c", &munged]);
        eventually("munged", || head.exists("../munge"));
        let _controller = lan.serve(
            &head,
            &user,
            0,
            &[&"/usr/sbin/slurmctld", &"-D", &"-f", &settings],
        );
        let [first, _second] = [(&nodes[0], "one"), (&nodes[1], "two")].map(|(node, name)| {
            lan.serve(
                node,
                &user,
                0,
                &[&"/usr/sbin/slurmd", &"-D", &"-N", &name, &"-f", &settings],
            )
        });
        for client in ["srun", "sinfo"] {
            lan.lend(
                &user,
                client,
                &format!("env SLURM_CONF={settings:?} /usr/bin/{client}"),
            );
        }
        eventually("both nodes", || {
            user.sh("sinfo -h -t idle -o %D").stdout.trim() == "2"
        });
        user.machine_settings(user.read_json(recipe("slurm.json")));
        self.gives_the_same_tree(&user, "cluster", &nodes[0], || drop(first));
        assert!(nodes[1].home.join(".alp-pool").exists());
    }
}

#[test]
fn ssh_gives_the_demos_tree_though_the_machine_is_killed() {
    DEMO.over_ssh();
}

#[test]
fn ssh_gives_a_real_projects_tree_though_the_machine_is_killed() {
    PNPM.over_ssh();
}

#[test]
fn slurm_gives_the_demos_tree_though_a_node_is_killed() {
    DEMO.on_slurm();
}

#[test]
fn slurm_gives_a_real_projects_tree_though_a_node_is_killed() {
    PNPM.on_slurm();
}

/// The cluster has no node, so no pod runs.
#[test]
fn kubernetes_takes_the_pod_and_one_that_is_never_scheduled_is_deleted() {
    let lan = Lan::new();
    let user = World::new();
    let head = World::empty();
    let tools = development_directory().join("kubernetes/bin");
    let here = head.root.display();
    head.sh("cd ..; openssl genrsa -out key 2048; echo test-token,admin,1,system:masters >tokens")
        .ok();
    let etcd = format!("exec {tools:?}/etcd --data-dir {here}/etcd --unsafe-no-fsync 2>/dev/null");
    let server = format!(
        "exec {tools:?}/kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 10.9.0.1 --advertise-address 10.9.0.1 \
        --cert-dir {here}/certs --token-auth-file {here}/tokens --service-account-issuer test --service-account-key-file {here}/key \
        --service-account-signing-key-file {here}/key --service-cluster-ip-range 10.8.0.0/24 2>/dev/null"
    );
    let _servers =
        [etcd, server].map(|server| lan.serve(&head, &user, 0, &[&"sh", &"-c", &server]));
    lan.lend(&user, "kubectl", &format!("{tools:?}/kubectl --server https://10.9.0.1:6443 --certificate-authority {here}/certs/apiserver.crt --token test-token"));
    eventually("the API server", || {
        user.sh("kubectl create serviceaccount default").code == Some(0)
    });

    let pod = recipe("kubernetes/pod.yaml");
    let stored = user
        .sh(&format!(
            "kubectl create --dry-run=server -o json -f {pod:?}"
        ))
        .ok()
        .json();
    assert_eq!(stored["spec"]["hostUsers"], false);
    assert_eq!(
        stored["spec"]["containers"][0]["securityContext"]["procMount"],
        "Unmasked"
    );
    user.sh(&format!(
        "grep -v hostUsers {pod:?} | kubectl create --dry-run=server -f -"
    ))
    .exits(1)
    .says("procMount");

    std::os::unix::fs::symlink(recipe("kubernetes/in-pod"), user.bin.join("in-pod")).unwrap();
    let mut settings = user.read_json(recipe("kubernetes/settings.json"));
    settings["pools"]["pods"]["startTimeout"] = 10.into();
    user.machine_settings(settings);
    user.save(&making("a"));
    let mut run = user.command("alp");
    let run = run
        .args(["queue", "run", "../tasks", "--on", "pods"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pods = || user.sh("kubectl get pods -o name").ok().stdout;
    eventually("a pod", || !pods().is_empty());
    finish(run).exits(10).prints("POOL_FAILED");
    eventually("its deletion", || pods().is_empty());
}
