#!/usr/bin/env bash
# Runs one test binary, or rustdoc, for `cargo test`, and records what it prints.
# The name that it is called by says which: call-N/runner or call-N/rustdoc.
work=${0%/*}
scratch=${work%/*}
mark=$'\x16'
source "$work/restore"

narrowed=false
names=()
if [[ -s $scratch/only ]]; then
  narrowed=true
  while IFS=' ' read -r package tool name; do
    [[ $package == "${CARGO_PKG_NAME-}" && $tool == "${0##*/}" ]] && names+=("$name")
  done <"$scratch/only"
fi

args=()
sources=
if [[ $0 == */rustdoc ]]; then
  kind=doc
  command=("${RUSTDOC:-rustdoc}")
  [[ " $* " == *" --test "* ]] || exec "${command[@]}" "$@"
  while (($#)); do
    if [[ $1 == --test-args && ${2-} =~ ^(-q|--quiet)$ ]]; then shift; else args+=("$1"); fi
    shift
  done
  for name in "${names[@]}"; do args+=(--test-args "$name"); done
else
  read -r -a command <<<"$their_runner"
  command+=("$1")
  binary=$1
  shift
  # A newer rustdoc starts each example through the runner too.
  [[ -e $binary.d ]] || exec "${command[@]}" "$@"
  IFS= read -r sources <"$binary.d"
  # Only a binary with Rust's own test harness holds this name.
  if grep -q -a RUST_TEST_TIME_UNIT "$binary"; then kind=harness; else kind=custom; fi
  for arg; do
    [[ $kind == harness && $arg =~ ^(-q|--quiet)$ ]] || args+=("$arg")
  done
fi
if $narrowed && [[ ${#names[@]} == 0 || $kind == custom ]]; then exit 0; fi

if $narrowed && [[ $kind == harness ]]; then
  args=()
  for name in "${names[@]}"; do
    while IFS= read -r line; do
      [[ ::$line == *"::$name: test" ]] && args+=("${line%: test}")
    done < <("${command[@]}" --list "$name")
  done
  ((${#args[@]})) || exit 0
  args+=(--exact --include-ignored)
  unset RUST_TEST_NOCAPTURE # The message of a failure is only known if it is captured.
fi

logs=("$scratch/out/${work##*-}".*.log)
[[ -e ${logs[0]} ]] || logs=()
log=$scratch/out/${work##*-}.$((100000 + ${#logs[@]})).log
# sed stops at the last line, so a process that a test left running cannot hold it up.
{
  printf '%s\n' "$kind" "${CARGO_PKG_NAME-}" "${CARGO_MANIFEST_DIR-}" "$sources"
  if [[ $kind == harness ]]; then
    "${command[@]}" --list "${args[@]}" 2>/dev/null | sed -n -E 's/^(.*): (test|bench|benchmark)$/test \1/p'
    "${command[@]}" --list --ignored 2>/dev/null | sed -n -E 's/^(.*): (test|bench|benchmark)$/ignored \1/p'
  fi
  echo "${mark}run"
  "${command[@]}" "${args[@]}" 2>&1
  status=$?
  trap '' PIPE
  printf '%s\n\n' "${mark}exit status $status." 2>/dev/null
  exit "$status"
} | LC_ALL=C sed -n -e "w $log" -e "1,/^${mark}run\$/d" -e "/${mark}exit status [0-9]*\.\$/{" -e 's///' -e '/./p' -e q -e '}' -e p
exit "${PIPESTATUS[0]}"
