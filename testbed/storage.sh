# shellcheck shell=bash disable=SC2154
# HDFS and S3 servers that hold a copy of a root directory; sourced by testbed/hbase.

readonly s3_packages=('moto[s3]==5.2.7' flask flask-cors)
readonly s3_key=testbed s3_secret=not-a-real-secret

start_hdfs() {
  local root=$1 realm=$2 own name principal=hbase/localhost@HBPAGE.TEST flags=()
  own=$(classes)
  # Both nodes die if the directories of their web pages are not on the class path.
  mkdir -p "$dir"/conf/webapps/{hdfs,datanode} "$dir/client"
  cp "$here/conf/log4j.properties" "$dir/conf"
  # Hadoop's own defaults for HDFS, which listen on every address, override core-site.xml.
  {
    printf '%s\n' "fs.defaultFS=hdfs://localhost:${ports[0]}" "hadoop.tmp.dir=$dir/data" \
      "hadoop.http.authentication.signature.secret.file=$dir/none" \
      dfs.replication=1 dfs.datanode.hostname=localhost dfs.namenode.fs-limits.min-block-size=0 \
      "dfs.blocksize=${HBPAGE_TESTBED_HDFS_BLOCK:-128m}" dfs.namenode.resource.du.reserved=0
    printf '%s=127.0.0.1:0\n' dfs.namenode.http-address dfs.datanode.{,ipc.,http.}address
    if [[ $realm ]]; then
      printf '%s\n' hadoop.security.authentication=kerberos dfs.block.access.token.enable=true \
        dfs.data.transfer.protection=privacy ignore.secure.ports.for.testing=true
      printf "%s=$principal\n" dfs.{namenode,datanode,web.authentication}.kerberos.principal
      for name in {namenode,datanode}.keytab.file web.authentication.kerberos.keytab; do
        echo "dfs.$name=$realm/hbase.keytab"
      done
    fi
  } | site_xml | tee "$dir"/conf/{core,hdfs}-site.xml >"$dir/client/core-site.xml"
  [[ -z $realm ]] || flags=("-Djava.security.krb5.conf=$realm/krb5.conf")
  detach hdfs exec java "${open_modules[@]}" "${flags[@]}" -XX:+UseSerialGC \
    "-Dtestbed.node=$dir/hdfs" -Djava.net.preferIPv4Stack=true \
    -cp "$dir/conf:$own:$(hbase_jars "$client_version")" storage.Hdfs "$root" "$dir/ready"
  remember hdfs
  await_ready HDFS test -f "$dir/ready"
  printf 'export %s=%q\n' HBPAGE_TESTBED_ROOT "hdfs://localhost:${ports[0]}/hbase" \
    HADOOP_CONF_DIR "$dir/client" >"$dir/env"
}

install_moto() {
  python3 -m venv "$1" &&
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile "${s3_packages[@]}"
}

start_s3() {
  local python
  python=$(cached "moto-$(digest <<<"${s3_packages[*]}")" install_moto)/bin/python
  detach s3 exec "$python" -c 'import moto.server, sys; moto.server.main(sys.argv[2:])' \
    "-Dtestbed.node=$dir/s3" --host 127.0.0.1 --port "${ports[0]}"
  remember s3
  fill_bucket "$1"
}

start_seaweedfs() {
  command -v weed >/dev/null || die "weed is missing. Install conda-forge's seaweedfs"
  AWS_ACCESS_KEY_ID=$s3_key AWS_SECRET_ACCESS_KEY=$s3_secret \
    detach seaweedfs exec -a "weed -Dtestbed.node=$dir/seaweedfs" weed server "-dir=$dir" \
    -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=0 \
    -master.volumeSizeLimitMB=1024 -s3 "-s3.port=${ports[0]}" -s3.port.iceberg=0 \
    "-master.port=${ports[1]}" "-volume.port=${ports[2]}" "-filer.port=${ports[3]}"
  remember seaweedfs
  fill_bucket "$1"
}

s3_put() {
  curl --silent --fail --noproxy '*' --output /dev/null --aws-sigv4 aws:amz:us-east-1:s3 \
    --user "$s3_key:$s3_secret" --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
    --request PUT "${@:2}" "http://127.0.0.1:${ports[0]}/backups$1"
}

# The keys and the endpoint keep a client from asking anything but this server.
fill_bucket() {
  local file
  await_ready S3 s3_put ''
  while read -r file; do
    s3_put "/hbase/${file//=/%3D}" --upload-file "$1/$file" || die "cannot upload $1/$file"
  done < <(cd "$1" && find -L . -type f | cut -c 3-)
  printf 'export %s=%q\n' HBPAGE_TESTBED_ROOT s3://backups/hbase AWS_ACCESS_KEY_ID "$s3_key" \
    AWS_SECRET_ACCESS_KEY "$s3_secret" AWS_ENDPOINT_URL "http://127.0.0.1:${ports[0]}" >"$dir/env"
}

start_storage() {
  local kind=$1 target=$2 root owner='' realm=''
  root=$(cd "$3" && pwd)
  shift 3
  while (($#)); do
    case $1:$# in
      *:1) usage ;;
      --kerberos:*) realm=$2 ;;
      --owner:*) owner=$2 ;;
      *) usage ;;
    esac
    shift 2
  done
  need java
  read -ra ports < <(java -cp "$(server_classes)" server.FreePorts 4)
  claim "$target"
  nodes=("$kind")
  echo "nodes=(${nodes[*]})" >"$dir/state"
  trap stop EXIT
  [[ -z $owner ]] || detach owner stop_after "$owner"
  "start_$kind" "$root" "$realm"
  trap - EXIT
  cat "$dir/env"
}
