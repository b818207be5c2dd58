# The first process of new mount, pid and network namespaces. It makes a
# copy-on-write view of the system with one more user, then runs AS_ROOT and
# AS_USER in it. All that they write stays in memory.
test "$$" = 1
ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /mnt
for folder in etc usr var; do
	mkdir -p "/mnt/.view/$folder" "/mnt/.view/$folder.work"
	mount -t overlay overlay -o "lowerdir=/$folder,upperdir=/mnt/.view/$folder,workdir=/mnt/.view/$folder.work" "/$folder"
done
mkdir /mnt/dist /mnt/go /mnt/modules
mount --bind -o ro "$CHECKOUT/dist" /mnt/dist
mount --bind -o ro "$GO" /mnt/go
mount --bind -o ro "$MODULES" /mnt/modules
git -c safe.directory='*' clone -q --bare --no-local "$CHECKOUT" /mnt/gatekeeper.git
cd /
for folder in "$CHECKOUT" /home /run; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
mount -t tmpfs tmpfs /tmp

useradd --create-home --shell /bin/bash newcomer
grep -q ^newcomer: /etc/subuid || usermod --add-subuids 500000-565535 --add-subgids 500000-565535 newcomer
chown -R newcomer /mnt/gatekeeper.git
eval "$AS_ROOT"

home=/home/newcomer
cd $home
setpriv --reuid=newcomer --regid=newcomer --init-groups \
	env -i HOME=$home USER=newcomer ARCH="$ARCH" PATH=$home/.local/bin:$home/go/bin:/mnt/go/bin:/usr/bin:/bin \
	bash -eo pipefail -c "$AS_USER"
