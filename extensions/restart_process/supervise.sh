# Runs a command, and runs it again on SIGUSR1. Arguments: pid file, exit policy, command.
pid_file=$1 exit_policy=$2
shift 2
restart= stopping=
trap 'restart=1' USR1
trap 'stopping=1' TERM INT
# On a read-only file system there is no pid file, and the signal goes to process 1.
{ echo $$ >"$pid_file"; } 2>/dev/null

inspect() {
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
  set -- ${stat##*) }
  state=$1 parent=$2
}

# Ends the command and all that it has started, by force after $1 hundredths of a second.
end_command() {
  family=" $child " known=
  while [ "$family" != "$known" ]; do
    known=$family
    for entry in /proc/[0-9]*; do
      pid=${entry#/proc/}
      inspect "$pid" || continue
      case $family in *" $pid "*) ;; *" $parent "*) family="$family$pid " ;; esac
    done
  done
  kill $family 2>/dev/null
  left=$1
  for pid in $family; do
    while inspect "$pid" && [ "$state" != Z ]; do
      [ "$left" -gt 0 ] || kill -9 "$pid" 2>/dev/null
      left=$((left - 1))
      sleep 0.01 2>/dev/null || { sleep 1; left=$((left - 99)); }
    done
  done
}

while :; do
  restart=
  "$@" &
  child=$!
  [ "$restart$stopping" ] || wait "$child"
  code=$?
  if [ -z "$restart$stopping" ]; then
    [ "$exit_policy" = continue ] || exit "$code"
    echo "the process exited with $code, and starts again after the next live update" >&2
    while [ -z "$restart$stopping" ]; do
      sleep 3600 &
      child=$!
      wait "$child"
    done
  fi
  if [ "$stopping" ]; then
    # The kubelet's grace period is the limit here.
    end_command 360000
    wait "$child"
    exit
  fi
  end_command 200
  wait "$child" 2>/dev/null
done
