#!/usr/bin/env bash
# vm.sh DIR: unpacks QEMU and a kernel there, from Debian's packages. Nothing is
# installed on this machine.
set -euo pipefail
cd "$1"
rm -rf --one-file-system ./*
trap 'tail -20 log >&3' ERR
exec 3>&2 >log 2>&1

apt-cache show qemu-system-x86 >/dev/null || apt-get update
mapfile -t lacking < <(apt-get install --simulate --no-install-recommends qemu-system-x86 | sed -n 's/^Inst \([^ ]*\).*/\1/p')
kernel=$(apt-cache depends linux-image-cloud-amd64 | grep -o 'linux-image-[0-9].*')
apt-get download qemu-system-{x86,common,data} seabios "$kernel" "${lacking[@]}"
for package in *.deb; do dpkg --extract "$package" . && rm "$package"; done
mv boot/vmlinuz-* vmlinuz

cat >qemu <<END
#!/bin/sh
export LD_LIBRARY_PATH=$PWD/usr/lib/x86_64-linux-gnu:$PWD/lib/x86_64-linux-gnu QEMU_MODULE_DIR=$PWD/usr/lib/x86_64-linux-gnu/qemu
exec $PWD/usr/bin/qemu-system-x86_64 -L $PWD/usr/share/qemu -L $PWD/usr/share/seabios -kernel $PWD/vmlinuz "\$@"
END
chmod +x qemu
