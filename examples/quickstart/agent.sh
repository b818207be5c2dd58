# A stand-in for a coding agent. Like a real one, it reads $TASK_PATH, edits the
# checkout, and writes each step that it takes to $TRACE_PATH.
set -eu

step() {
  printf '{"tool":"shell","args":{"command":"%s"}}\n' "$1" >>"$TRACE_PATH"
  bash -c "$1"
}

step 'cat $TASK_PATH'
step 'sed -i s/-/+/ sum.sh'
step 'bash test.sh'
