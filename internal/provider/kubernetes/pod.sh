# The first process of a gatekeeper host. It waits for the runner to arrive, and
# then until none has run for a while. When it exits, so does all else in the pod.
runner=$1 patience=$2 grace=$3
trap 'exit 1' TERM
pause() { sleep 1 & wait $!; }
# A runner is known by its name, which Linux cuts to 15 bytes. Its file cannot be
# seen without SYS_PTRACE once it has acted as a room's user.
wanted=$(printf %.15s "${runner##*/}")
running() {
	for process in /proc/[0-9]*; do
		read -r name 2>/dev/null <"$process/comm" && [ "$name" = "$wanted" ] && return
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
