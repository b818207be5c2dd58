# The first process of the engine's namespaces. When its input ends it exits,
# and the kernel ends the rest.
test "$$" = 1
ip link set lo up

# Whatever the engine writes stays in memory, here.
state=$DIR/state
mkdir "$state"
for folder in "$state" /run /var/lib /var/cache /var/tmp /dev/shm; do
	mount -t tmpfs tmpfs "$folder"
done
mkdir "$state/etc" "$state/etc.work"
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$state/etc,workdir=$state/etc.work" /etc
rm -rf /etc/containers /etc/docker /etc/hosts /etc/resolv.conf
echo '127.0.0.1 localhost' >/etc/hosts
: >/etc/resolv.conf
export HOME="$state"

cat >"$state/registry.yml" <<END
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: "$STORE"}, maintenance: {readonly: {enabled: true}, uploadpurging: {enabled: false}}}
http: {addr: "127.0.0.1:5000"}
END
"$REGISTRY" serve "$state/registry.yml" &
until ss -Hltn 'sport = 5000' | grep -q .; do
	kill -0 $!
	sleep 0.05
done

case $KIND in
podman)
	mount -t tmpfs tmpfs /sys/fs/cgroup
	mkdir /etc/containers
	echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
	cat >/etc/containers/registries.conf <<-END
		[[registry]]
		location = "localhost:5000"
		insecure = true
	END
	cat >/etc/containers/containers.conf <<-END
		[containers]
		cgroups = "disabled"
		netns = "host"
		default_ulimits = []
		[engine]
		runtime = "crun"
		cgroup_manager = "cgroupfs"
		events_logger = "file"
	END
	podman --storage-driver overlay system service --time 0 "unix://$DIR/api.sock" &
	;;
dockerd)
	# It insists on a cgroup for devices. It is shown no other, so the machine's
	# limits hold for its containers.
	parent=/gatekeeper-test-${DIR##*/}
	cgroups=/sys/fs/cgroup
	if test -d $cgroups/devices; then
		mkdir "$state/devices"
		mount --bind $cgroups/devices "$state/devices"
		umount -R $cgroups
		mount -t tmpfs tmpfs $cgroups
		cgroups=$cgroups/devices
		mkdir $cgroups
		mount --move "$state/devices" $cgroups
	fi
	mount -t tmpfs tmpfs /opt
	PATH=$PROGRAMS/usr/sbin:$PROGRAMS/usr/bin:$PATH
	dockerd --host "unix://$DIR/api.sock" --group root --storage-driver overlay2 --log-level warn \
		--bridge none --iptables=false --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "$parent" \
		--shutdown-timeout 1 &
	;;
esac

read -r _ || :
if test "$KIND" = dockerd; then
	kill $! && wait $! || :
	test ! -d "$cgroups$parent" || find "$cgroups$parent" -depth -type d -exec rmdir {} +
fi
