# The first process of a gatekeeper host. It waits for the runner to arrive, and
# then until none has run for a while. When it exits, so does all else in the pod.
runner=$1 patience=$2 grace=$3
trap 'exit 1' TERM
pause() { sleep 1 & wait $!; }
running() {
	for program in /proc/[0-9]*/exe; do
		[ "$program" -ef "$runner" ] && return
	done
	return 1
}
until [ -e "$runner" ]; do
	[ "$patience" -gt 0 ] || exit 1
	patience=$((patience - 1))
	pause
done
idle=0
while [ "$idle" -lt "$grace" ]; do
	pause
	if running; then idle=0; else idle=$((idle + 1)); fi
done
