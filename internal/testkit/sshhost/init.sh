# The first process of a machine. It makes the machine's file system, says so,
# starts sshd when a line arrives, and ends everything when its input does.
set -eu
[ $$ = 1 ] # never mount anything outside the new namespaces
mount -n --make-rprivate /
mount -n -t tmpfs -o mode=755 machine /mnt
cd /mnt
mkdir -p root/dev/pts root/dev/shm root/proc root/sys root/home root/root root/run/sshd root/run/lock root/tmp root/mnt
for d in usr etc opt var; do
  mkdir -p root/$d upper/$d work/$d
  echo "overlay /mnt/root/$d overlay lowerdir=/$d,upperdir=/mnt/upper/$d,workdir=/mnt/work/$d"
done >fstab
cat >>fstab <<END
tmpfs /mnt/root/var/log tmpfs mode=755
tmpfs /mnt/root/var/tmp tmpfs mode=1777
proc /mnt/root/proc proc nosuid,nodev,noexec
sysfs /mnt/root/sys sysfs ro
devpts /mnt/root/dev/pts devpts newinstance,ptmxmode=666
END
mount -n --bind root root
mount -n -a -T fstab
if [ $# = 2 ]; then # a runner, and its name in the cache
  mkdir -p -m 700 root/var/cache/gatekeeper
  : >"root/var/cache/gatekeeper/$2"
  mount -n -o bind,ro "$1" "root/var/cache/gatekeeper/$2"
fi
chmod 1777 root/tmp root/dev/shm root/run/lock
for d in bin sbin lib lib64; do [ ! -L /$d ] || links="${links-} /$d"; done
cp -a $links root
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/stdin /dev/stdout /dev/stderr root/dev
ln -s pts/ptmx root/dev/ptmx
cd root
pivot_root . mnt
cd /
umount -n -l /mnt
echo mounted
read -r _
/usr/sbin/sshd -D -E /var/log/sshd.log -f /etc/ssh/sshd_config </dev/null >/dev/null 2>&1 &
cat >/dev/null # while it waits for this, the shell also reaps orphans
