# Receives the runner, unless the pod has it already, and starts it. The
# arguments are the runner's path and its own arguments.
set -e
runner=$1
if [ ! -e "$runner" ]; then
	echo "send $(uname -m)"
	read -r length
	head -c "$length" | gzip -dc >"$runner.$$"
	chmod 755 "$runner.$$"
	# The pod's first process watches this one until it has become the runner.
	echo $$ >"$runner.pid"
	mv "$runner.$$" "$runner"
fi
# Rooms inherit the image's variables, and would take these for a way to the cluster.
unset $(env | grep -Eo '^KUBERNETES_(SERVICE_|PORT)[A-Z0-9_]*' || true) KUBERNETES_PORT
echo ready
exec "$@"
