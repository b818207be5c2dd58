# The first process of a gatekeeper host. It waits for the runner to arrive, and
# then for it to end. When it exits, so does all else in the pod.
runner=$1 patience=$2
trap 'exit 1' TERM
pause() { sleep 1 & wait $!; }
running() {
	[ -d "/proc/$launcher" ] && return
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
read -r launcher <"$runner.pid"
while running; do pause; done
