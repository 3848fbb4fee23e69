#!/usr/bin/env bash
# assets.sh DIR: makes, from Debian's packages and containerd's source, what the lab's nodes are built from.
# Nothing is installed on this machine.
set -euo pipefail
cd "$1"
rm -rf --one-file-system ./*
mkdir packages unpacked sources debs
trap 'tail -20 log >&3' ERR
exec 3>&2 >log 2>&1

fetch() { (cd packages && apt-get download "$@"); }
wanted=(debootstrap runc containernetworking-plugins busybox-static docker-registry)
fetch "${wanted[@]}" || { apt-get update && fetch "${wanted[@]}"; }
for package in packages/*.deb; do dpkg --extract "$package" unpacked; done

DEBOOTSTRAP_DIR=$PWD/unpacked/usr/share/debootstrap unshare --mount --pid --fork unpacked/usr/sbin/debootstrap \
	--variant=minbase --include=systemd,systemd-sysv,systemd-container,dbus,iptables,iproute2,kmod,procps,openssh-server,sudo bookworm base

# The hosts lack systemd-container, so that a bundle has a package to install.
mv base/var/cache/apt/archives/systemd-container_*.deb debs/
chroot base dpkg --purge systemd-container
chroot base systemctl disable ssh # a test that wants it turns it on
rm -rf base/var/cache/apt base/var/lib/apt/lists base/usr/share/{doc,man,locale} base/dev/*
: >base/etc/resolv.conf
: >base/etc/machine-id
rm -f base/var/lib/dbus/machine-id

# The runtime, in the form that its makers release it.
mkdir containerd
(
	cd containerd
	module=github.com/containerd/containerd/v2 version=2.3.7
	printf %s $version >../sources/containerd.version
	go mod init lab
	go get $module@v$version
	CGO_ENABLED=0 GOFLAGS='-mod=mod -trimpath' go build -ldflags "-s -w -X $module/version.Version=v$version" -o bin/ $module/cmd/{containerd,containerd-shim-runc-v2,ctr}
)
tar -C containerd -czf sources/containerd.tgz bin
for name in runc containernetworking-plugins; do
	dpkg-deb --field packages/"$name"_*.deb Version | grep -o '^[0-9.]*' | tr -d '\n' >"sources/$name.version"
done
tar -C unpacked/usr/lib/cni -czf sources/cni.tgz ./bridge ./host-local ./loopback ./portmap
cp unpacked/usr/sbin/runc sources/runc

mkdir -p busybox/bin
cp unpacked/bin/busybox busybox/bin/
for name in sh sleep httpd wget nslookup; do ln -s busybox "busybox/bin/$name"; done
tar -C busybox -cf busybox.tar .

# What kube-proxy's image needs beside its program.
mkdir -p iptables/usr/{sbin,lib}
ln -s usr/lib usr/sbin iptables/
cp base/usr/sbin/xtables-nft-multi iptables/usr/sbin/
for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "iptables/usr/sbin/$name"; done
chroot base sh -c 'tar -chf - /usr/lib/*/xtables /usr/lib/*/libm.so.6 $(ldd /usr/sbin/xtables-nft-multi | grep -o "/[^ ]*")' | tar -C iptables -xf - --keep-directory-symlink
tar -C iptables -cf iptables.tar .

# What must not touch a kernel that the lab shares. It applies in a container alone.
for unit in systemd-{sysctl,modules-load,binfmt,pstore,remount-fs,logind}.service console-getty.service; do
	mkdir -p "base/etc/systemd/system/$unit.d"
	printf '[Unit]\nConditionVirtualization=!container\n' >"base/etc/systemd/system/$unit.d/lab.conf"
done
for unit in getty.target timers.target e2scrub_reap.service proc-sys-fs-binfmt_misc.automount dev-hugepages.mount \
	sys-fs-fuse-connections.mount sys-kernel-{config,debug,tracing}.mount; do
	ln -sf /dev/null "base/etc/systemd/system/$unit"
done
printf 'ReadKMsg=no\nAudit=\n' >>base/etc/systemd/journald.conf

# There the sysctls that the kubelet insists on cannot be set, so files with those
# values are mounted over them.
{
	printf '[Unit]\nConditionVirtualization=container\nDefaultDependencies=no\nBefore=sysinit.target\n'
	printf '[Service]\nType=oneshot\nRemainAfterExit=yes\n'
	while read -r name value; do
		install -D /dev/stdin "base/usr/share/lab/$name" <<<"$value"
		echo "ExecStart=mount -o bind,ro /usr/share/lab/$name /proc/sys/$name"
	done <<-END
		vm/overcommit_memory 1
		vm/panic_on_oom 0
		kernel/panic 10
		kernel/panic_on_oops 1
		kernel/keys/root_maxkeys 1000000
		kernel/keys/root_maxbytes 25000000
	END
} >base/etc/systemd/system/lab-sysctls.service
mkdir -p base/etc/systemd/system/sysinit.target.wants
ln -s ../lab-sysctls.service base/etc/systemd/system/sysinit.target.wants/
tar -C base -cf base.tar .
rm -rf packages

# This machine may lack ip, so the lab runs that of the base.
mkdir tools
cat >tools/ip <<END
#!/bin/sh
libraries=\$(echo $PWD/base/usr/lib/*-linux-gnu)
exec "\$libraries"/ld-linux*.so.? --library-path "\$libraries" $PWD/base/usr/bin/ip "\$@"
END
chmod +x tools/ip
