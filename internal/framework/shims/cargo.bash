#!/usr/bin/env bash
# Stands in for cargo on PATH. It has `cargo test` start each test binary, and
# rustdoc, through cargo-binary.bash, and records what did not compile.
scratch=${0%/bin/cargo}
PATH=:$PATH:
PATH=${PATH//":$scratch/bin:"/:}
PATH=${PATH#:}
PATH=${PATH%:}

original=("$@")
first=()
while [[ ${1-} == [+-]* ]]; do
  case $1 in
    --config | --color | -Z | -C)
      first+=("$1")
      shift
      ;;
  esac
  first+=("${1-}")
  shift
done
[[ ${1-} == test || ${1-} == t ]] || exec cargo "${original[@]}"
shift

args=()
manifest=()
targets=("$(cargo "${first[@]}" -vV | sed -n 's/^host: //p')" ${CARGO_BUILD_TARGET:+"$CARGO_BUILD_TARGET"})
while (($#)); do
  case $1 in
    --no-run | --list | -h | --help) exec cargo "${original[@]}" ;;
    --manifest-path) manifest=("$1" "${2-}") ;;
    --manifest-path=*) manifest=("$1") ;;
    --target) targets+=("${2-}") ;;
    --target=*) targets+=("${1#*=}") ;;
  esac
  case $1 in
    --no-fail-fast | --fail-fast | --format=*) ;;
    --format) shift ;;
    *) args+=("$1") ;;
  esac
  shift
done

call=1
until mkdir "$scratch/call-$call" 2>/dev/null; do
  [[ -d $scratch/call-$call ]] || exit 2
  call=$((call + 1))
done
work=$scratch/call-$call
record=$scratch/out/$call
printf '%s\0' test "${args[@]}" >"$record.call"
ln -s ../cargo-binary.bash "$work/runner"
ln -s ../cargo-binary.bash "$work/rustdoc"

# Tests get these variables back as they were, so a cargo that they run is left alone.
changed=()
change() {
  if [[ ${!1+set} ]]; then printf 'export %s=%q\n' "$1" "${!1}"; else echo "unset $1"; fi >>"$work/restore"
  changed+=("$1=$2")
}
change RUSTDOC "$work/rustdoc"
for target in "${targets[@]}"; do
  runner=CARGO_TARGET_$(printf %s "$target" | tr a-z A-Z | tr -c A-Z0-9 _)_RUNNER
  change "$runner" "$work/runner"
done
printf 'their_runner=%q\n' "${!runner-}" >>"$work/restore"

{
  env "${changed[@]}" cargo "${first[@]}" test --no-fail-fast "${args[@]}" 2>&1 >&3 3>&- | tee "$work/stderr" >&2 3>&-
  status=${PIPESTATUS[0]}
} 3>&1

logs=("$record".*.log)
{
  if ((status)) && [[ ! -e ${logs[0]} ]]; then
    # Nothing ran. These two lines say what should have.
    cargo "${first[@]}" metadata --no-deps --format-version 1 "${manifest[@]}" 2>/dev/null
    cargo "${first[@]}" locate-project "${manifest[@]}" 2>/dev/null
  fi
  tail -n 5000 "$work/stderr"
  printf '\nexit %d\n' "$status"
} >"$record.end"

# Failed tests must not stop the rest of the command, so their exit code waits until its end.
((status == 101)) || exit "$status"
echo "$status" >"$scratch/status"
