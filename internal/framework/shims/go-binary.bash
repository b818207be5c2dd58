# Runs one test binary for `go test -exec`, and records what it prints.
# Usage: go-binary.bash CALL [THE PROJECT'S OWN -exec...] BINARY [FLAG...]
scratch=${0%/go-binary.bash}
call=$1
shift
mark=$'\x16' # The testing package starts its own lines with this byte.
here=$(pwd -P)

command=()
while (($#)) && [[ $1 != -test.* ]]; do
  command+=("$1")
  shift
done

only=
if [[ -s $scratch/only ]]; then
  while IFS= read -r dir && IFS= read -r names; do
    [[ $dir -ef . ]] && only=$names
  done <"$scratch/only"
  [[ $only ]] || exit 0
fi

flags=()
skip=
wanted=false
while (($#)); do
  case $1 in
    -test.v) wanted=true ;;
    -test.v=*) [[ $wanted == test2json ]] || wanted=${1#*=} ;;
    -test.failfast | -test.failfast=*) ;;
    -test.skip=*) skip=${1#*=} ;;
    -test.run=*) [[ $only ]] || flags+=("$1") ;;
    *) flags+=("$1") ;;
  esac
  shift
done
[[ $only ]] && flags=("-test.run=$only" "${flags[@]}")

# Before Go 1.20 there is neither that byte nor -test.skip.
verbose=test2json
read -r version <"$scratch/call-$call/settings"
[[ $version =~ ^go1\.1[0-9]([^0-9]|$) ]] && verbose=true

# The go command gets the kind of output that it asked for.
show=
if [[ $wanted == false ]]; then
  show="/^$mark*=== [A-Z]/d; /^$mark* *--- PASS: /d; /^$mark* *--- SKIP: /d;"
fi
if [[ $wanted != test2json ]]; then
  show+="/^$mark=== NAME *\$/d; s/$mark//g"
fi

# A crash hides the tests that come after it. The binary is then started again
# without the tests that have ended, and without the one that was running.
logs=$scratch/out/$call.$$-$RANDOM
result=0
ended=
for ((round = 1; round <= 100; round++)); do
  log=$logs.$((1000 + round)).log
  pattern=$skip${skip:+${ended:+|}}${ended:+^($ended)\$}
  # sed stops at the last line, so a process that a test left running cannot hold it up.
  {
    printf '%s\n' "${mark}start $verbose $here"
    "${command[@]}" "-test.v=$verbose" ${pattern:+"-test.skip=$pattern"} "${flags[@]}" 2>&1
    status=$?
    trap '' PIPE
    printf '%s\n\n' "${mark}exit status $status." 2>/dev/null
    exit "$status"
  } | LC_ALL=C sed -n -e "w $log" -e 1d -e "/${mark}exit status [0-9]*\.\$/{" -e 's///' -e '/./p' -e q -e '}' -e "$show" -e p
  status=${PIPESTATUS[0]}
  ((result)) || result=$status
  [[ $verbose == test2json ]] || break
  LC_ALL=C grep -a -q -E "$mark(PASS|FAIL)\$" "$log" && break

  names=$(
    LC_ALL=C sed -n "s/.*$mark--- [A-Z]*: \([^ /]*\) .*/\1/p" "$log"
    LC_ALL=C sed -n "s/.*${mark}[=-]\{3\} [A-Z]*:\{0,1\}  *\([^ /][^ /]*\).*/\1/p" "$log" | tail -n 1
  )
  [[ $names ]] || break
  ((result)) || result=1
  names=$(printf '%s\n' "$names" | LC_ALL=C sort -u | tr '\n' '|')
  [[ "|$ended|" != *"|$names"* ]] || break
  ended+=${ended:+|}${names%|}
  ((${#ended} < 100000)) || break # Linux takes no longer argument.
done
exit "$result"
