#!/usr/bin/env bash
# Podman, also for an ordinary user, and the shell of one of the images in tests/containers.
set -euo pipefail

bash .ci/apt podman crun uidmap busybox-static
