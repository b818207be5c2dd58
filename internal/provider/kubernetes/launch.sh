# Receives the runner, unless the pod has it already, and starts it. The
# arguments are the runner's path and its own arguments.
set -e
runner=$1
# Rooms inherit the image's variables, and would take these for a way to the cluster.
unset KUBERNETES_PORT $(env | grep -Eo '^KUBERNETES_(SERVICE|PORT)_[A-Z0-9_]*')
if [ ! -e "$runner" ]; then
	echo "send $(uname -m)"
	read -r length
	head -c "$length" | gzip -dc >"$runner.$$"
	chmod 755 "$runner.$$"
	# After a lost connection, two uploads may be under way.
	[ -e "$runner" ] || mv "$runner.$$" "$runner"
fi
echo ready
exec "$@"
