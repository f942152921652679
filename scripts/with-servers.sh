#!/usr/bin/env bash
# For with-driver.sh: runs a command as the one client of two fresh pocld servers.
#
# A second client of a pocld often hangs, so servers are never reused. pocld also listens on every
# interface, so all of this runs in a network namespace that has only loopback. The PID namespace
# ends the servers with this script, however it ends.
set -euo pipefail

if (($$ != 1)); then
    user=()
    ((EUID == 0)) || user=(--map-root-user)
    exec unshare "${user[@]}" --net --pid --fork --kill-child "$0" "$@"
fi

pocld=$("$(dirname "$0")/conda.sh" path remote)/bin/pocld
PATH+=:/usr/sbin:/sbin
ip link set lo up

# The client crashes if a reply overtakes its thread that sent the request. On a busy machine
# that is common, but not among batch threads on one core: none runs until the sender has paused.
chrt --batch --pid 0 $$
core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
taskset --cpu-list --pid "$core" $$ >/dev/null

# Looks instead of connecting, which would use up the server.
wait_for_port() {
    for _ in {1..200}; do
        [[ -z $(ss -Hltn "sport = :$1") ]] || return 0
        sleep 0.05
    done
    echo "$0: pocld does not listen on port $1" >&2
    return 1
}

for server in 0 1; do
    port=$((10000 + 10 * server))
    POCL_DEVICES=cpu "$pocld" -a 127.0.0.1 -p "$port" &>/dev/null &
    wait_for_port "$port"
    wait_for_port $((port + 1))
    export "POCL_REMOTE${server}_PARAMETERS=127.0.0.1:$port/0"
done
POCL_DEVICES="remote remote" "$@"
