# Builds a Debian guest with cloud-init in the empty folder $1, from the apt
# sources of this machine, which must be Debian too. Needs root.
set -eu
cd "$1"
. /etc/os-release
apt-config dump Acquire | grep -E '^Acquire::https?::' >apt.conf || true
apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Identifier: Packages' | sort -u >sources.list
mmdebstrap --quiet --mode=unshare --variant=apt --aptopt="$PWD/apt.conf" --dpkgopt=force-unsafe-io \
  --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,openssh-server,git,ifupdown,isc-dhcp-client,e2fsprogs \
  "$VERSION_CODENAME" root.tar "$PWD/sources.list"
mkdir root
tar -C root --numeric-owner --exclude='./dev/*' -xpf root.tar
echo 'datasource_list: [NoCloud]' >root/etc/cloud/cloud.cfg.d/99-datasource.cfg
echo '/dev/vda / ext4 defaults 0 0' >root/etc/fstab
echo LANG=C.UTF-8 >root/etc/default/locale
echo '127.0.0.1 localhost' >root/etc/hosts
# These arrive as copies of the builder's.
: >root/etc/resolv.conf
echo vm >root/etc/hostname
rm -f root/etc/ssh/ssh_host_* root/etc/apt/apt.conf.d/99mmdebstrap
cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd.img
mke2fs -q -t ext4 -d root base.raw 3G
rm -rf --one-file-system root root.tar apt.conf sources.list
