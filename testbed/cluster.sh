# shellcheck shell=bash disable=SC2154
# The life of one cluster; sourced by testbed/hbase, which sets the variables not set here.
# A cluster's directory holds its conf/, its data, and NODE.pid and NODE.log for each process.

open_modules=(--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
  --add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED
  -Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true)
for package in java.nio sun.nio.ch java.lang java.lang.reflect java.util java.util.concurrent \
  java.io jdk.internal.ref; do
  open_modules+=("--add-opens=java.base/$package=ALL-UNNAMED")
done

load() {
  [[ -f $1/state ]] || die "there is no cluster in $1"
  dir=$(cd "$1" && pwd)
  # shellcheck source=/dev/null
  source "$dir/state"
}

claim() {
  mkdir -p "$1"
  [[ -z $(ls -A "$1") ]] || die "$1 is not empty; name a new directory"
  dir=$(cd "$1" && pwd)
  chmod 700 "$dir"
}

# Turns NAME=VALUE lines into hbase-site.xml, where the last value of a name wins.
site_xml() {
  echo '<configuration>'
  sed -E -e '/^(#|$)/d' -e 's/&/\&amp;/g' -e 's/</\&lt;/g' \
    -e 's|^([^=]*)=(.*)|  <property><name>\1</name><value>\2</value></property>|'
  echo '</configuration>'
}

configure() {
  mkdir "$dir/conf"
  cp "$here/conf/log4j.properties" "$dir/conf"
  {
    cat "$here/conf/loopback.properties"
    $stock || cat "$here/conf/quick.properties"
    printf '%s\n' "hbase.cluster.distributed=$processes" "hbase.rootdir=file://$dir/root" \
      "hbase.tmp.dir=$dir/scratch" "hadoop.tmp.dir=$dir/scratch" \
      "hbase.zookeeper.property.dataDir=$dir/zookeeper" \
      "hbase.zookeeper.property.clientPort=${ports[0]}" "hbase.master.port=${ports[1]}" \
      "${settings[@]}"
  } | site_xml >"$dir/conf/hbase-site.xml"
  printf '%s\n' "dataDir=$dir/zookeeper" "clientPort=${ports[0]}" clientPortAddress=127.0.0.1 \
    maxClientCnxns=0 maxSessionTimeout=120000 admin.enableServer=false >"$dir/conf/zookeeper.cfg"
  printf 'export %s=%q\n' HBPAGE_TESTBED "$dir" HBPAGE_TESTBED_CACHE "$cache" \
    HBPAGE_TESTBED_VERSION "$version" \
    HBPAGE_TESTBED_ZK "hbase+zk://127.0.0.1:${ports[0]}/hbase" \
    HBPAGE_TESTBED_RPC "hbase+rpc://127.0.0.1:${ports[1]}" >"$dir/env"
}

# Job control gives the process a group of its own, out of the reach of the caller's Ctrl-C.
detach() {
  local log=$dir/$1.log
  set -m
  (trap '' HUP && cd "$dir" && "${@:2}") </dev/null >>"$log" 2>&1 &
  set +m
  disown
}

launch() {
  local node=$1 java=$server_java jars=$server_jars main modules=("${open_modules[@]}")
  local master=org.apache.hadoop.hbase.master.HMaster
  local server=org.apache.hadoop.hbase.regionserver.HRegionServer
  case $processes:$node in
    false:old) main=(server.OldCluster "$dir" "${ports[@]:2}") ;;
    false:all) main=(server.Node "$dir/$node" "$master" --localRegionServers=2 start) ;;
    true:zookeeper) main=(org.apache.zookeeper.server.ZooKeeperServerMain "$dir/conf/zookeeper.cfg") ;;
    true:master) main=("$master" start) ;;
    true:server[12])
      main=(server.Node "$dir/$node" "$server" "-Dhbase.regionserver.port=${ports[${node#server} + 1]}" start) ;;
    *:control) main=(server.Control "$dir/$node") java=java jars=$client_jars ;;
    *) die "this cluster has no node $node" ;;
  esac
  ! running "$node" || die "$node is already running"
  [[ $("$java" -version 2>&1) != *'"1.8.'* ]] || modules=()
  detach "$node" exec "$java" "${modules[@]}" "${tuning[@]}" "${flags[@]}" \
    "-Dtestbed.node=$dir/$node" -Djava.net.preferIPv4Stack=true -Dzookeeper.admin.enableServer=false \
    -cp "$dir/conf:$node_classes:$jars$extra_classpath" "${main[@]}"
  remember "$node"
}

# Records the process that was detached last as this node.
remember() {
  local tries=0
  echo $! >"$dir/$1.pid"
  until running "$1" || ((++tries > 100)); do sleep 0.05; done
}

# Looks at the command line too, since the number of a process that ended may be given to another.
running() {
  [[ -f $dir/$1.pid && $(ps -ww -o args= -p "$(<"$dir/$1.pid")") == *"-Dtestbed.node=$dir/$1 "* ]]
}

signal() {
  local deadline=$((SECONDS + 90))
  running "$2" || die "$2 is not running; see $dir/$2.log"
  kill "-$1" "$(<"$dir/$2.pid")"
  while running "$2"; do
    ((SECONDS < deadline)) || die "$2 did not end; see $dir/$2.log"
    sleep 0.1
  done
}

stop() {
  local node
  for node in "${nodes[@]}"; do
    if running "$node"; then signal KILL "$node"; fi
  done
  rm -rf "$dir"
}

stop_after() {
  while [[ -d $dir ]] && kill -0 "$1"; do sleep 1; done
  stop
}

show_complaints() {
  local node
  for node in "${nodes[@]}"; do
    echo "== $node"
    awk '!/^\t| INFO /' "$dir/$node.log" | tail -n 15 | cut -c -400
  done
}

# Takes the name of what is starting, and a command that succeeds once it serves.
await_ready() {
  local deadline=$((SECONDS + 300)) node
  until "${@:2}"; do
    for node in "${nodes[@]}"; do
      if ! running "$node" || ((SECONDS > deadline)); then
        show_complaints >&2
        die "$1 did not start; the last complaints in its logs are above"
      fi
    done
    sleep 0.5
  done
}

start() {
  local target=$1 owner='' node
  version=${HBPAGE_TESTBED_VERSION:-$client_version} server_java=${HBPAGE_TESTBED_JAVA:-java}
  processes=false stock=false settings=() flags=() extra_classpath='' nodes=(all control)
  tuning=(-Xmx2g -Xmn128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dzookeeper.forceSync=no)
  shift
  while (($#)); do
    case $1:$# in
      --processes:*) processes=true nodes=(zookeeper master server1 server2 control) ;;
      --stock:*) stock=true tuning=() ;;
      *:1) usage ;;
      --version:*) version=$2 && shift ;;
      --set:*) settings+=("$2") && shift ;;
      --jvm:*) flags+=("$2") && shift ;;
      --classpath:*) extra_classpath+=:$2 && shift ;;
      --owner:*) owner=$2 && shift ;;
      *) usage ;;
    esac
    shift
  done

  need java
  # The classes that start 0.94 are built for this machine's Java.
  [[ $version != 0.94.* ]] || server_java='java'
  client_jars=$(hbase_jars "$client_version")
  [[ $version == 0.94.* ]] || server_jars=$(hbase_jars "$version")
  node_classes=$(server_classes)
  read -ra ports < <(java -cp "$node_classes" server.FreePorts 4)

  claim "$target"
  [[ $version != 0.94.* ]] || prepare_old
  declare -p version server_java processes flags tuning extra_classpath nodes ports client_jars \
    server_jars node_classes | sed -E 's/^declare -[-a] //' >"$dir/state"
  trap stop EXIT
  configure
  for node in "${nodes[@]}"; do launch "$node"; done
  [[ -z $owner ]] || detach owner stop_after "$owner"
  await_ready "HBase $version" test -f "$dir/control.port"
  trap - EXIT
  cat "$dir/env"
}
