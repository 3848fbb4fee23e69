#!/usr/bin/env bash
# boot.sh ROOT NAME SHARED: as the first process of new namespaces, becomes the systemd
# of a test host. Of the kernel it shares, only its own network can be changed.
set -euo pipefail
cd /
root=$1
mount --bind "$root" "$root"
cd "$root"
hostname "$2"
mount -o bind,ro "$3" srv

mount -t proc proc proc
mount --bind proc/sys/net proc/sys/net
for part in sys sysrq-trigger irq bus; do
	[ ! -e "proc/$part" ] || { mount --rbind "proc/$part" "proc/$part" && mount -o remount,bind,ro "proc/$part"; }
done

mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=0755 tmpfs sys/fs/cgroup
while IFS=: read -r _ controllers _; do
	point=sys/fs/cgroup/${controllers#name=}
	case $controllers in
	'') mkdir "$point/unified" && mount -t cgroup2 none "$point/unified" ;;
	name=*) mkdir "$point" && mount -t cgroup -o "none,$controllers" none "$point" ;;
	*) mkdir "$point" && mount -t cgroup -o "$controllers" none "$point" ;;
	esac
done <proc/self/cgroup
mount -o remount,ro sys/fs/cgroup

mount -t tmpfs -o mode=0755 tmpfs run
mount -t tmpfs -o mode=0755 tmpfs dev
mkdir dev/{net,pts,shm}
cp -a /dev/{null,zero,full,random,urandom,tty} dev/
mknod -m 0666 dev/net/tun c 10 200 # runc grants it to every container
mount -t devpts -o newinstance,ptmxmode=0666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s null dev/kmsg

pivot_root . mnt
umount --lazy /mnt
mount --make-rshared /
exec env -i container=lab setpriv --bounding-set -sys_module,-sys_time,-sys_rawio,-syslog /lib/systemd/systemd
