apiVersion: v1
kind: Pod
metadata:
  generateName: alp-
  labels:
    app.kubernetes.io/name: alp
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  # The pod has a user namespace of its own. `procMount: Unmasked` is allowed only then.
  hostUsers: false
  containers:
    - name: job
      image: registry.example.com/alp:0.1.0
      # The job comes by `kubectl exec`. Without one the pod ends, even if your machine has gone.
      command: [sh, -c, 'sleep 120; while grep -qsx alp /proc/[0-9]*/comm; do sleep 10; done']
      resources:
        requests: {cpu: "2", memory: 4Gi}
        limits: {memory: 4Gi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        # bubblewrap mounts a /proc, which the kernel refuses while parts of the container's are covered.
        procMount: Unmasked
        # The default profiles deny `unshare` and `mount`.
        seccompProfile: {type: Unconfined}
        appArmorProfile: {type: Unconfined}
      volumeMounts:
        - {name: home, mountPath: /home/alp}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: home, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
