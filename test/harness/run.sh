# shellcheck shell=bash
# What the tests' run scripts share. Source it from the test's directory.

# need ADVICE TOOL... stops with the advice if a tool is missing.
need() {
  local advice=$1 tool
  shift
  for tool; do
    command -v "$tool" >/dev/null || {
      echo "$tool is missing. $advice" >&2
      exit 1
    }
  done
}

# fetch_jars VERSION DIR puts the jars that ./pom.xml names in DIR/lib, unless they are there.
fetch_jars() {
  cmp -s pom.xml "$2/pom.xml" && return
  rm -rf "$2"
  mvn --batch-mode --quiet -Drocketmq.version="$1" -DoutputDirectory="$2/lib" dependency:copy-dependencies
  cp pom.xml "$2/pom.xml"
}

# exec_isolated COMMAND... replaces the script. Servers that listen on every interface
# get a network with only loopback. The process namespace ends them with the command,
# however that ends.
exec_isolated() {
  go mod download # before the network goes away
  local isolate=(unshare --net --uts --pid --mount-proc --fork --kill-child)
  [ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
  # Java looks its own host name up.
  exec "${isolate[@]}" sh -c 'ip link set lo up && hostname localhost && "$@"' sh "$@"
}
