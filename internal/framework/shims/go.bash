#!/usr/bin/env bash
# Stands in for go on PATH. It has `go test` start each test binary through
# go-binary.bash, and records how the call was made and what did not compile.
scratch=${0%/bin/go}
with_shim=$PATH
PATH=:$PATH:
PATH=${PATH//":$scratch/bin:"/:}
PATH=${PATH#:}
PATH=${PATH%:}

original=("$@")
first=()
take_chdir() {
  case ${1-} in
    -C | --C) taken=2 ;;
    -C=* | --C=*) taken=1 ;;
    *) taken=0 ;;
  esac
  first+=("${@:1:taken}")
}
take_chdir "$@"
shift "$taken"
verb=${1-}
shift
take_chdir "$@"
shift "$taken"

# The go command puts its own folder first on PATH, which would hide this
# script from a program such as gotestsum.
case $verb in
  test) ;;
  run) exec go "${first[@]}" run -exec "env \"PATH=$with_shim\"" "$@" ;;
  tool)
    if [[ ${1-} == *gotestsum ]] && tool=$(go "${first[@]}" tool -n "$1") && [[ -x $tool ]]; then
      shift
      PATH=$with_shim exec "$tool" "$@"
    fi
    exec go "${first[@]}" tool "$@"
    ;;
  *) exec go "${original[@]}" ;;
esac

# Prints the packages of a narrowed run, if ./... holds them all.
narrowed_packages() {
  local here dir names parent
  here=$(pwd -P)
  [[ -s $scratch/only && ${#first[@]} == 0 ]] || return 1
  while IFS= read -r dir && IFS= read -r names; do
    dir=$(cd "$dir" && pwd -P) && [[ $dir/ == "$here"/* ]] || return 1
    parent=$dir
    while [[ $parent != "$here" ]]; do
      [[ ! -e $parent/go.mod ]] || return 1
      parent=${parent%/*}
    done
    printf '%s\n' ".${dir#"$here"}"
  done <"$scratch/only"
}

settings=$(go "${first[@]}" env GOVERSION GOOS GOARCH CGO_ENABLED GOFLAGS) || exit
their_exec=
[[ $settings =~ [[:space:]]--?exec=([^[:space:]]+) ]] && their_exec=${BASH_REMATCH[1]}
args=()
previous=
while (($#)); do
  case ${1/#--/-} in
    -args | -) break ;;
    -c | -c=true | -n | -h | -help | -list | -list=*) exec go "${original[@]}" ;;
    -failfast | -failfast=* | -test.failfast | -test.failfast=*) ;;
    -exec=*) their_exec=${1#*=} ;;
    -exec)
      shift
      their_exec=${1-}
      ;;
    ./...)
      if [[ $previous != *-coverpkg ]] && packages=$(narrowed_packages); then
        while IFS= read -r package; do args+=("$package"); done <<<"$packages"
      else
        args+=("$1")
      fi
      ;;
    *) args+=("$1") ;;
  esac
  previous=${1-}
  shift
done
args+=("$@")

call=1
until mkdir "$scratch/call-$call" 2>/dev/null; do
  [[ -d $scratch/call-$call ]] || exit 2
  call=$((call + 1))
done
work=$scratch/call-$call
record=$scratch/out/$call
printf '%s\n' "$settings" >"$work/settings"
{
  printf '%s\0' "$settings"
  printf '%s\0' "${args[@]}"
} >"$record.call"

# A run with -exec is never taken from the cache of test results. The build cache is not affected.
{
  go test "${first[@]}" -failfast=false -exec "bash \"$scratch/go-binary.bash\" $call $their_exec" "${args[@]}" 2>&1 >&3 3>&- |
    tee "$work/stderr" >&2 3>&-
  exit "${PIPESTATUS[0]}"
} 3>&1 | tee "$work/stdout"
status=${PIPESTATUS[0]}

{
  LC_ALL=C grep -a -E 'FAIL.* \[(build|setup) failed\]|"Action":"build-output"' "$work/stdout"
  head -n 5000 "$work/stderr"
  printf '\nexit %d\n' "$status"
} >"$record.end"
rm -f "$work/stdout" "$work/stderr"

# Failed tests must not stop the rest of the command, so their exit code waits until its end.
((status == 1)) || exit "$status"
echo "$status" >"$scratch/status"
