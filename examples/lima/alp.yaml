# A Linux machine for alp on a Mac. Untested: see docs/install.md.
#   limactl start --name alp examples/lima/alp.yaml
minimumLimaVersion: 2.0.0

# Debian leaves user namespaces open to every user.
base:
  - template:_images/debian-13

mounts:
  - location: "~"
    writable: true

containerd:
  system: false
  user: false

provision:
  - mode: system
    script: |
      #!/bin/sh
      set -eu
      command -v bwrap && exit
      apt-get update
      DEBIAN_FRONTEND=noninteractive apt-get install -y bubblewrap git jq nodejs npm
